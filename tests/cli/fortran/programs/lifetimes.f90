! Data that lives with a procedure, and jumps out of data constructs. A leaked mapping would give the
! next call stale values.
module stages
  implicit none
contains
  subroutine declared(a, is_early)
    integer :: a(4), i
    logical :: is_early
    integer, allocatable :: work(:)
    !$acc declare copy(a) create(work)
    allocate (work(4))
    !$acc parallel loop present(a, work)
    do i = 1, 4
      work(i) = i
      a(i) = a(i) + work(i)
    end do
    if (is_early) return
    if (size(a) < 0) goto 99
    !$acc kernels present(a)
    a = 2 * a
    !$acc end kernels
99 end subroutine
end module

program lifetimes
  use stages
  implicit none
  integer :: a(4), round
  a = 0
  call declared(a, .true.)
  a = a + 10
  call declared(a, .false.)
  do round = 1, 3
    !$acc data copy(a)
    !$acc kernels
    a = a + round
    !$acc end kernels
    if (round == 1) cycle
    if (round == 2) exit
    !$acc end data
  end do
  print *, a
end program
