! The OpenACC runtime library, as accscope provides it. This text is
! valid in both source forms, and is also the body of `module openacc`.
!
! An argument of `class(*)` may be any data, and one of `type(*)` an
! integer of any kind. fortran/library.c defines the routines. Each
! has a body of its own, since gfortran passes arguments wrongly to a
! generic's procedure that is declared by an abstract interface.

      integer, parameter :: openacc_version = 202211
      integer, parameter :: acc_device_kind = 4
      integer, parameter :: acc_device_property_kind = 4
      integer, parameter :: acc_device_property = 4
      integer, parameter :: acc_handle_kind = 4

      integer(4), parameter :: acc_device_current = -1
      integer(4), parameter :: acc_device_none = 0
      integer(4), parameter :: acc_device_default = 1
      integer(4), parameter :: acc_device_host = 2
      integer(4), parameter :: acc_device_not_host = 4
      integer(4), parameter :: acc_device_nvidia = 5
      integer(4), parameter :: acc_device_radeon = 8

      integer(4), parameter :: acc_property_memory = 1
      integer(4), parameter :: acc_property_free_memory = 2
      integer(4), parameter :: acc_property_shared_memory_support = 3
      integer(4), parameter :: acc_property_name = 65537
      integer(4), parameter :: acc_property_vendor = 65538
      integer(4), parameter :: acc_property_driver = 65539

      integer(4), parameter :: acc_async_noval = -1
      integer(4), parameter :: acc_async_sync = -2
      integer(4), parameter :: acc_async_default = -3

! Devices.

      interface acc_get_num_devices
        function acc_get_num_devices_f(dev_type)
          type(*), dimension(..), intent(in) :: dev_type
          integer(4) :: acc_get_num_devices_f
        end function
      end interface
      interface acc_get_device_num
        function acc_get_device_num_f(dev_type)
          type(*), dimension(..), intent(in) :: dev_type
          integer(4) :: acc_get_device_num_f
        end function
      end interface
      interface acc_get_device_type
        function acc_get_device_type_f()
          integer(4) :: acc_get_device_type_f
        end function
      end interface
      interface acc_set_device_type
        subroutine acc_set_device_type_f(dev_type)
          type(*), dimension(..), intent(in) :: dev_type
        end subroutine
      end interface
      interface acc_init
        subroutine acc_init_f(dev_type)
          type(*), dimension(..), intent(in) :: dev_type
        end subroutine
      end interface
      interface acc_shutdown
        subroutine acc_shutdown_f(dev_type)
          type(*), dimension(..), intent(in) :: dev_type
        end subroutine
      end interface
      interface acc_set_device_num
        subroutine acc_set_device_num_f(dev_num, dev_type)
          type(*), dimension(..), intent(in) :: dev_num, dev_type
        end subroutine
      end interface
      interface acc_init_device
        subroutine acc_init_device_f(dev_num, dev_type)
          type(*), dimension(..), intent(in) :: dev_num, dev_type
        end subroutine
      end interface
      interface acc_shutdown_device
        subroutine acc_shutdown_device_f(dev_num, dev_type)
          type(*), dimension(..), intent(in) :: dev_num, dev_type
        end subroutine
      end interface
      interface acc_get_property
        function acc_get_property_f(dev_num, dev_type, property)
          type(*), dimension(..), intent(in) :: dev_num
          type(*), dimension(..), intent(in) :: dev_type
          type(*), dimension(..), intent(in) :: property
          integer(8) :: acc_get_property_f
        end function
      end interface
      interface acc_get_property_string
        subroutine acc_get_property_string_f(dev_num, dev_type,         &
     &      property, string)
          type(*), dimension(..), intent(in) :: dev_num
          type(*), dimension(..), intent(in) :: dev_type
          type(*), dimension(..), intent(in) :: property
          character(*), intent(out) :: string
        end subroutine
      end interface
      interface acc_on_device
        pure function acc_on_device_f(dev_type)
          type(*), dimension(..), intent(in) :: dev_type
          logical(4) :: acc_on_device_f
        end function
      end interface

! Queues.

      interface acc_get_default_async
        function acc_get_default_async_f()
          integer(4) :: acc_get_default_async_f
        end function
      end interface
      interface acc_set_default_async
        subroutine acc_set_default_async_f(async_arg)
          type(*), dimension(..), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_async_test
        function acc_async_test_f(wait_arg)
          type(*), dimension(..), intent(in) :: wait_arg
          logical(4) :: acc_async_test_f
        end function
      end interface
      interface acc_async_test_device
        function acc_async_test_device_f(wait_arg, dev_num)
          type(*), dimension(..), intent(in) :: wait_arg, dev_num
          logical(4) :: acc_async_test_device_f
        end function
      end interface
      interface acc_async_test_all
        function acc_async_test_all_f()
          logical(4) :: acc_async_test_all_f
        end function
      end interface
      interface acc_async_test_all_device
        function acc_async_test_all_device_f(dev_num)
          type(*), dimension(..), intent(in) :: dev_num
          logical(4) :: acc_async_test_all_device_f
        end function
      end interface
      interface acc_wait
        subroutine acc_wait_f(wait_arg)
          type(*), dimension(..), intent(in) :: wait_arg
        end subroutine
      end interface
      interface acc_async_wait; procedure acc_wait_f; end interface
      interface acc_wait_device
        subroutine acc_wait_device_f(wait_arg, dev_num)
          type(*), dimension(..), intent(in) :: wait_arg, dev_num
        end subroutine
      end interface
      interface acc_wait_async
        subroutine acc_wait_async_f(wait_arg, async_arg)
          type(*), dimension(..), intent(in) :: wait_arg, async_arg
        end subroutine
      end interface
      interface acc_wait_device_async
        subroutine acc_wait_device_async_f(wait_arg, async_arg, dev_num)
          type(*), dimension(..), intent(in) :: wait_arg
          type(*), dimension(..), intent(in) :: async_arg
          type(*), dimension(..), intent(in) :: dev_num
        end subroutine
      end interface
      interface acc_wait_all
        subroutine acc_wait_all_f()
        end subroutine
      end interface
      interface acc_async_wait_all
        procedure acc_wait_all_f
      end interface
      interface acc_wait_all_device
        subroutine acc_wait_all_device_f(dev_num)
          type(*), dimension(..), intent(in) :: dev_num
        end subroutine
      end interface
      interface acc_wait_all_async
        subroutine acc_wait_all_async_f(async_arg)
          type(*), dimension(..), intent(in) :: async_arg
        end subroutine
      end interface
      interface acc_wait_all_device_async
        subroutine acc_wait_all_device_async_f(async_arg, dev_num)
          type(*), dimension(..), intent(in) :: async_arg, dev_num
        end subroutine
      end interface
      interface acc_wait_any
        function acc_wait_any_f(count, wait_arg)
          type(*), dimension(..), intent(in) :: count, wait_arg
          integer(4) :: acc_wait_any_f
        end function
      end interface
      interface acc_wait_any_device
        function acc_wait_any_device_f(count, wait_arg, dev_num)
          type(*), dimension(..), intent(in) :: count, wait_arg, dev_num
          integer(4) :: acc_wait_any_device_f
        end function
      end interface
