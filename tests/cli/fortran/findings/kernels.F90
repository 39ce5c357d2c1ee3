! Races, lost writes, and values that the device does not have.
#include "either.h"
module kernels
  implicit none
  integer, parameter :: n = 200
  real(8) :: a(n), b(n), scale
  !$acc declare create(scale)
  type mesh
    real(8), allocatable :: u(:, :)
  end type
contains
  subroutine missing_reduction()
    real(8) :: total
    integer :: i
    total = 0
    !$acc parallel loop EITHER(copy(total), reduction(+:total))
    do i = 1, n
      total = total + a(i) ! race: `total`
    end do
    print *, total
  end subroutine

  subroutine missing_private()
    real(8) :: work(0:1)
    integer :: i
    !$acc parallel loop EITHER(create(work), private(work))
    do i = 1, n
      work(0) = i ! race: `work
      b(i) = work(0)
    end do
  end subroutine

  subroutine missing_atomic()
    integer :: bins(0:6), i
    bins = 0
    !$acc parallel loop
    do i = 1, n
#ifndef FAULTY
      !$acc atomic
#endif
      bins(int(a(i))) = bins(int(a(i))) + 1 ! race: `bins
    end do
  end subroutine

  subroutine carried_dependence()
    integer :: i
    !$acc parallel loop EITHER(vector, seq)
    do i = 2, n
      b(i) = b(i - 1) + 1 ! race: carries a dependence
    end do
  end subroutine

  subroutine lost_flag()
    logical :: found
    integer :: i
    found = .false.
    !$acc parallel loop EITHER(gang, copy(found))
    do i = 1, n
      if (i == 6) found = .true. ! lost-write: never reaches the host
    end do
    print *, found
  end subroutine

  subroutine lost_counter()
    integer :: k
    k = 0
    !$acc serial EITHER(default(present), copy(k))
    do k = 1, n ! lost-write: never reaches the host
      if (k * k > 5) exit
    end do
    !$acc end serial
    print *, k
  end subroutine

  subroutine components()
    type(mesh) :: m
    integer :: i
    allocate(m%u(0:3, 2:3), source=1d0)
    !$acc parallel loop copyin(m) EITHER(gang, copyin(m%u))
    do i = 0, 3
      b(i + 1) = m%u(i, 2) ! not-present: through a host pointer
    end do
    !$acc data copyin(m, m%u)
    m%u(2, 3) = 5
    !$acc update device(m%u(2, 3)) if(EITHER(.false., .true.))
    !$acc parallel loop
    do i = 0, 3
      b(i + 1) = m%u(i, 3) + 1 ! stale-device: reads `m%u(2,3)`
    end do
    !$acc end data
  end subroutine

  subroutine unset_on_device(x)
    real(8) :: x(0:)
    integer :: i
    !$acc data EITHER(create, copyin)(x)
    !$acc update device(x(1:))
    !$acc parallel loop
    do i = 0, 9
      b(i + 1) = x(i) + 1 ! uninitialized: reads `x(0)`
    end do
    !$acc end data
  end subroutine

  real(8) function scaled(i)
    !$acc routine seq
    integer :: i
    scaled = scale * i ! stale-device: the host has changed
  end function

  subroutine stale_scalar()
    integer :: i
    scale = 3
    !$acc update device(scale) if(EITHER(.false., .true.))
    !$acc parallel loop
    do i = 1, n
      b(i) = scaled(i)
    end do
  end subroutine

  subroutine unwaited_queue()
    integer :: i
    !$acc data copy(b)
    !$acc kernels async(1)
    b = b + 1
    !$acc end kernels
    !$acc parallel loop async(2) EITHER(gang, wait(1)) ! missing-wait: queue 1
    do i = 1, n
      b(i) = 2 * b(i)
    end do
    !$acc wait
    !$acc end data
  end subroutine
end module

program main
  use kernels
  integer :: i
  a = [(mod(i, 7), i = 1, n)]
  b = 0
  call missing_reduction()
  call missing_private()
  call missing_atomic()
  call carried_dependence()
  call lost_flag()
  call lost_counter()
  call components()
  call unset_on_device(a(20:1:-2))
  call stale_scalar()
  call unwaited_queue()
end program
