! With managed memory, allocatables and their components need no clauses.
program managed
  implicit none
  type level
    real(8), allocatable :: u(:, :)
  end type
  type(level), allocatable :: levels(:)
  type(level) :: top
  real(8), allocatable :: a(:), b(:, :)
  character(80) :: text
  integer :: i, k

  allocate(levels(2), a(0:1023), top%u(2, 1024))
  do k = 1, 2
    allocate(levels(k)%u(0:1, 1024), source=1d0 * k)
  end do
  do concurrent (i = 0:1023)
    a(i) = i
  end do
  write (text, *) a(1000)
  !$acc parallel loop collapse(2)
  do k = 1, 2
    do i = 1, 1024
      top%u(k, i) = levels(k)%u(0, i) + a(i - 1)
      levels(k)%u(1, i) = -i
    end do
  end do
  if (top%u(2, 1024) /= 1025 .or. levels(2)%u(1, 9) /= -9) error stop 1

  ! The library allocates these results.
  b = reshape(a, [32, 32])
  levels(1)%u = reshape(a, [2, 512])
  a = [a, a]
  do concurrent (k = 1:1, i = 1:32)
    a(i) = b(i, 2) + levels(k)%u(2, i)
  end do
  if (a(3) /= 34 + 5) error stop 2
  print *, 'ok'
end program
