// A parallel loop visits exactly the iterations that the serial loop does.

#include <limits.h>
#include <stddef.h>

#include "expect.h"

// `header` is what goes between the brackets of `for`; `slot` maps its variable to an index.
#define SAME_VISITS(header, slot)                                                                  \
    do {                                                                                           \
        int visits[MAX_SIZE + 1] = {0};                                                            \
        PRAGMA(acc parallel loop copy(visits))                                                     \
        for (header)                                                                               \
            visits[slot]++;                                                                        \
        for (header)                                                                               \
            visits[slot]--;                                                                        \
        for (int at = 0; at <= MAX_SIZE; at++)                                                     \
            EXPECT_EQ(visits[at], 0);                                                              \
    } while (0)

static void directions_and_steps(int n) {
    int step = 7, outside;
    SAME_VISITS(int i = 0; i <= n; ++i, i);
    SAME_VISITS(int i = 5; n > i; i = i + 1, i);
    SAME_VISITS(int i = 1; i < n; i += 3, i);
    SAME_VISITS(int i = 0; i <= n; i = step + i, i);
    SAME_VISITS(int i = n; i > 0; i--, i);
    SAME_VISITS(int i = n - 1; i >= 0; i -= step, i);
    SAME_VISITS(int i = n; 2 <= i; i += -2, i);
    SAME_VISITS(int i = -n; i < 0; i++, -i);
    SAME_VISITS(outside = n / 2; outside < n - 1; outside++, outside);
}

static void index_types(int n) {
    long long far = 1LL << 40;
    SAME_VISITS(size_t i = 0; i < (size_t)n; i++, i);
    SAME_VISITS(unsigned i = n; i > 0; --i, i);
    SAME_VISITS(unsigned i = 40; i < (unsigned)n; i += 2, i);
    SAME_VISITS(short i = 0; i < (short)n; i++, i);
    SAME_VISITS(long long i = far; i < far + n; i++, i - far);
    // Rounding the trip count up to a whole block must not overflow the index.
    SAME_VISITS(int i = INT_MAX - n; i < INT_MAX; i++, INT_MAX - i);
}

static void pointer_index(int n) {
    int cells[MAX_SIZE] = {0};
    #pragma acc parallel loop copy(cells)
    for (int *p = cells; p < cells + n; p++)
        *p += 1;
    for (int i = 0; i < MAX_SIZE; i++)
        EXPECT_EQ(cells[i], i < n);
}

#if BEYOND_GCC
static void not_equal(int n) {
    SAME_VISITS(int i = 0; i != n; i++, i);
    SAME_VISITS(int i = n; i != 0; i--, i);
}
#endif

int main(void) {
    FOR_EACH_SIZE(directions_and_steps);
    FOR_EACH_SIZE(index_types);
    FOR_EACH_SIZE(pointer_index);
#if BEYOND_GCC
    FOR_EACH_SIZE(not_equal);
#endif
    return 0;
}
