! The kernels of kernels.c in Fortran, with the same directives and the same layout of their data.
! kernels.c calls these in place of its own if it is compiled with -DIN_FORTRAN.

module kernels
  use iso_c_binding, only: c_int, sp => c_float, dp => c_double
  implicit none
  real(dp), parameter :: triad_factor = 3
  real(sp), parameter :: softening_squared = 1e-4
  integer, parameter :: tiny_length = 32
contains
  subroutine triad(n, a, b, out) bind(c)
    integer(c_int), value :: n
    real(dp) :: a(n), b(n), out(n)
    integer :: i
    !$acc parallel loop present(a, b, out)
    do i = 1, n
      out(i) = a(i) + triad_factor * b(i)
    end do
  end subroutine

  real(dp) function dot(n, a, b) bind(c)
    integer(c_int), value :: n
    real(dp) :: a(n), b(n), total
    integer :: i
    total = 0
    !$acc parallel loop present(a, b) reduction(+:total)
    do i = 1, n
      total = total + a(i) * b(i)
    end do
    dot = total
  end function

  subroutine stencil5(n, a, out) bind(c)
    integer(c_int), value :: n
    real(dp) :: a(n, n), out(n, n)
    integer :: i, j
    !$acc parallel loop present(a, out)
    do j = 2, n - 1
      !$acc loop
      do i = 2, n - 1
        out(i, j) = 0.2_dp * (a(i, j) + a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1))
      end do
    end do
  end subroutine

  subroutine matvec(n, a, x, out) bind(c)
    integer(c_int), value :: n
    real(dp) :: a(n, n), x(n), out(n), total
    integer :: i, j
    !$acc parallel loop present(a, x, out) private(total)
    do j = 1, n
      total = 0
      !$acc loop reduction(+:total)
      do i = 1, n
        total = total + a(i, j) * x(i)
      end do
      out(j) = total
    end do
  end subroutine

  real(dp) function jacobi(n, a, out) bind(c)
    integer(c_int), value :: n
    real(dp) :: a(n, n), out(n, n), mean, change
    integer :: i, j
    change = 0
    !$acc parallel loop present(a, out) reduction(max:change)
    do j = 2, n - 1
      !$acc loop reduction(max:change) private(mean)
      do i = 2, n - 1
        mean = 0.25_dp * (a(i - 1, j) + a(i + 1, j) + a(i, j - 1) + a(i, j + 1))
        out(i, j) = mean
        change = max(change, abs(mean - a(i, j)))
      end do
    end do
    jacobi = change
  end function

  subroutine stencil7(n, a, out) bind(c)
    integer(c_int), value :: n
    real(dp) :: a(n, n, n), out(n, n, n)
    integer :: i, j, k
    !$acc parallel loop present(a, out)
    do k = 2, n - 1
      !$acc loop
      do j = 2, n - 1
        !$acc loop
        do i = 2, n - 1
          out(i, j, k) = 0.4_dp * a(i, j, k) + 0.1_dp * (a(i - 1, j, k) + a(i + 1, j, k) + &
            a(i, j - 1, k) + a(i, j + 1, k) + a(i, j, k - 1) + a(i, j, k + 1))
        end do
      end do
    end do
  end subroutine

  subroutine matrix_product(n, a, b, out) bind(c, name="matmul")
    integer(c_int), value :: n
    real(dp) :: a(n, n), b(n, n), out(n, n), total
    integer :: i, j, k
    !$acc parallel loop present(a, b, out)
    do j = 1, n
      !$acc loop private(total)
      do i = 1, n
        total = 0
        do k = 1, n
          total = total + a(k, j) * b(i, k)
        end do
        out(i, j) = total
      end do
    end do
  end subroutine

  subroutine nbody(n, bodies, out) bind(c)
    integer(c_int), value :: n
    real(sp) :: bodies(n, 4), out(n, 3), x, y, z, ax, ay, az, dx, dy, dz, squared, pull
    integer :: i, j
    !$acc parallel loop present(bodies, out) private(x, y, z, ax, ay, az, dx, dy, dz, squared, pull)
    do i = 1, n
      x = bodies(i, 1); y = bodies(i, 2); z = bodies(i, 3)
      ax = 0; ay = 0; az = 0
      do j = 1, n
        dx = bodies(j, 1) - x; dy = bodies(j, 2) - y; dz = bodies(j, 3) - z
        squared = dx * dx + dy * dy + dz * dz + softening_squared
        pull = bodies(j, 4) / (squared * sqrt(squared))
        ax = ax + pull * dx
        ay = ay + pull * dy
        az = az + pull * dz
      end do
      out(i, 1) = ax; out(i, 2) = ay; out(i, 3) = az
    end do
  end subroutine

  subroutine tiny_region(a, out) bind(c, name="tiny")
    real(dp) :: a(tiny_length), out(tiny_length)
    integer :: i
    !$acc parallel loop present(a, out)
    do i = 1, tiny_length
      out(i) = 2 * a(i)
    end do
  end subroutine
end module
