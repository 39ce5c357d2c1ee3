! Results that differ from the CPU's, because the program replaces a function of the C library.
real(8) function broken_erf(x) bind(c, name='erf')
  real(8), value :: x
  broken_erf = 0
end function

program mismatch
  implicit none
  type mesh
    real(8), allocatable :: u(:, :)
    real(8), pointer :: row(:)
  end type
  type(mesh) :: m
  real(8), target :: w(3, 8)
  real(8) :: x(8)
  integer :: i

  x = 0
  x(5) = 1
  w = 0
  allocate(m%u(-1:6, 2:3), source=0d0)
  m%row(0:) => w(2, 8:1:-1)
  !$acc parallel loop copyin(m) copy(m%u)
  do i = 1, 8
    m%u(i - 2, 3) = erf(x(i))
  end do
  !$acc parallel loop copyin(m) copy(m%row)
  do i = 1, 8
    m%row(i - 1) = erf(x(i))
  end do
  call two_rows(w(1, :), w(3, :))
contains
  subroutine two_rows(right, wrong)
    real(8) :: right(:), wrong(10:)
    !$acc parallel loop
    do i = 1, 8
      right(i) = i
      wrong(i + 9) = erf(x(i))
    end do
  end subroutine
end program
