// Every form of atomic capture. Which iteration gets which value is up to the device,
// so the tests look only at how often each value was captured.

#include "expect.h"

enum { N = 67, LIMIT = 256 };

// The statement updates x and captures v, which must stay in [0, LIMIT).
#define SAME_CAPTURES(type, initial, n, ...)                                                       \
    do {                                                                                           \
        type x = initial;                                                                          \
        int captured[LIMIT] = {0};                                                                 \
        PRAGMA(acc parallel loop copy(x, captured))                                                \
        for (int i = 0; i < n; i++) {                                                              \
            type v;                                                                                \
            PRAGMA(acc atomic capture)                                                             \
            __VA_ARGS__                                                                            \
            PRAGMA(acc atomic update)                                                              \
            captured[(int)v]++;                                                                    \
        }                                                                                          \
        type parallel = x, v;                                                                      \
        x = initial;                                                                               \
        for (int i = 0; i < n; i++) {                                                              \
            __VA_ARGS__                                                                            \
            captured[(int)v]--;                                                                    \
        }                                                                                          \
        EXPECT_EQ(parallel, x);                                                                    \
        for (int value = 0; value < LIMIT; value++)                                                \
            EXPECT_EQ(captured[value], 0);                                                         \
    } while (0)

static void expressions(void) {
    SAME_CAPTURES(int, 0, N, v = x++;);
    SAME_CAPTURES(unsigned, N, N, v = x--;);
    SAME_CAPTURES(long, 0, N, v = ++x;);
    SAME_CAPTURES(float, N, N, v = --x;);
    SAME_CAPTURES(double, 0, N, v = x += 3;);
    SAME_CAPTURES(int, 1, 7, v = x <<= 1;);
    SAME_CAPTURES(int, 9, N, v = x = x ^ 5;);
    SAME_CAPTURES(int, 3, N, v = x = 10 - x;);
}

static void blocks(void) {
    SAME_CAPTURES(int, 0, N, { v = x; x += 2; });
    SAME_CAPTURES(double, 1, 7, { x *= 2; v = x; });
    SAME_CAPTURES(long long, 200, 7, { v = x; x = x / 2; });
    SAME_CAPTURES(float, 2, N, { v = x; x = 8 / x; });
    SAME_CAPTURES(unsigned, 1, N, { x = x | 6; v = x; });
    SAME_CAPTURES(int, 0, N, { x = 3 + x; v = x; });
    SAME_CAPTURES(double, 4, N, { v = x; x = 9; });
    SAME_CAPTURES(int, 0, N, { v = x; x++; });
    SAME_CAPTURES(int, 0, N, { v = x; ++x; });
    SAME_CAPTURES(int, 0, N, { x++; v = x; });
    SAME_CAPTURES(int, 0, N, { ++x; v = x; });
    SAME_CAPTURES(int, N, N, { v = x; x--; });
    SAME_CAPTURES(int, N, N, { v = x; --x; });
    SAME_CAPTURES(int, N, N, { x--; v = x; });
    SAME_CAPTURES(int, N, N, { --x; v = x; });
}

int main(void) {
    expressions();
    blocks();
    return 0;
}
