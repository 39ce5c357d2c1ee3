! The constants and types of the intrinsic modules, with gfortran's values for 64-bit Linux.

module iso_c_binding
  integer(4), parameter :: c_signed_char = 1, c_short = 2, c_int = 4, c_long = 8, c_long_long = 8
  integer(4), parameter :: c_size_t = 8, c_intptr_t = 8, c_ptrdiff_t = 8, c_intmax_t = 8
  integer(4), parameter :: c_int8_t = 1, c_int16_t = 2, c_int32_t = 4, c_int64_t = 8
  integer(4), parameter :: c_float = 4, c_double = 8, c_long_double = 10, c_bool = 1, c_char = 1
  integer(4), parameter :: c_float_complex = 4, c_double_complex = 8, c_long_double_complex = 10
  type c_ptr
    integer(8) :: address
  end type
  type c_funptr
    integer(8) :: address
  end type
end module

module iso_fortran_env
  integer(4), parameter :: int8 = 1, int16 = 2, int32 = 4, int64 = 8
  integer(4), parameter :: real32 = 4, real64 = 8, real128 = 16
  integer(4), parameter :: input_unit = 5, output_unit = 6, error_unit = 0
end module

module ieee_arithmetic
  ! The numbers that gfortran hides in these constants of a derived type.
  integer(4), parameter :: ieee_signaling_nan = 1, ieee_quiet_nan = 2, ieee_negative_inf = 3
  integer(4), parameter :: ieee_negative_zero = 6, ieee_positive_zero = 7, ieee_positive_inf = 10
end module

module ieee_exceptions
end module

module ieee_features
end module
