// Every scalar type keeps its size, range and value on the way into and out of a region.

#include <float.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "expect.h"

#define ROUND_TRIP(type, low, high)                                                                \
    do {                                                                                           \
        type by_value = low, in[2] = {low, high}, out[3];                                          \
        size_t size = 0;                                                                           \
        PRAGMA(acc serial copyin(in) copyout(out, size))                                           \
        {                                                                                          \
            out[0] = by_value;                                                                     \
            out[1] = in[1];                                                                        \
            out[2] = in[0] < in[1] ? high : 0;                                                     \
            size = sizeof(type);                                                                   \
        }                                                                                          \
        EXPECT_EQ(out[0], low);                                                                    \
        EXPECT_EQ(out[1], high);                                                                   \
        EXPECT_EQ(out[2], high);                                                                   \
        EXPECT_EQ(size, sizeof(type));                                                             \
    } while (0)

static void literals(void) {
    int failed = 0;
    #pragma acc serial copy(failed)
    {
        CHECK(0x1F == 31 && 017 == 15 && 0b101 == 5);
        CHECK('a' == 97 && '\n' == 10 && '\x41' == 65 && '\101' == 65 && '\'' == 39);
        CHECK(sizeof 'a' == sizeof(int));
        CHECK(sizeof 2147483647 == 4 && sizeof 2147483648 == 8 && sizeof 0xFFFFFFFF == 4);
        CHECK(sizeof 1L == sizeof(long) && sizeof 1ull == 8 && sizeof 1.f == 4);
        CHECK(0x1.8p1 == 3.0 && 1e2 == 100 && .5 == 0.5f && 5. == 5);
        CHECK(0.1f != 0.1);
        CHECK(sizeof "abc" == 4 && "abc"[1] == 'b' && ("ab" "cd")[3] == 'd');
        CHECK(_Alignof(double) == 8);
    }
    EXPECT_CHECKS();
}

// GPUs have no extended precision, so only a double's worth is asked of long double.
static void long_doubles(void) {
    long double x[31], scale = 1.5L;
    for (int i = 0; i < 31; i++)
        x[i] = i - 7.25L;
    #pragma acc parallel loop copy(x)
    for (int i = 0; i < 31; i++)
        x[i] = x[i] * scale + 0.125L;
    for (int i = 0; i < 31; i++)
        EXPECT_EQ(x[i], (i - 7.25) * 1.5 + 0.125);
}

int main(void) {
    ROUND_TRIP(bool, false, true);
    ROUND_TRIP(char, CHAR_MIN, CHAR_MAX);
    ROUND_TRIP(signed char, SCHAR_MIN, SCHAR_MAX);
    ROUND_TRIP(unsigned char, 0, UCHAR_MAX);
    ROUND_TRIP(short int, SHRT_MIN, SHRT_MAX);
    ROUND_TRIP(unsigned short, 0, USHRT_MAX);
    ROUND_TRIP(signed, INT_MIN, INT_MAX);
    ROUND_TRIP(unsigned, 0, UINT_MAX);
    ROUND_TRIP(long, LONG_MIN, LONG_MAX);
    ROUND_TRIP(long unsigned int, 0, ULONG_MAX);
    ROUND_TRIP(long long, LLONG_MIN, LLONG_MAX);
    ROUND_TRIP(uint64_t, 0, UINT64_MAX);
    ROUND_TRIP(ptrdiff_t, PTRDIFF_MIN, PTRDIFF_MAX);
    ROUND_TRIP(float, FLT_MIN, FLT_MAX);
    ROUND_TRIP(double, DBL_MIN, DBL_MAX);
    ROUND_TRIP(long double, -0.375L, 1048576.5L);
    literals();
    long_doubles();
    return 0;
}
