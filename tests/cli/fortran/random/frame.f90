! What random regions use. The test fills in the words in capitals.
module helpers
implicit none
integer, parameter :: dp = selected_real_kind(12), seven = 2**3 - 1, rows = 3, values = 116
integer, private :: p
integer, parameter :: primes(4) = [2, 3, 5, 7], squares(12) = [(mod(p * p, 97), p = 1, 12)]
integer, parameter :: grid(2, 4) = reshape([primes, -primes], [2, 4])
real, parameter :: half = 1 / 2.
complex, parameter :: unit = (0, 1)
contains
subroutine fill(seed, STATE)
!$acc routine seq
integer, value :: seed
DECLARATIONS
integer :: drawn(30), p
do p = 1, 30
seed = mod(seed * 75 + 74, 65537)
drawn(p) = mod(seed, 199) - 99
end do
i = drawn(1); j = drawn(2); ia = drawn(3:14); iv = drawn(15:18); im = reshape(drawn, [5, 6])
r = i / 4.; ra = drawn(20:27) / 4.; rm = im(1:, 1:) / 2.; d = j / 2d0; dm = im(:3, :) / 4d0; x = 0
z = cmplx(j, r); za = cmplx(ra(:4), ia(1:5)); l = i > j; la = ia(3:8) > 0
order = [3, 1, 4, 2]; n = 4; byte = -3; h = 11; big = 5000000011_8
end subroutine
subroutine store(out, STATE)
!$acc routine seq
real(dp) :: out(values)
DECLARATIONS
out(:48) = [i, j, ia, iv, im]
out(49:) = [real(dp) :: r, ra, rm, d, dm, x, z%re, z%im, real(za), aimag(za), merge(1, 0, l), sum(merge(primes, 0, la(:6))), merge(1, 0, la(7:))]
end subroutine
elemental integer function halved(a)
!$acc routine seq
integer, intent(in) :: a
halved = a / 2 + 1
end function
elemental complex function bounded(c)
!$acc routine seq
complex(dp), intent(in) :: c
bounded = cmplx(mod(int(c), 64), mod(int(aimag(c)), 64))
end function
pure integer function either(a, b)
!$acc routine seq
integer, intent(in) :: a
integer, intent(in), optional :: b
either = a
if (present(b)) either = (a - b) / 2
end function
pure integer function weighted(a)
!$acc routine seq
integer, intent(in) :: a(0:)
weighted = mod(a(0) + 2 * a(ubound(a, 1)) + sum(a), 97)
end function
pure function reversed(a) result(b)
!$acc routine seq
integer, intent(in) :: a(4)
integer :: b(4)
b = a(4:1:-1)
end function
elemental subroutine swap(a, b)
!$acc routine seq
integer, intent(inout) :: a, b
integer :: t
t = a; a = b; b = t
end subroutine
subroutine rotate(a)
!$acc routine seq
integer :: a(:)
a = cshift(a, 1)
end subroutine
subroutine accumulate(a, n)
!$acc routine seq
integer :: a(*), n, k
do k = 2, n
a(k) = mod(a(k) + a(k - 1), 97)
end do
end subroutine
end module
