! Heat spreading through a square plate from one hot edge.
!
! This is the sound twin of heat.f90: no sweep reads a cell that it also writes.
!
! Usage: heat_fixed [N [STEPS]]

program heat
  implicit none
  integer, parameter :: dp = kind(1d0)
  ! Diffusivity * dt / dx**2. The explicit scheme is stable up to 0.25.
  real(dp), parameter :: alpha = 0.2_dp
  real(dp), allocatable :: t(:,:), next(:,:)
  real(dp) :: around, total
  integer :: n, steps, step, i, j

  n = argument(1, 128)
  steps = argument(2, 20)
  if (n < 3 .or. steps < 0) error stop 'usage: heat_fixed [N >= 3 [STEPS]]'

  allocate(t(n,n), next(n,n))
  t = 20
  t(:,1) = 100
  next = t

  total = 0
  !$acc data copy(t) copyin(next)
  do step = 1, steps
    ! Advance one time step. The edges keep their temperatures.
    !$acc parallel loop collapse(2) private(around)
    do j = 2, n - 1
      do i = 2, n - 1
        around = t(i,j-1) + t(i,j+1) + t(i-1,j) + t(i+1,j)
        next(i,j) = t(i,j) + alpha * (around - 4 * t(i,j))
      end do
    end do

    ! Smooth away ripples on the scale of the grid.
    !$acc parallel loop collapse(2)
    do j = 2, n - 1
      do i = 2, n - 1
        t(i,j) = (next(i,j-1) + next(i,j+1) + next(i-1,j) + next(i+1,j)) / 4
      end do
    end do
  end do

  !$acc parallel loop collapse(2) reduction(+:total)
  do j = 1, n
    do i = 1, n
      total = total + t(i,j)
    end do
  end do
  !$acc end data

  print '(a, i0, a, f0.6, a, f0.6, a)', 'after ', steps, ' steps: mean ', total / n / n, &
    ' C, beside the hot edge ', t(n/2+1,2), ' C'

contains

  ! The integer at this position of the command line, or -1 if it is none.
  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(32) :: text
    integer :: status

    argument = default
    if (command_argument_count() < position) return
    call get_command_argument(position, text)
    read (text, *, iostat=status) argument
    if (status /= 0) argument = -1
  end function
end program
