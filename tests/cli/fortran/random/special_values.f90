! Intrinsics at the edges of their domains, and array statements that read what they assign.
use ieee_arithmetic
real :: nan, inf, a(4), none(0), big(2) = 1e30
integer :: n = 4, i, p(4), long(40)
!$acc serial
nan = ieee_value(nan, ieee_quiet_nan)
inf = ieee_value(inf, ieee_positive_inf)
a = nan
print *, maxval(a), minval(a), maxloc(a), minloc(a, 1), maxval(a(n:1)), minval(none), maxloc(a(n:1))
a(3) = -inf
print *, maxval(a), minval(a), maxloc(a), minloc(a), maxval(a, a > 0), ieee_is_finite(a), ieee_is_nan(a)
print *, maxval(p(n:1)), minval(p(n:1)), sum(none), product(none), all(none > 0), any(none > 0)
print *, spacing([0., 1., 3e10, tiny(a)] * n), nearest(1. * n, -2d0), norm2(big) > 1e30
print '(8f8.4)', sind([0., 30., 90., 180., -150., 720.] * n / 4), cosd([60., 90., 270.] * n / 4)
print '(4es16.8)', erfc_scaled([-1d0, 1d0, 7d0, 1d8] * n)
p = [2, 3, 4, 1]
p(p) = [10, 20, 30, 40]
print *, p
p = [1, 7, 7, 7]
p(p(1):) = 3
print *, p, 10**(-2), (-1)**(-n - 1), 2**(-n), 0**(n - 4), 2**3**2, -2**2
long = [(i * i, i = 1, 38), p(:2)]
long = [long(n:), long(:n - 1)]
print *, long(::13), sum([(mod(i, 7), i = 1, 100000)])
!$acc end serial
end
