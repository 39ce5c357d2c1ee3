! What programs that were written for nvfortran count on.
module grids
  implicit none
  type, abstract :: base
    integer :: n = 6
    real, pointer :: values(:) => null()
  contains
    procedure :: length
  end type
  type, extends(base) :: grid
    real :: weight = 2
  end type
contains
  integer function length(this)
    class(base) :: this
    length = this%n
  end function

  subroutine shift(this, mode)
    class(base) :: this
    character(*) :: mode
    integer :: i
    !$acc parallel loop
    do i = 1, this%length()
      if (trim(mode) == 'twice') this%values(i) = 2 * this%values(i)
      select case (mode(1:1))
      case ('t', 'u')
        this%values(i) = this%values(i) + 1
      end select
    end do
    !$acc kernels
    this%values(2:) = this%values(:this%n - 1)
    !$acc end kernels
  end subroutine

  subroutine use_stack(top, n, total)
    !$acc routine seq
    integer(8) :: top
    integer :: n, i
    real :: total, scratch(n)
    pointer (at, scratch)
    at = top
    scratch = [(i, i = 1, n)]
    total = sum(scratch)
  end subroutine
end module

program extensions
  use grids
  implicit none
  type(grid) :: g
  real, target :: stack(3, 4), totals(4)
  real, pointer :: column(:)
  integer :: i, first
  integer(8) :: bits(4)
  allocate (g%values(6))
  g%values = [1, 2, 3, 4, 5, 6]
  call shift(g, 'twice ')
  call shift(g, 'none')
  !$acc parallel loop create(stack) private(column)
  do i = 1, 4
    call use_stack(loc(stack(1, i)), 3, totals(i))
    column => stack(:, i)
    totals(i) = totals(i) + column(2) * i
  end do
  first = 99
  !$acc parallel loop reduction(min:first)
  do i = 1, 6
    if (g%values(i) > 4) then
      first = i
      exit
    end if
  end do
  !$acc parallel loop
  do i = 1, 4
    bits(i) = transfer(totals(i), 1) + transfer(dble(totals(i)), 1_8)
  end do
  print *, g%values, totals, first, bits
end program
