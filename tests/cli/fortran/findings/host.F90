! The host's use of values that it does not have, by every way that gfortran has of reaching memory.
#include "either.h"
module host
  implicit none
  character(2000) :: text
  type particle
    character(3) :: tag
    real(8) :: x
  end type
contains
  ! Leaves the host's values stale in the faulty program.
  subroutine compute(a)
    real(8) :: a(:, :)
    !$acc kernels EITHER(copyin, copy)(a)
    a = a + 1
    !$acc end kernels
  end subroutine

  subroutine leave_stale(a)
    real(8) :: a(:, :)
    !$acc kernels create(a)
    a = 9
    !$acc end kernels
  end subroutine

  ! Leaves all but the first row unset.
  subroutine first_row(a)
    real(8) :: a(4, 4)
    !$acc kernels copyout(a)
    a(1, :) = 2
    !$acc end kernels
  end subroutine

  subroutine printed()
    real(8) :: a(4, 4), b(4, 4), c(4, 4)
    integer :: unit
    a = 1; b = 1; c = 1
    call compute(a)
    print *, a(2, 3) ! stale-host: the host reads `a(2,3)`
    call compute(b(2:2, :))
    write (text, *) b(1, :), b(3:4, 4:1:-1)
    write (text, *) b(:, 3) ! stale-host: the host reads `a(1,3)`
    call compute(c)
    open (newunit=unit, status='scratch', form='unformatted')
    write (unit) c ! stale-host: a newer value
    close (unit)
  end subroutine

  subroutine listed()
    real(8) :: a(4, 4)
    namelist /values/ a
    a = 1
    call compute(a(:, 4:4))
    write (text, values) ! stale-host: a newer value
  end subroutine

  subroutine intrinsics(n)
    integer :: n
    real(8) :: a(n, n), b(n, n), c(n, n), d(n, n), row(n * n)
    a = 1; b = 1; c = 1
    call compute(a)
    d = matmul(a, b) ! stale-host: a newer value
    call compute(b)
    row = reshape(b, [n * n]) ! stale-host: a newer value
    call compute(c)
    write (text, *) sum(c) ! stale-host: a newer value
    write (text, *) d(1, 1), row(1)
  end subroutine

  subroutine assigned(a, b)
    real(8) :: a(2, 2), b(2, 2)
    call compute(a)
    b = a ! stale-host: a newer value
  end subroutine

  ! Each of these gives the host the very values that it had.
  subroutine overwritten(a, zeros)
    real(8) :: a(2, 2), zeros(2, 2), large(40, 40)
    character(8) :: input = '0 0 0 0'
    a = 0; large = 0
    call leave_stale(a)
    a = 0
    write (text, *) a
    call leave_stale(a)
    a = zeros
    write (text, *) a
    call leave_stale(a)
    read (input, *) a
    write (text, *) a
    call leave_stale(large)
    large = 0
    write (text, *) sum(large)
    call leave_stale(large)
    call random_number(large)
    write (text, *) sum(large)
  end subroutine

  subroutine unset()
    real(8) :: a(4, 4), b(4, 4), kept
    real(8), allocatable :: c(:, :)
    type(particle) :: p(4), q(4)
    integer :: i
    external take_first
    call first_row(a)
    b = a
    c = b
    do i = 1, 4
      kept = a(i, 1)
      a(i, 1) = a(i, 2)
      a(i, 2) = kept
    end do
    b = reshape(cshift(c, 1, 2), [4, 4])
    b(:, 1) = c(:, 2)
    call take_first(a(1:2, :))
    write (text, *) a(1, :), b(1, :)
    write (text, *) c(EITHER(2, 1), 3) ! uninitialized: a copy of `a`
    !$acc parallel loop copyout(p)
    do i = 1, 4
      p(i)%x = i
    end do
    q = p
    write (text, *) q%x
  end subroutine

  subroutine unwaited()
    real(8) :: a(0:7)
    !$acc data create(a)
    !$acc kernels async(1)
    a = 4
    !$acc end kernels
    !$acc update self(a) async(1)
    !$acc wait if(EITHER(.false., .true.))
    print *, a(0) ! missing-wait: the host uses `a(0)`
    !$acc wait
    !$acc end data
  end subroutine

  subroutine device_address()
    real(8) :: a(8)
    a = 1
    !$acc data copyin(a)
    !$acc host_data use_device(a) if(EITHER(.true., .false.))
    print *, a(1) ! invalid-access: the device's copy of `a`
    !$acc end host_data
    !$acc end data
  end subroutine

  ! Another call's array takes the place of one that was left stale.
  subroutine scratch(is_first)
    logical :: is_first
    real(8) :: work(4, 4)
    if (is_first) then
      call leave_stale(work)
    else
      !$acc kernels copy(work)
      work(1, 1) = 1
      work(2, 1) = work(1, 1)
      !$acc end kernels
      write (text, *) work(2, 1)
    end if
  end subroutine

  subroutine freed_while_mapped()
    real(8), allocatable :: a(:)
    allocate(a(50), source=1d0)
    !$acc enter data copyin(a)
    !$acc exit data delete(a) if(EITHER(.false., .true.))
    deallocate(a)
    allocate(a(50), source=1d0)
    !$acc kernels ! stale-device: freed and used again
    a = a + 1
    !$acc end kernels
    !$acc exit data delete(a)
  end subroutine
end module

subroutine take_first(a)
  real(8) :: a(2, 4)
  a(1, 1) = a(1, 1) + 1
end subroutine

program main
  use host
  real(8) :: a(2, 2) = 0, b(2, 2) = 0
  call printed()
  call listed()
  call intrinsics(40)
  call overwritten(a, b)
  call assigned(a, b)
  call unset()
  call unwaited()
  call scratch(.true.)
  call scratch(.false.)
  call freed_while_mapped()
  call device_address()
end program
