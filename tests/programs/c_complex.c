// Complex arithmetic, its conversions, and complex.h.

#include <complex.h>
#include <math.h>

#include "expect.h"

// glibc defines this only for GCC.
#ifndef CMPLX
#define CMPLX(real, imaginary) __builtin_complex(real, imaginary)
#endif

#define CLOSE(a, b) (cabs((a) - (b)) < 1e-12)

static void arithmetic(double complex z, float _Complex w) {
    int failed = 0;
    #pragma acc serial copy(failed)
    {
        CHECK(creal(z) == 3 && cimag(z) == 4 && crealf(w) == 1 && cimagf(w) == -2);
        CHECK(z + w == 4 + 2 * I && z - w == 2 + 6 * I && z * w == 11 - 2 * I);
        CHECK(CLOSE(z / w, -1 + 2 * I) && CLOSE(25 / z, conj(z)));
        CHECK(-z == -3 - 4 * I && 2 * z == 6 + 8 * I && z / 2 == 1.5 + 2 * I && z != 3);
        CHECK(sizeof(w * 2) == 8 && sizeof(w * 2.0) == 16);
        CHECK((double)z == 3 && (int)w == 1 && (_Bool)(z - 3) && !(z - z));

        _Complex double total = 1;
        total += z;
        total *= I;
        total -= 1.0f;
        CHECK(total == CMPLX(-5.0, 4.0));
        __real__ total = 7;
        CHECK(total == 7 + 4 * I && __imag__ total == 4);

        CHECK(NEAR(cabs(z), 5, 1e-12) && NEAR(carg(z), atan2(4, 3), 1e-12));
        CHECK(NEAR(cabsf(w), sqrtf(5), 1e-6f) && conjf(w) == 1 + 2 * I);
        CHECK(CLOSE(csqrt(z), 2 + I) && CLOSE(csqrt(-z), 1 - 2 * I));
        CHECK(CLOSE(cexp(clog(z)), z) && CLOSE(cpow(z, 2), -7 + 24 * I));
        CHECK(CLOSE(ccos(z) + I * csin(z), cexp(I * z)));
        CHECK(cabsf(cexpf(w) - (float complex)cexp(w)) < 1e-5f);
    }
    EXPECT_CHECKS();
}

static void roots_of_unity(void) {
    double complex roots[31];
    #pragma acc parallel loop copyout(roots)
    for (int k = 0; k < 31; k++)
        roots[k] = cexp(2 * M_PI * I * k / 31);
    for (int k = 0; k < 31; k++)
        EXPECT(CLOSE(roots[k], cos(2 * M_PI * k / 31) + I * sin(2 * M_PI * k / 31)));
}

int main(void) {
    arithmetic(3 + 4 * I, 1 - 2 * I);
    roots_of_unity();
    return 0;
}
