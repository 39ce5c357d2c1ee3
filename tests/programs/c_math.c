// math.h in both precisions, against the host's library.

#include <float.h>
#include <math.h>

#include "expect.h"

// F is applied to each function's name and its arguments, in terms of x in (0, 1).
#define FUNCTIONS(F)                                                                               \
    F(sqrt, x) F(cbrt, x) F(exp, x) F(exp2, x) F(expm1, x) F(log, x) F(log2, x) F(log10, x)        \
    F(log1p, x) F(sin, x) F(cos, x) F(tan, x) F(asin, x) F(acos, x) F(atan, x) F(sinh, x)          \
    F(cosh, x) F(tanh, x) F(asinh, x) F(acosh, 1 + x) F(atanh, x) F(erf, x) F(erfc, x)             \
    F(tgamma, x) F(fabs, -x) F(floor, -9 * x) F(ceil, 9 * x) F(round, 16 * x) F(trunc, -9 * x)     \
    F(rint, 16 * x) F(lround, 16 * x) F(pow, x, 2.5) F(pow, x, 3) F(atan2, x, -1) F(hypot, x, 2)   \
    F(fmod, 9 * x, 2) F(remainder, 9 * x, 2) F(fmin, x, 0.5) F(fmax, x, 0.5) F(fdim, x, 0.5)       \
    F(copysign, x, -1) F(fma, x, x, 1) F(ldexp, x, 3)

#define ONE(...) +1
#define STORE(name, ...) wide[i][k] = name(__VA_ARGS__), narrow[i][k] = name##f(__VA_ARGS__), k++;
#define COMPARE(name, ...)                                                                         \
    if (!NEAR(wide[i][k], name(__VA_ARGS__), 1e-12) ||                                             \
        !NEAR(narrow[i][k], name##f(__VA_ARGS__), 1e-4f))                                          \
        FAIL_AT(__LINE__, "%s is wrong at %g\n", #name, x);                                        \
    k++;

enum { POINTS = 31, FUNCTION_COUNT = 0 FUNCTIONS(ONE) };

static void functions(void) {
    double wide[POINTS][FUNCTION_COUNT];
    float narrow[POINTS][FUNCTION_COUNT];
    #pragma acc parallel loop copyout(wide, narrow)
    for (int i = 0; i < POINTS; i++) {
        float x = (i + 1) / 32.0f;
        int k = 0;
        FUNCTIONS(STORE)
    }
    for (int i = 0; i < POINTS; i++) {
        float x = (i + 1) / 32.0f;
        int k = 0;
        FUNCTIONS(COMPARE)
    }
}

static void special_values(double zero, float two, int minus_three) {
    int failed = 0;
    #pragma acc serial copy(failed)
    {
        double undefined = zero / zero;
        CHECK(isnan(undefined) && isnan(NAN) && !isnan(two) && undefined != undefined);
        CHECK(!(undefined < 1) && !(undefined >= 1) && fmax(undefined, two) == 2);
        CHECK(1 / zero == INFINITY && -1 / zero == -HUGE_VAL && INFINITY > DBL_MAX);
        CHECK(isinf(two * FLT_MAX) && !isinf(two) && isfinite(zero) && !isfinite(undefined));
        CHECK(signbit(-zero) && !signbit(zero) && -zero == zero);
        CHECK(1 + DBL_EPSILON > 1 + zero && FLT_MIN / two > 0);
        CHECK(abs(minus_three) == 3 && labs(minus_three) == 3 && llabs(minus_three) == 3);

        // C has no overloads: sqrt of a float is computed in double.
        CHECK(sqrt(two) == M_SQRT2 && sqrtf(two) != M_SQRT2);

        int exponent;
        double whole;
        CHECK(frexp(6 * two, &exponent) == 0.75 && exponent == 4);
        CHECK(modf(two + 0.25, &whole) == 0.25 && whole == 2);
    }
    EXPECT_CHECKS();
}

int main(void) {
    functions();
    special_values(0.0, 2.0f, -3);
    return 0;
}
