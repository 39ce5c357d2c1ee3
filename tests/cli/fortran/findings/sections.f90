! Sections with gaps move only their own elements, and may lie in each other's gaps.
program sections
  implicit none
  type point
    real :: x
    integer(8) :: k
  end type
  type holder
    integer, pointer :: p(:), q(:)
  end type
  integer :: a(12, 10), cube(4, 6, 6), expected(12, 10), i, j
  integer, target :: w(3, 20)
  type(point), target :: points(16)
  real, pointer :: xs(:)
  integer(8), pointer :: ks(:)
  type(holder) :: h
  integer, allocatable :: tall(:, :)

  a = -1
  !$acc parallel loop collapse(2) copyout(a(2:5, 2:9))
  do j = 2, 9
    do i = 2, 5
      a(i, j) = i + j
    end do
  end do
  if (count(a == -1) /= 88 .or. a(5, 9) /= 14) error stop 1

  ! The host changes the gaps while the section is on the device.
  expected = a
  !$acc data copy(a(11:1:-2, :)) async(1)
  !$acc wait
  a(2, :) = 7
  call add(a(11:1:-2, 3), 100)
  !$acc end data
  !$acc wait
  expected(2, :) = 7
  expected(1:11:2, 3) = expected(1:11:2, 3) + 100
  if (any(a /= expected)) error stop 2

  cube = 1
  !$acc data copy(cube)
  cube(4, :, 1:6:2) = 5
  !$acc update device(cube(4, :, 1:6:2))
  !$acc kernels
  cube = cube * 2
  !$acc end kernels
  !$acc update self(cube(2:4:2, 2:, :))
  if (sum(cube(2:4:2, 2:, :)) /= 15 * 10 + 45 * 2) error stop 3
  !$acc end data
  if (sum(cube) /= 18 * 10 + 126 * 2) error stop 4

  w = reshape([(i, i = 1, 60)], [3, 20])
  call exchange(w(1, :), w(3, 20:1:-1))
  if (w(1, 1) /= 60 .or. w(3, 20) /= 1 .or. w(2, 7) /= 20) error stop 5

  ! Each row comes and goes by itself, and a pointer follows its row.
  h%p => w(2, :)
  h%q => w(1, :)
  !$acc enter data copyin(h, h%p)
  call add(w(2, :), 1)
  !$acc enter data copyin(h%q, w(3, :))
  !$acc parallel loop present(h)
  do i = 1, 20
    h%q(i) = h%p(i)
  end do
  !$acc exit data copyout(h%q)
  call add(w(1, :), 1000)
  !$acc exit data delete(w(3, :))
  !$acc exit data copyout(h%p) delete(h)
  if (any(w(1, :) /= w(2, :) + 1000) .or. w(2, 7) /= 21) error stop 6

  points = point(1.5, 2)
  xs => points%x
  ks => points%k
  !$acc parallel loop
  do i = 1, 16
    xs(i) = xs(i) * i
    ks(i) = ks(i) + i
  end do
  if (points(16)%x /= 24 .or. points(16)%k /= 18) error stop 7

  ! More runs than one command of the runtime has room for.
  allocate(tall(3, 9000), source=1)
  call add(tall(2, :), 4)
  if (sum(tall) /= 7 * 9000 .or. tall(2, 9000) /= 5) error stop 8
  print *, 'ok'
contains
  subroutine add(x, amount)
    integer :: x(:), amount, i
    !$acc parallel loop
    do i = 1, size(x)
      x(i) = x(i) + amount
    end do
  end subroutine

  subroutine exchange(x, y)
    integer :: x(:), y(:), i, old
    !$acc parallel loop
    do i = 1, size(x)
      old = x(i)
      x(i) = y(i)
      y(i) = old
    end do
  end subroutine
end program
