! Derived types, with components that are allocatable and pointers.
module meshes
  implicit none
  type point
    real :: x = 1, y = 2
    logical :: is_fixed = .false.
  end type
  type mesh
    character(5) :: name
    integer :: n
    type(point), allocatable :: points(:)
    real(8), allocatable :: height(:, :)
    real(8), pointer :: view(:) => null()
  contains
    procedure :: raise
    procedure, non_overridable :: corner
  end type
  interface operator(+)
    module procedure add
  end interface
contains
  elemental type(point) function add(a, b)
    !$acc routine seq
    type(point), intent(in) :: a, b
    add = point(a%x + b%x, y=a%y + b%y)
  end function

  real(8) function corner(this)
    !$acc routine seq
    class(mesh), intent(in) :: this
    corner = this%height(lbound(this%height, 1), 1)
  end function

  subroutine raise(this)
    class(mesh) :: this
    integer :: i, j
    !$acc kernels present(this)
    do j = 1, this%n
      do i = 1, this%n
        this%height(i, j) = this%height(i, j) + this%points(i)%x * this%view(j)
      end do
    end do
    !$acc end kernels
    !$acc serial present(this)
    this%points(1)%y = this%corner()
    !$acc end serial
  end subroutine
end module

program types
  use meshes, only: mesh, point, operator(+)
  implicit none
  type(mesh) :: m, loose
  real(8), target :: line(12)
  integer :: i
  line = [(i, i = 1, 12)]
  m%n = 4
  !$acc enter data copyin(m, line)
  allocate (m%points(4), m%height(0:4, 4))
  m%height = 3
  m%view => line(2::3)
  !$acc enter data copyin(m%points, m%height) attach(m%view)
  !$acc parallel loop present(m)
  do i = 1, m%n
    m%points(i) = m%points(i) + point(real(i), 0.5)
  end do
  call m%raise()
  !$acc exit data copyout(m%points, m%height) detach(m%view)
  !$acc exit data delete(m, line)
  allocate (loose%points(50))
  !$acc kernels
  loose%points%x = 7
  !$acc end kernels
  print *, m%points, m%height, sum(loose%points%x)
end program
