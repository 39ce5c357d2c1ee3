! Calls OpenACC's routines in each of their forms, and stops with the number of a check that fails.
module shapes
  type :: shape
    real(8) :: sides(4)
  contains
    procedure :: enter
  end type
contains
  subroutine enter(this)
    use openacc
    class(shape) :: this
    call acc_copyin(this)
  end subroutine
end module

program library
  use iso_c_binding
  use openacc
  use shapes
  implicit none
  real(8), target :: a(0:9), b(3, 4)
  complex, allocatable :: z(:)
  character(5) :: names(3)
  character(40) :: text
  type(shape) :: pair(2)
  type(c_devptr) :: block
  type(c_ptr) :: found
  integer :: i

  if (openacc_version < 202211 .or. acc_get_num_devices(acc_device_nvidia) < 1) stop 1
  call acc_set_device_num(0_8, acc_device_nvidia)
  if (acc_get_device_type() /= acc_device_nvidia .or. .not. acc_on_device(acc_device_host)) stop 2
  if (acc_get_property(0, acc_device_nvidia, acc_property_memory) <= 0) stop 3
  call acc_get_property_string(0, acc_device_host, acc_property_name, text)
  if (text /= 'host') stop 4

  a = [(i, i = 0, 9)]
  call acc_copyin(a(2:5))
  if (.not. acc_is_present(a(2), 32_2) .or. acc_is_present(a(2), 33_8)) stop 5
  a = -1
  call acc_update_device(a(3), 8)
  call acc_update_device_async(a(5:5), 1)
  call acc_wait(1)
  call acc_pcopyin(a(2:5))
  call acc_copyout_finalize_async(a(2), 32, async_arg=2_8) ! the older values
  if (acc_wait_any(2, [integer :: acc_async_sync, 2]) /= 2 .or. .not. acc_async_test_all()) stop 7
  if (any(a(2:5) /= [2, -1, 4, -1])) stop 6
  if (acc_is_present(a(2:5))) stop 8

  allocate (z(3))
  z = 0
  names = 'name'
  pair = shape(1)
  call acc_create(z)
  call acc_copyin(names)
  call pair(1)%enter
  if (.not. acc_is_present(z(1), 3 * 2 * kind(z)) .or. .not. acc_is_present(names(1), 15)) stop 9
  if (.not. acc_is_present(pair(1)%sides) .or. acc_is_present(pair(2))) stop 10
  call acc_delete(z)
  call acc_delete(names)
  call acc_delete(pair(1))

  block = acc_malloc(96)
  b = 7
  call acc_memcpy_to_device(block, b, 96)
  b = 0
  call acc_map_data(b, block, c_sizeof(b))
  call acc_update_self(b(:, 2:3))
  if (any(b(1, :) /= [0, 7, 7, 0])) stop 11
  found = acc_hostptr(block)
  if (.not. c_associated(acc_deviceptr(b), block) .or. .not. c_associated(found, c_loc(b))) stop 12
  call acc_memcpy_from_device_async(a, acc_deviceptr(b(1, 4)), 24, 1)
  call acc_wait_all
  if (any(a(0:3) /= [7, 7, 7, -1])) stop 13
  call acc_unmap_data(c_loc(b))
  call acc_free(block)
  call fixed_form
  print *, 'done'
end program
