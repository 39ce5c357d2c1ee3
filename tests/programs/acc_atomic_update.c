// Atomic reads, writes and updates, with results that no order can change.

#include "expect.h"

// Runs `statement` on x from n iterations at once, then again on the host to compare.
#define SAME_AS_SERIAL(type, initial, n, statement)                                                \
    do {                                                                                           \
        type x = initial;                                                                          \
        PRAGMA(acc parallel loop copy(x))                                                          \
        for (int i = 0; i < n; i++) {                                                              \
            PRAGMA(acc atomic update)                                                              \
            statement;                                                                             \
        }                                                                                          \
        type parallel = x;                                                                         \
        x = initial;                                                                               \
        for (int i = 0; i < n; i++)                                                                \
            statement;                                                                             \
        EXPECT_EQ(parallel, x);                                                                    \
    } while (0)

static void operators(void) {
    SAME_AS_SERIAL(int, 0, 1000, x++);
    SAME_AS_SERIAL(unsigned, 5, 1000, x--);
    SAME_AS_SERIAL(float, 0.5f, 1000, ++x);
    SAME_AS_SERIAL(long, 0, 1000, --x);
    SAME_AS_SERIAL(double, 1, 1000, x += 0.25 * i);
    SAME_AS_SERIAL(long long, 0, 1000, x -= (long long)i << 30);
    SAME_AS_SERIAL(unsigned, 1, 1000, x *= 2 * i + 1);
    SAME_AS_SERIAL(double, 3, 31, x /= 2);
    SAME_AS_SERIAL(int, -1, 31, x &= ~(1 << i));
    SAME_AS_SERIAL(unsigned long long, 0, 33, x |= 1ull << i);
    SAME_AS_SERIAL(int, 0, 1000, x ^= i * i);
    SAME_AS_SERIAL(unsigned long long, 1, 33, x <<= 1);
    SAME_AS_SERIAL(long long, -(1LL << 40), 33, x >>= 1);
    SAME_AS_SERIAL(float, 1, 31, x = x * 2);
    SAME_AS_SERIAL(int, 0, 1000, x = x - (i + 1));
    SAME_AS_SERIAL(int, 0, 1000, x = i * 2 + x);
    // With x on the right, these are not the same as their compound assignments.
    SAME_AS_SERIAL(int, 3, 31, x = 10 - x);
    SAME_AS_SERIAL(double, 2, 31, x = 8 / x);
    SAME_AS_SERIAL(int, 0, 3, x = 1 << x);
    SAME_AS_SERIAL(int, 1, 3, x = 6 >> x);
    // The product is a double, and only then converted.
    SAME_AS_SERIAL(int, 2, 31, x *= 1.5);
}

// Neighbours that are narrower than the device's atomics must be left alone.
static void elements_and_members(void) {
    unsigned char bytes[5] = {0};
    struct { short count[3]; double weight; } bins = {{0}, 0}, *pointer = &bins;
    #pragma acc parallel loop copy(bytes, pointer[0:1])
    for (int i = 0; i < 999; i++) {
        #pragma acc atomic
        bytes[1 + i % 3]++;
        #pragma acc atomic
        pointer->count[i % 3] -= 2;
        #pragma acc atomic
        (*pointer).weight += 0.5;
    }
    for (int k = 0; k < 5; k++)
        EXPECT_EQ(bytes[k], k % 4 ? 333 % 256 : 0);
    EXPECT(bins.count[0] == -666 && bins.count[2] == -666 && bins.weight == 499.5);
}

static void reads_and_writes(void) {
    double shared = 0.1;
    int torn = 0;
    #pragma acc parallel loop copy(shared) reduction(+:torn)
    for (int i = 0; i < 1000; i++) {
        double seen;
        #pragma acc atomic read
        seen = shared;
        torn += seen != 0.1 && seen != -7.3;
        #pragma acc atomic write
        shared = -7.3;
    }
    EXPECT(torn == 0 && shared == -7.3);
}

static void on_a_gang_local(void) {
    int counts[5];
    #pragma acc parallel loop gang copyout(counts)
    for (int j = 0; j < 5; j++) {
        int count = j;
        #pragma acc loop worker vector
        for (int i = 0; i < 100; i++) {
            #pragma acc atomic
            count++;
        }
        counts[j] = count;
    }
    for (int j = 0; j < 5; j++)
        EXPECT_EQ(counts[j], 100 + j);
}

#if BEYOND_GCC
static void complex_sums(void) {
    double _Complex total = 1, bins[2] = {0, 0}, turn = __builtin_complex(1.0, 2.0);
    #pragma acc parallel loop copy(total, bins)
    for (int i = 0; i < 100; i++) {
        #pragma acc atomic
        total += i * turn;
        #pragma acc atomic update
        bins[i % 2] = bins[i % 2] - turn;
    }
    EXPECT(total == 1 + 4950 * turn && bins[1] == -50 * turn);
}
#endif

int main(void) {
#if BEYOND_GCC
    complex_sums();
#endif
    operators();
    elements_and_members();
    reads_and_writes();
    on_a_gang_local();
    return 0;
}
