! Each function has one forgotten update, and returns a value that shows a misplaced one.
module cases
  implicit none
  integer, parameter :: N = 48
contains
  integer function before_the_time_loop()
    integer :: a(N), i, t
    a = 0
    !$acc enter data copyin(a)
    a = 10
    !$acc update device(a) ! added
    do t = 1, 4
      !$acc parallel loop
      do i = 1, N
        a(i) = a(i) + 1
      end do
    end do
    !$acc exit data copyout(a)
    before_the_time_loop = a(5)
  end function

  integer function only_the_edges()
    integer :: b(0:N, 2), i, t
    b = 0
    !$acc data copy(b)
    do t = 1, 3
      b(0, 2) = t
      b(N, 2) = 2 * t
      !$acc update device(b(0,2), b(N,2)) ! added
      !$acc parallel loop
      do i = 1, N - 1
        b(i, 2) = b(i, 2) + b(0, 2) + b(N, 2)
      end do
    end do
    !$acc end data
    only_the_edges = b(5, 2)
  end function

  integer function scattered_writes()
    integer :: c(N), i, t
    c = 0
    !$acc data copy(c)
    do t = 1, 3
      !$acc update self(c) ! added
      c(1:N:2) = t
      !$acc update device(c) ! added
      !$acc parallel loop
      do i = 2, N, 2
        c(i) = c(i) + c(i - 1)
      end do
    end do
    !$acc end data
    scattered_writes = c(6)
  end function

  subroutine fill(value, to, count)
    integer :: value, count, to(*), i
    do i = 1, count
      to(i) = value
    end do
  end subroutine

  integer function written_by_a_call(m) result(total)
    integer :: m, i, t
    integer, allocatable :: d(:)
    allocate(d(2 * m), source=0)
    total = 0
    !$acc data copyin(d)
    do t = 1, 3
      call fill(t, count=m, to=d)
      !$acc update device(d(1:m)) ! added
      !$acc parallel loop reduction(+:total)
      do i = 1, m
        total = total + d(i)
      end do
    end do
    !$acc end data
  end function

  integer function read_after_the_sweeps() result(total)
    integer :: e(N), i, t, sweep
    e = 0
    total = 0
    !$acc data copyin(e)
    do t = 1, 2
      do sweep = 1, 3
        !$acc parallel loop async
        do i = 1, N
          e(i) = e(i) + i
        end do
      end do
      !$acc update self(e) wait ! added
      !$acc wait
      total = total + sum(e)
    end do
    !$acc end data
  end function

  integer function misplaced()
    integer :: f(N), i, t
    f = 0
    !$acc data copy(f)
    do t = 1, 3
      f(1) = t
      !$acc update device(f(1)) ! added
      !$acc parallel loop
      do i = 2, N
        f(i) = f(i) + f(1)
      end do
      !$acc update device(f) ! removed
    end do
    !$acc end data
    misplaced = f(5)
  end function
end module

program updates
  use cases
  integer :: results(6)
  results(1) = before_the_time_loop()
  results(2) = only_the_edges()
  results(3) = scattered_writes()
  results(4) = written_by_a_call(20)
  results(5) = read_after_the_sweeps()
  results(6) = misplaced()
  print *, results
end program
