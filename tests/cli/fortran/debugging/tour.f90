! A variable of each kind that the debugger shows.
module physics
  implicit none
  integer, parameter :: dp = kind(1d0)
  real(dp), parameter :: half = 0.5_dp
  type :: particle
    real :: x, v(0:1)
    logical :: alive
  end type
  type :: mesh
    integer :: n
    real(dp), allocatable :: u(:,:)
    real(dp), allocatable :: unused(:)
  end type
  real(dp), allocatable :: table(:,:)
  !$acc declare create(table)
contains
  subroutine scale_row(row, factor, n, tail)
    !$acc routine seq
    real(dp), intent(inout) :: row(0:)
    real(dp), intent(inout) :: factor
    integer, intent(in) :: n
    real(dp), intent(in) :: tail(*)
    integer :: k
    do k = 0, n - 1
      row(k) = row(k) * factor + table(k,2) * half + tail(1) ! scale
    end do
    factor = 0
  end subroutine
end module

program tour
  use physics
  implicit none
  integer, parameter :: n = 4
  real(dp), allocatable :: a(:,:), b(:)
  real(dp) :: cube(2,3,-1:1), factor, total
  type(particle) :: p(n)
  type(mesh) :: g
  complex :: z(n)
  logical :: is_odd
  integer :: i, j

  allocate(a(0:n-1,5:7), b(2:41), g%u(-1:2,2), table(0:2,2))
  a = reshape([(i, i = 1, 12)], shape(a))
  cube = reshape([(i, i = 1, 18)], shape(cube))
  table = reshape([(10 * i, i = 1, 6)], shape(table))
  g%n = 7
  g%u = reshape([(-i, i = 1, 8)], shape(g%u))
  p = [(particle(i, [2 * i, 3 * i], i < 3), i = 1, n)]
  z = [(cmplx(i, -i), i = 1, n)]
  b = 1
  total = 0
  !$acc update device(table)

  !$acc data copy(a, b, p, z, cube) copyin(g, g%u) ! map
  !$acc parallel loop private(is_odd, factor) reduction(+:total)
  do i = 1, n
    is_odd = mod(i, 2) == 1
    factor = cube(1,2,0) + g%u(i-2,2) + p(i)%v(1) + real(z(i))
    if (is_odd) total = total + factor ! add
    call scale_row(a(i-1,:), factor, 3, b) ! call
  end do

  !$acc update self(a) ! fetch

  !$acc kernels
  b(3:40) = b(3:40) + half ! section
  !$acc end kernels

  !$acc parallel loop collapse(2)
  do j = 5, 7
    do i = 0, n - 1
      A(I,J) = A(I,J) + 100 * I ! shift
    end do
  end do
  !$acc end data
  print *, total, sum(a), sum(b)
end program
