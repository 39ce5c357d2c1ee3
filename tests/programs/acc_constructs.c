// parallel and serial, and how often the statements outside their loops run.

#include "expect.h"

static void combined(int n) {
    int visits[MAX_SIZE] = {0};
    #pragma acc parallel loop copy(visits)
    for (int i = 0; i < n; i++)
        visits[i] += 1;
    #pragma acc kernels loop copy(visits)
    for (int i = 0; i < n; i++)
        visits[i] += 10;
    #pragma acc serial loop copy(visits)
    for (int i = 0; i < n; i++)
        visits[i] += 100;
    for (int i = 0; i < MAX_SIZE; i++)
        EXPECT_EQ(visits[i], i < n ? 111 : 0);
}

// Gangs do not wait for each other between loops, so these two share no data.
static void two_loops(int n) {
    int a[MAX_SIZE] = {0}, b[MAX_SIZE] = {0};
    #pragma acc parallel copy(a, b)
    {
        int offset = 2 * n;
        #pragma acc loop
        for (int i = 0; i < n; i++)
            a[i] += offset + i;
        offset++;
        #pragma acc loop
        for (int i = 0; i < n; i++)
            b[i] += offset - i;
    }
    for (int i = 0; i < n; i++)
        EXPECT(a[i] == 2 * n + i && b[i] == 2 * n + 1 - i);
}

// With one gang, one thread runs what is outside the loops, and each loop ends in a wait.
static void one_gang(int n) {
    int a[MAX_SIZE] = {0}, b[MAX_SIZE] = {0}, runs = 0;
    #pragma acc parallel num_gangs(1) num_workers(2) vector_length(32) copy(a, b, runs)
    for (int pass = 0; pass < 3; pass++) {
        runs++;
        #pragma acc loop worker vector
        for (int i = 0; i < n; i++)
            a[i] = b[i] + runs;
        #pragma acc loop worker vector
        for (int i = 0; i < n; i++)
            b[i] = a[n - 1 - i];
    }
    EXPECT_EQ(runs, 3);
    for (int i = 0; i < n; i++)
        EXPECT_EQ(b[i], 6);
}

static void in_order(int n) {
    int a[MAX_SIZE] = {0};
    #pragma acc serial copy(a)
    {
        #pragma acc loop
        for (int i = 0; i < n; i++)
            a[i] = 1;
        for (int i = 1; i < n; i++)
            a[i] += a[i - 1];
    }
    #pragma acc parallel loop seq num_gangs(1) copy(a)
    for (int i = 1; i < n; i++)
        a[i] += a[i - 1];
    for (int i = 0; i < n; i++)
        EXPECT_EQ(a[i], (i + 1) * (i + 2) / 2);
}

int main(void) {
    FOR_EACH_SIZE(combined);
    FOR_EACH_SIZE(two_loops);
    FOR_EACH_SIZE(one_gang);
    FOR_EACH_SIZE(in_order);

    #pragma acc parallel
    {
    }
    return 0;
}
