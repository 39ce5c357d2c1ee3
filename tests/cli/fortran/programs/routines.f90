! Procedures that device code calls, and the data that they reach by themselves.
module tables
  implicit none
  private
  public :: table, fill, looked_up, doubled, cross, norm, swap
  integer, allocatable :: table(:, :)
  integer :: offset = 100
  !$acc declare create(table, offset)
  interface doubled
    module procedure doubled_integer, doubled_real
  end interface
contains
  subroutine fill(n)
    integer :: n, i
    allocate (table(0:n, 2))
    table(:, 2) = [(i * i, i = 0, n)]
    table(:, 1) = 0
    !$acc update device(table)
  end subroutine

  integer function looked_up(i, shift)
    !$acc routine seq
    integer, intent(in) :: i
    integer, intent(in), optional :: shift
    looked_up = table(i, 2) + offset
    if (present(shift)) looked_up = looked_up + shift
  end function

  elemental integer function doubled_integer(x)
    integer, intent(in) :: x
    doubled_integer = 2 * x
  end function

  elemental real function doubled_real(x)
    real, intent(in) :: x
    doubled_real = 2.5 * x
  end function

  pure function cross(a, b) result(c)
    real, intent(in) :: a(3), b(3)
    real :: c(3)
    c = cshift(a, 1) * cshift(b, 2) - cshift(a, 2) * cshift(b, 1)
  end function

  subroutine norm(n, x, total)
    !$acc routine vector
    integer :: n, i
    real :: x(:), total, squares(n)
    total = 0
    !$acc loop vector reduction(+:total)
    do i = 1, n
      squares(i) = x(i)**2
      total = total + squares(i)
    end do
  end subroutine

  subroutine swap(pair)
    real :: pair(2)
    pair = pair(2:1:-1)
  end subroutine
end module

program routines
  use tables
  implicit none
  integer, parameter :: n = 5
  integer :: a(n), i, bias
  real :: v(3, n), norms(n)
  real, allocatable :: extra(:)
  call fill(n)
  bias = 7
  v = reshape([(i, i = 1, 3 * n)], [3, n])
  extra = [(0.5 * i, i = 1, n)]
  !$acc parallel loop copyin(extra)
  do i = 1, n
    a(i) = looked_up(i) + looked_up(shift=doubled(i), i=0) + biased(i)
    v(:, i) = cross(doubled(v(:, i)), [1.0, 0.0, 2.0])
    call swap(v(2, i))
  end do
  !$acc parallel loop gang
  do i = 1, 3
    call swap(v(i, 1:2))
    call norm(n, v(i, :), norms(i))
  end do
  print *, a, v, norms(:3)
  deallocate (table)
contains
  integer function biased(k)
    !$acc routine seq
    integer :: k
    biased = k + bias + nint(2 * extra(k))
  end function
end program
