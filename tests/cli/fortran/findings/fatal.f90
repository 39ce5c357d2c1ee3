! Faults that end the run. The argument chooses one, by its position among the marked lines.
module fatal
  implicit none
contains
  recursive integer function depth(n) result(found)
    !$acc routine seq
    integer, value :: n
    found = 0
    if (n /= 0) found = mod(depth(n - 1), 5) + 1 ! crash: stack overflows in the recursion of `depth`
  end function

  subroutine too_long(n)
    integer :: n
    real :: local(8)
    !$acc data create(local(1:n)) ! out-of-bounds: ends 4 bytes past a local variable
    !$acc end data
  end subroutine
end module

program main
  use fatal
  real :: a(8, 8) = 0
  real, allocatable :: b(:)
  integer :: fault, levels(2), i
  character(8) :: argument
  call get_command_argument(1, argument)
  read (argument, *) fault

  !$acc parallel loop
  do i = 1, 2
    levels(i) = depth(merge(-1, i, fault == 1))
  end do
  call too_long(merge(9, 8, fault == 2))
  !$acc data copyin(a(1:4, :))
  i = merge(5, 2, fault == 3)
  !$acc update self(a(i, :)) ! not-present: `a(i,:)` is not present
  i = merge(5, 4, fault == 4)
  !$acc update self(a(1:i, 2)) ! not-present: only partly present
  !$acc end data
  allocate(b(8), source=1.0)
  !$acc data copy(b) ! invalid-access: copied after its memory was freed
  if (fault == 5) deallocate(b)
  !$acc end data
end program
