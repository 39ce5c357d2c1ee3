! Variables with two names, constants that name themselves, and functions that only a type declares.
module state
  integer :: g = 1
  real :: v(4) = 0
  real, allocatable :: kept(:)
  !$acc declare create(kept)
end module

real function twice(x)
  !$acc routine seq
  twice = 2 * x
end function

program names
  use state, only: g, h => g, v, w => v, kept
  implicit none
  real :: a(4), s, sqrt, twice
  real, parameter :: weights(0:1, 0:1) = reshape(0.5 * [1, 2, 3, 4], shape(weights), order=[2, 1])
  real, parameter :: biases(0:*) = [5, 6, 7, 8]
  integer :: i
  !$acc routine(twice) seq

  !$acc serial copy(g, v)
  g = g + 1
  h = h * 10
  v(1) = 2
  w(2) = v(1) + 1
  !$acc end serial
  print *, g, v

  a = 1; s = 1
  associate (b => a, t => s, doubled => s * 2)
    !$acc serial copy(a, s)
    s = 5
    t = t + 1
    a(1) = 3
    b(2) = a(1) + s + doubled
    !$acc end serial
    !$acc serial copy(s)
    t = t + 1
    !$acc end serial
  end associate
  print *, a, s

  allocate (kept(4))
  !$acc parallel loop
  do i = 1, 4
    kept(i) = sqrt(real(i * i)) + twice(a(i)) + weights(mod(i, 2), 0) + biases(i - 1)
  end do
  !$acc update self(kept)
  print *, kept
end program
