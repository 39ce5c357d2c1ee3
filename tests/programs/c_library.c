// The classes and quiet comparisons of <math.h>, and calls that end a region but are not reached.

#include <float.h>
#include <math.h>

#include "expect.h"

int main(void) {
    double x[] = {NAN, -INFINITY, 1, DBL_MIN / 2, 0};
    int classes[] = {FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO}, failed = 0;
    float tiny = FLT_MIN / 2;
    #pragma acc serial copy(failed)
    {
        for (int i = 0; i < 5; i++) CHECK(fpclassify(x[i]) == classes[i]);
        CHECK(fpclassify(tiny) == FP_SUBNORMAL);
        CHECK(isgreater(x[2], x[1]) && isgreaterequal(x[2], x[2]) && !isgreater(x[0], x[2]));
        CHECK(isless(x[4], x[3]) && islessequal(x[4], x[4]) && islessgreater(x[1], x[2]));
        CHECK(isunordered(x[2], x[0]) && !isunordered(x[1], x[2]) && !islessgreater(x[0], x[2]));
        __builtin_prefetch(x);
        if (x[2] < 0) abort();
        if (x[2] > 1) exit(3);
    }
    EXPECT_CHECKS();
}
