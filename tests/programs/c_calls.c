// Calls from regions to functions of the same file.

#include "expect.h"

typedef struct {
    double low, high;
    int samples[2];
} Range;

static const double weights[] = {0.25, 0.5, 0.25};
static const struct {
    char symbol[3];
    int protons;
} elements[] = {{"H", 1}, {"He", 2}, [3] = {.protons = 4}};

// Constants can never go stale, so only GCC insists on hearing about them.
#if !BEYOND_GCC
#pragma acc declare copyin(weights, elements)
#endif

#pragma acc routine seq
static Range widened(Range range, double by) {
    range.low -= by;
    range.high += by;
    range.samples[1]++;
    return range;
}

#pragma acc routine seq
static void sort_pair(int *a, int *b) {
    if (*a <= *b)
        return;
    int held = *a;
    *a = *b;
    *b = held;
}

#pragma acc routine seq
static inline double blurred(const double values[static 3]) {
    return weights[0] * values[0] + weights[1] * values[1] + weights[2] * values[2];
}

#pragma acc routine seq
static int protons(int index) {
    return elements[index].protons;
}

#pragma acc routine seq
static unsigned char halved(int value) {
    return value / 2;
}

#pragma acc routine seq
static int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static int is_odd(int n);
#pragma acc routine(is_odd) seq

#pragma acc routine seq
static int is_even(int n) {
    return n == 0 || is_odd(n - 1);
}

// A function defined in the same file needs no `routine` directive.
static int cube(int x) {
    return x * x * x;
}

static void arguments_and_results(Range range, double large) {
    int failed = 0;
    #pragma acc serial copyin(range) copy(failed)
    {
        Range wider = widened(widened(range, 1), 0.5);
        CHECK(wider.low == -0.5 && wider.high == 3.5 && wider.samples[1] == 6);
        CHECK(range.low == 1 && range.samples[1] == 4 && widened(range, 2).high == 4);

        int a = 9, b = 4;
        sort_pair(&a, &b);
        sort_pair(&a, &b);
        CHECK(a == 4 && b == 9);
        CHECK(halved(large) == 44);
        CHECK(blurred((double[]){4, 8, 16}) == 9);
    }
    EXPECT_CHECKS();
}

static void in_parallel(void) {
    int out[33][4];
    #pragma acc parallel loop copyout(out)
    for (int i = 0; i < 33; i++) {
        out[i][0] = fibonacci(i % 7);
        out[i][1] = is_even(i % 5);
        out[i][2] = protons(i % 4);
        out[i][3] = cube(i);
    }
    for (int i = 0; i < 33; i++) {
        EXPECT_EQ(out[i][0], ((int[]){0, 1, 1, 2, 3, 5, 8})[i % 7]);
        EXPECT_EQ(out[i][1], i % 5 % 2 == 0);
        EXPECT_EQ(out[i][2], ((int[]){1, 2, 0, 4})[i % 4]);
        EXPECT_EQ(out[i][3], i * i * i);
    }
}

int main(void) {
    arguments_and_results((Range){1, 2, {3, 4}}, 601.9);
    in_parallel();
    return 0;
}

static int is_odd(int n) {
    return n != 0 && is_even(n - 1);
}
