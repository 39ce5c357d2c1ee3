// Reductions that span several loops, or whose result is used inside the region.

#include <math.h>

#include "expect.h"

static void across_all_levels(int gangs, int workers, int lanes) {
    long total = 7;
    #pragma acc parallel loop gang reduction(+:total) \
                num_gangs(gangs) num_workers(workers) vector_length(lanes)
    for (int k = 0; k < 5; k++) {
        total += 1000000;
        #pragma acc loop worker reduction(+:total)
        for (int j = 0; j < 7; j++) {
            total += 10000;
            #pragma acc loop vector reduction(+:total)
            for (int i = 0; i < 45; i++)
                total++;
        }
    }
    EXPECT_EQ(total, 7 + 5000000 + 350000 + 35 * 45);
}

static void other_operator_at_each_level(int gangs, int workers, int lanes) {
    double least = INFINITY;
    #pragma acc parallel loop gang reduction(min:least) \
                num_gangs(gangs) num_workers(workers) vector_length(lanes)
    for (int k = 0; k < 5; k++) {
        double most = -1;
        #pragma acc loop worker reduction(max:most)
        for (int j = 0; j < 7; j++) {
            double sum = 10 - k;
            #pragma acc loop vector reduction(+:sum)
            for (int i = 0; i < 9 * j; i++)
                sum += 0.5;
            most = fmax(most, sum);
        }
        least = fmin(least, most);
    }
    EXPECT_EQ(least, 6 + 27);
}

// Every lane of the second loop needs the first loop's result.
static void result_feeds_a_loop(int n) {
    int a[3][MAX_SIZE] = {{0}};
    #pragma acc parallel loop copy(a)
    for (int j = 0; j < 3; j++) {
        int sum = j;
        #pragma acc loop reduction(+:sum)
        for (int i = 0; i < n; i++)
            sum += i;
        #pragma acc loop
        for (int i = 0; i < n; i++)
            a[j][i] = sum - i;
    }
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < n; i++)
            EXPECT_EQ(a[j][i], j + n * (n - 1) / 2 - i);
}

static void on_each_construct(int n) {
    int total = 1;
    #pragma acc parallel reduction(+:total)
    {
        #pragma acc loop gang
        for (int i = 0; i < n; i++)
            total += 1;
    }
    #pragma acc parallel copy(total)
    {
        #pragma acc loop gang vector reduction(+:total)
        for (int i = 0; i < n; i++)
            total += 10;
    }
    #pragma acc kernels loop reduction(+:total)
    for (int i = 0; i < n; i++)
        total += 100;
    #pragma acc serial loop reduction(+:total)
    for (int i = 0; i < n; i++)
        total -= -1000;
    EXPECT_EQ(total, 1 + 1111 * n);
}

// The variable is present, so each launch adds to the device's copy.
static void accumulated_on_the_device(int n) {
    int total = 1;
    #pragma acc data copy(total)
    for (int pass = 0; pass < 3; pass++) {
        #pragma acc parallel loop reduction(+:total)
        for (int i = 0; i < n; i++)
            if (i % 2 == 0)
                total += 2;
    }
    EXPECT_EQ(total, 1 + 6 * ((n + 1) / 2));
}

int main(void) {
    int shapes[][3] = {{1, 1, 1}, {2, 4, 32}, {3, 5, 7}, {7, 3, 33}, {2, 2, 100}};
    for (int s = 0; s < COUNT(shapes); s++) {
        across_all_levels(shapes[s][0], shapes[s][1], shapes[s][2]);
        other_operator_at_each_level(shapes[s][0], shapes[s][1], shapes[s][2]);
    }
    FOR_EACH_SIZE(result_feeds_a_loop);
    FOR_EACH_SIZE(on_each_construct);
    FOR_EACH_SIZE(accumulated_on_the_device);
    return 0;
}
