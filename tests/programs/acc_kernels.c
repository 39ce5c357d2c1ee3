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

// However many gangs are asked for, what is not shared among them runs once.
static void gangs_with_nothing_to_share(void) {
    int a[64] = {0};
    #pragma acc kernels num_gangs(4) copy(a)
    for (int i = 1; i < 64; i++)
        a[i] += a[i - 1] + 1;
    #pragma acc kernels copy(a)
    for (int round = 0; round < 3; round++) {
        #pragma acc loop independent gang(4) vector(32)
        for (int i = 0; i < 64; i++)
            a[i]++;
    }
    EXPECT_EQ(a[63], 66);
}

static void offsets_that_were_equal_once(void) {
    int a[501] = {0}, b[501] = {0}, end = 0, ends[1] = {0};
    #pragma acc kernels copy(a, b, ends)
    {
        int start = end, first = ends[0];
        end++, ends[0]++;
        for (int i = 0; i < 500; i++)
            a[end + i] = a[start + i] + 1;
        for (int i = 0; i < 500; i++)
            b[ends[0] + i] = b[first + i] + 1;
    }
    EXPECT(a[500] == 500 && b[500] == 500);
}

static void rows_that_overlap_backwards(int stride) {
    int a[1002] = {0};
    #pragma acc kernels copy(a)
    for (int i = 0; i < 500; i++) {
        #pragma acc loop seq
        for (int j = 0; j < 2; j++)
            a[2 + 2 * i + j * stride] = 3 * a[2 + 2 * i + j * stride] + j + 1;
    }
    for (int i = 1; i < 500; i++)
        EXPECT_EQ(a[2 * i], 5);
}

static void casts_that_spoil_a_reduction(void) {
    int checksum = 0, last = 0;
    #pragma acc kernels
    {
        for (int i = 0; i < 1000; i++)
            checksum = (unsigned char)(checksum + i);
        for (int i = 0; i < 1000; i++)
            if ((signed char)i > last) last = i;
    }
    EXPECT(checksum == 499500 % 256 && last == 127);
}

static void a_counter_that_wraps_round(unsigned n) {
    int a[8] = {0};
    #pragma acc kernels copy(a)
    for (unsigned i = n - 1; i < n; i--)
        a[i] = 1;
    #pragma acc parallel loop copy(a)
    for (int i = 7; i >= 0; i += n - 9)
        a[i]++;
    EXPECT(a[0] == 2 && a[7] == 2);
}

// The host seems to assign each variable before it reads it.
static void last_values_that_the_host_wants(int never) {
    int a[500], branched = 0, hidden = 0, jumped = 0, done = 0;
again:
    if (done) {
        EXPECT_EQ(jumped, 499);
        return;
    }
    #pragma acc kernels
    {
        for (int i = 0; i < 500; i++) a[i] = branched = i;
        for (int i = 0; i < 500; i++) a[i] = hidden = i;
        for (int i = 0; i < 500; i++) a[i] = jumped = i;
    }
    if (never) branched = 0;
    for (int hidden = 0; hidden < 1; hidden++) done = a[1];
    EXPECT(branched == 499 && hidden == 499);
    goto again;
}

int main(void) {
    FOR_EACH_SIZE(nests_in_sequence);
    FOR_EACH_SIZE(dependences);
    one_parallel_dimension();
    control_flow_around_nests();
    aliases_and_auto();
    sizes_on_loops();
    gangs_with_nothing_to_share();
    offsets_that_were_equal_once();
    rows_that_overlap_backwards(-2);
    casts_that_spoil_a_reduction();
    a_counter_that_wraps_round(8);
    last_values_that_the_host_wants(0);
    return 0;
}
