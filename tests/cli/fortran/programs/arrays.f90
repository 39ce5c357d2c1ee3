! Arrays of every kind of shape, in loops.
module shapes
  implicit none
  integer, parameter :: wp = selected_real_kind(12), halo = 2
  real(wp), parameter :: weights(-1:1) = [0.25_wp, 0.5_wp, 0.25_wp], pi = 4 * atan(1.0_wp)
  real(wp), allocatable :: field(:, :)
contains
  subroutine explicit(m, n, a, b)
    integer, intent(in) :: m, n
    real(wp) :: a(1-halo:m+halo, n), b(1-halo:m+halo, n)
    integer :: i, j, k
    !$acc parallel loop collapse(2) copyin(a) copy(b)
    do j = 1, n
      do i = 1, m
        b(i, j) = pi
        do k = -1, 1
          b(i, j) = b(i, j) + weights(k) * a(i + k, j)
        end do
      end do
    end do
  end subroutine

  subroutine assumed_shape(a, factor)
    real(wp) :: a(0:, :)
    real(wp), optional :: factor
    integer :: i, j
    !$acc kernels
    do j = 1, size(a, 2)
      do i = lbound(a, 1), ubound(a, 1)
        a(i, j) = a(i, j) + i + 10 * j
        if (present(factor)) a(i, j) = a(i, j) * factor
      end do
    end do
    !$acc end kernels
  end subroutine

  subroutine assumed_size(m, n, a)
    integer :: m, n, i, j
    real(wp) :: a(m, *), scratch(m)
    !$acc parallel loop gang private(scratch) copy(a(:, 1:n))
    do j = 1, n
      do i = 1, m
        scratch(i) = a(m + 1 - i, j)
      end do
      a(:, j) = scratch
    end do
  end subroutine
end module

program arrays
  use shapes, only: wp, u => field, explicit, assumed_shape, assumed_size
  implicit none
  real(wp), target :: v(-1:8, 4)
  real(wp), pointer :: p(:, :)
  integer :: i, j, step
  allocate (u(-1:8, 4))
  u = reshape([(i, i = 1, 40)], shape(u))
  v = 0
  call explicit(6, 4, u, v)
  call assumed_shape(v)
  call assumed_shape(v(1:7:2, 2:3), 2.0_wp)
  call assumed_shape(v(8:1:-3, 4:1:-1))
  call assumed_size(10, 3, v)
  p => v(::3, :)
  step = -2
  !$acc parallel loop
  do j = 4, 1, step
    p(2, j) = u(-1, j)
  end do
  print '(10f9.3)', v
end program
