! Each subscript is held to the bounds of its own dimension.
#include "either.h"
module bounds
  implicit none
  type grid
    real, allocatable :: u(:, :)
    real :: weights(0:2)
  end type
  real :: a(8, 6), b(8, 6)
  real, allocatable :: table(:, :)
  !$acc declare create(table)
contains
  subroutine first_dimension()
    integer :: i
    !$acc parallel loop
    do i = EITHER(1, 2), 8
      b(i, 3) = a(i - 1, 3) ! out-of-bounds: iteration i = 1 reads `a(0,3)`, outside 1:8 in dimension 1
    end do
  end subroutine

  subroutine last_dimension(x, low, n)
    integer :: low, n, j
    real :: x(8, low:n)
    !$acc parallel loop
    do j = low, EITHER(n + 1, n)
      x(2, j) = j ! out-of-bounds: writes `x(2,4)`, outside -2:3 in dimension 2
    end do
  end subroutine

  subroutine strided(x)
    real :: x(0:, :)
    integer :: i
    !$acc parallel loop
    do i = 0, EITHER(4, 3)
      x(i, 2) = i ! out-of-bounds: writes `x(4,2)`, outside 0:3 in dimension 1
    end do
  end subroutine

  subroutine fill(column, n)
    !$acc routine seq
    integer :: n, k
    real :: column(n)
    do k = 1, EITHER(n + 1, n)
      column(k) = k ! out-of-bounds: writes `column(9)`, outside 1:8 in dimension 1
    end do
  end subroutine

  subroutine fill_any(column, n)
    !$acc routine seq
    integer :: n, k
    real :: column(1)
    do k = 1, n
      column(k) = k
    end do
  end subroutine

  real function look_up(i)
    !$acc routine seq
    integer :: i
    look_up = table(i, 1) ! out-of-bounds: reads `table(5,1)`, outside 2:4 in dimension 1
  end function

  subroutine in_routines()
    integer :: j
    allocate(table(2:4, 2), source=1.0)
    !$acc update device(table)
    !$acc parallel loop
    do j = 1, 5
      call fill(b(:, j), 8)
    end do
    !$acc parallel loop
    do j = 2, EITHER(5, 4)
      call fill_any(b(1, j), 8)
      b(1, j) = look_up(j)
    end do
    deallocate(table)
  end subroutine

  subroutine components()
    type(grid) :: g
    integer :: i
    allocate(g%u(-1:2, 3), source=0.0)
    g%weights = 1
    !$acc data copy(g, g%u)
    !$acc parallel loop
    do i = -1, EITHER(3, 2)
      g%u(i, 2) = i ! out-of-bounds: writes `g%u(3,2)`, outside -1:2 in dimension 1
    end do
    !$acc parallel loop
    do i = 1, EITHER(3, 2)
      b(i, 1) = g%weights(i) ! out-of-bounds: reads `g%weights(3)`, outside 0:2 in dimension 1
    end do
    !$acc end data
  end subroutine

  subroutine array_syntax(x, y, n)
    real :: x(:, :), y(:, :)
    integer :: n
    !$acc kernels
    b(1:n, 2:2) = a(EITHER(2, 1):EITHER(n + 1, n), 2:2) ! out-of-bounds: the array operation at element (8,1) reads `a(9,2)`
    !$acc end kernels
    !$acc kernels
    x = y(:EITHER(7, 8), :) ! out-of-bounds: do not conform
    !$acc end kernels
  end subroutine

  subroutine private_array()
    real :: work(0:3)
    integer :: i, k
    !$acc parallel loop private(work)
    do i = 1, 8
      do k = 0, EITHER(4, 3)
        work(k) = k ! out-of-bounds: writes `work(4)`, outside 0:3 in dimension 1
      end do
      b(i, 1) = work(2)
    end do
  end subroutine

  subroutine short_sections()
    integer :: i
    !$acc parallel loop copyin(a(:, 1:EITHER(5, 6)))
    do i = 1, 6
      b(1, i) = a(1, i) ! out-of-bounds: reads `a(1,6)`, outside the section `a(:,1:5)`
    end do
    !$acc parallel loop copyin(a(1:EITHER(4, 5), :))
    do i = 1, 5
      b(i, 1) = a(i, 2) ! out-of-bounds: reads `a(5,2)`, outside the section `a(1:4,:)`
    end do
    !$acc parallel loop copyout(a(1:EITHER(4, 5), 2:3))
    do i = 1, 5
      a(i, 2) = i ! out-of-bounds: writes `a(5,2)`, outside the section `a(1:4,2:3)`
    end do
  end subroutine
end module

program main
  use bounds
  a = 1
  b = 0
  call first_dimension()
  call last_dimension(b, -2, 3)
  call strided(b(1:8:2, :))
  call in_routines()
  call components()
  call array_syntax(b, a, 8)
  call private_array()
  call short_sections()
end program
