! The distribution of molecular speeds in an ideal gas.
!
! This is the sound twin of histogram.f90: each update of a bin is atomic.

program histogram
  implicit none
  integer, parameter :: dp = kind(1d0), n = 100000, bins = 16
  ! In units of sqrt(kT/m). The last bin also takes all faster molecules.
  real(dp), parameter :: top_speed = 4
  real(dp), allocatable :: v(:,:)
  real(dp) :: speed
  integer :: tally(bins), i, axis, bin

  allocate(v(3,n))
  do i = 1, n
    do axis = 1, 3
      v(axis,i) = gaussian()
    end do
  end do

  tally = 0
  !$acc parallel loop copyin(v) copy(tally) private(speed, bin)
  do i = 1, n
    speed = sqrt(sum(v(:,i)**2))
    bin = min(int(speed * bins / top_speed) + 1, bins)
    !$acc atomic update
    tally(bin) = tally(bin) + 1
  end do

  do bin = 1, bins
    print '(f4.2, i9, 1x, a)', (bin - 1) * top_speed / bins, tally(bin), &
      repeat('*', ceiling(300.0 * tally(bin) / n))
  end do
  print '(a, i0, a, i0, a)', 'counted ', sum(tally), ' of ', n, ' molecules'

contains

  ! A generator of our own gives the same gas with every compiler.
  real(dp) function uniform()
    integer(8), parameter :: modulus = 2147483647
    integer(8), save :: state = 1

    state = mod(48271 * state, modulus)
    uniform = real(state, dp) / modulus
  end function

  ! The Box-Muller transform.
  real(dp) function gaussian()
    real(dp) :: radius

    radius = sqrt(-2 * log(uniform()))
    gaussian = radius * cos(2 * acos(-1.0_dp) * uniform())
  end function
end program
