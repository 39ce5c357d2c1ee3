! Descriptors follow their data as it is attached, swapped, moved and allocated again.
module fields
  implicit none
  type field
    character(5) :: name = 'field'
    integer(1) :: flag = 0
    real(8) :: scale = 1
    real(8), allocatable :: u(:, :)
    real(8), pointer :: now(:) => null(), next(:) => null()
  end type
  integer, allocatable :: table(:), spare(:)
  !$acc declare create(table, spare)
contains
  integer function total()
    integer :: i
    total = 0
    !$acc parallel loop reduction(+:total) present(table)
    do i = 1, size(table)
      total = total + table(i)
    end do
  end function

  subroutine triple(x)
    real(8) :: x(8)
    integer :: i
    !$acc parallel loop deviceptr(x)
    do i = 1, 8
      x(i) = 3 * x(i)
    end do
  end subroutine

  subroutine negate(x)
    real(8) :: x(:)
    !$acc data deviceptr(x)
    !$acc kernels
    x = -x
    !$acc end kernels
    !$acc end data
  end subroutine
end module

program descriptors
  use fields
  implicit none
  type(field) :: f, plain(4), other(4)
  real(8), pointer :: old(:)
  real(8) :: v(8)
  integer, allocatable :: fresh(:)
  integer :: i, step

  !$acc enter data copyin(f)
  allocate(f%u(0:3, 2:4), f%now(8), f%next(0:7))
  f%now = 1
  !$acc enter data create(f%u, f%next) copyin(f%now)
  do step = 1, 3
    !$acc parallel loop present(f)
    do i = 0, 7
      f%next(lbound(f%next, 1) + i) = f%now(lbound(f%now, 1) + i) + i
    end do
    !$acc exit data detach(f%now, f%next)
    old => f%now
    f%now => f%next
    f%next => old
    !$acc enter data attach(f%now, f%next)
  end do
  !$acc exit data delete(f%u)
  deallocate(f%u)
  allocate(f%u(5:6, 2))
  !$acc enter data create(f%u)
  !$acc kernels present(f)
  f%u = f%now(7)
  f%scale = size(f%u)
  !$acc end kernels
  !$acc exit data copyout(f%u) delete(f%now, f%next)
  deallocate(f%next)
  !$acc update self(f%scale)
  !$acc exit data delete(f)
  if (any(f%u /= 22) .or. f%scale /= 4 .or. f%name /= 'field') error stop 1

  ! Padding, strings and unused descriptors have no value on the device.
  !$acc parallel loop create(plain) copyout(v)
  do i = 1, 8
    v(i) = i
  end do
  !$acc parallel loop copy(plain)
  do i = 1, 4
    plain(i)%scale = i
  end do
  other = plain
  if (other(3)%scale /= 3 .or. other(2)%name /= 'field') error stop 2

  table = [1, 2, 3]
  !$acc update device(table)
  table = [table, (i, i = 4, 100)]
  !$acc update device(table)
  if (total() /= 5050) error stop 3
  allocate(spare(4), source=2)
  !$acc update device(spare)
  call move_alloc(spare, table)
  if (total() /= 8) error stop 4
  fresh = [5, 6]
  call move_alloc(from=fresh, to=table)
  !$acc update device(table)
  if (total() /= 11) error stop 5
  deallocate(table)

  !$acc data copy(v)
  !$acc host_data use_device(v)
  call triple(v)
  call negate(v(2:8:2))
  !$acc parallel loop deviceptr(v)
  do i = 1, 8
    v(i) = v(i) + 1
  end do
  !$acc end host_data
  !$acc end data
  if (v(7) /= 22 .or. v(8) /= -23) error stop 6
  print *, 'ok'
end program
