// A kernels region, and a loop marked auto, give the serial result whatever is made parallel.

#include "expect.h"

static void nests_in_sequence(int n) {
    int a[MAX_SIZE] = {0}, b[MAX_SIZE] = {0}, sum = 0, shift = 0;
    #pragma acc kernels copy(a, b)
    {
        int scale = 2;
        for (int i = 0; i < n; i++)
            a[i] = scale * i;
        // A reduction with no clause.
        for (int i = 0; i < n; i++)
            sum += a[i];
        shift = sum + 1;
        scale++;
        #pragma acc loop independent
        for (int i = 0; i < n; i++)
            b[i] = scale * a[n - 1 - i] + shift;
    }
    EXPECT(sum == n * (n - 1) && shift == sum + 1);
    for (int i = 0; i < n; i++)
        EXPECT_EQ(b[i], 6 * (n - 1 - i) + shift);
}

static void dependences(int n) {
    int flow[MAX_SIZE] = {0}, anti[MAX_SIZE + 1], bins[3] = {0}, carried = 0, last = -1;
    for (int i = 0; i <= MAX_SIZE; i++)
        anti[i] = i;
    #pragma acc kernels copy(flow, anti, bins)
    {
        for (int i = 1; i < n; i++)
            flow[i] = flow[i - 1] + 2;
        #pragma acc loop
        for (int i = 0; i < n; i++)
            anti[i] = anti[i + 1];
        for (int i = 0; i < n; i++)
            bins[anti[i] % 3]++;
        for (int i = 0; i < n; i++) {
            flow[i] += carried;
            carried = i;
        }
        for (int i = 0; i < n; i++)
            last = anti[i];
    }
    for (int i = 0; i < n; i++)
        EXPECT(anti[i] == i + 1 && flow[i] == (i ? 3 * i - 1 : 0));
    EXPECT(bins[0] == n / 3 && bins[0] + bins[1] + bins[2] == n);
    EXPECT_EQ(last, n ? n : -1);
}

// Only the inner loop is independent in the first nest, and only the outer in the second.
static void one_parallel_dimension(void) {
    int a[7][33] = {{0}};
    #pragma acc kernels copy(a)
    {
        for (int j = 1; j < 7; j++)
            for (int i = 0; i < 33; i++)
                a[j][i] = a[j - 1][32 - i] + 1;
        for (int j = 0; j < 7; j++)
            for (int i = 1; i < 33; i++)
                a[j][i] += a[j][i - 1];
    }
    for (int j = 0; j < 7; j++)
        for (int i = 0; i < 33; i++)
            EXPECT_EQ(a[j][i], j * (i + 1));
}

static void control_flow_around_nests(void) {
    int a[33] = {0}, passes = 0, found = -1;
    #pragma acc kernels copy(a)
    {
        while (a[32] < 100) {
            for (int i = 0; i < 33; i++)
                a[i] += i;
            passes++;
        }
        if (passes == 4)
            for (int i = 0; i < 33; i++)
                if (a[i] > 50) {
                    found = i;
                    break;
                }
    }
    EXPECT(passes == 4 && found == 13);
}

// Without restrict, nothing says that the two pointers are apart.
static void add_one(int n, int *to, const int *from) {
    #pragma acc kernels present(to[0:n], from[0:n])
    for (int i = 0; i < n; i++)
        to[i] = from[i] + 1;
}

static void aliases_and_auto(void) {
    int a[100] = {0};
    #pragma acc data copy(a)
    {
        add_one(99, a + 1, a);
        #pragma acc parallel loop auto num_gangs(1)
        for (int i = 1; i < 100; i++)
            a[i] += a[i - 1];
    }
    for (int i = 0; i < 100; i++)
        EXPECT_EQ(a[i], i * (i + 1) / 2);
}

static void sizes_on_loops(void) {
    int a[7][33];
    #pragma acc kernels loop independent gang(3) copyout(a)
    for (int j = 0; j < 7; j++) {
        #pragma acc loop independent vector(64)
        for (int i = 0; i < 33; i++)
            a[j][i] = j - i;
    }
    for (int j = 0; j < 7; j++)
        for (int i = 0; i < 33; i++)
            EXPECT_EQ(a[j][i], j - i);
}

int main(void) {
    FOR_EACH_SIZE(nests_in_sequence);
    FOR_EACH_SIZE(dependences);
    one_parallel_dimension();
    control_flow_around_nests();
    aliases_and_auto();
    sizes_on_loops();
    return 0;
}
