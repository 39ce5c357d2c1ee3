// Type-generic math, which GCC and Clang expand in different ways.

#include <tgmath.h>

#include "expect.h"

static void generic(float f, double d, int n, double complex z) {
    int failed = 0;
    #pragma acc serial copy(failed)
    {
        CHECK(sqrt(f) == 1.5f && sizeof sqrt(f) == sizeof(float));
        CHECK(sqrt(n) == 3 && sizeof sqrt(n) == sizeof(double));
        CHECK(fmax(f, d) == 6.25 && sizeof fmax(f, d) == sizeof(double));
        CHECK(fabs(-f) == f && NEAR(fabs(z), 5, 1e-12));
        CHECK(NEAR(cimag(sqrt(z)), 1, 1e-12));
        CHECK(ldexp(f, n) == 1152 && sizeof ldexp(f, n) == sizeof(float));
        CHECK(lround(d) == 6);
    }
    EXPECT_CHECKS();
}

int main(void) {
    generic(2.25f, 6.25, 9, 3 + 4 * I);
    return 0;
}
