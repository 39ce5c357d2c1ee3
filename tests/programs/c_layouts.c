// Aligned structs, flexible members, and arrays whose length a routine is given.

#include "expect.h"

struct __attribute__((aligned(32))) padded { char tag; float value; };
typedef struct {
    char tag;
    double lanes[3] __attribute__((aligned(64)));
    _Alignas(16) short first, second;
    struct padded inner;
} spread;
struct tagged {
    char tag;
    union {
        struct { float x, y; } __attribute__((aligned(2 * sizeof(float))));
        float parts[2];
    };
};
struct packet { char kind; double payload[]; };

#pragma acc routine seq
static int reversed(int n, int at) {
    int values[n];
    for (int i = 0; i < n; i++) values[n - 1 - i] = i;
    return values[at] + (int)(sizeof values / sizeof *values);
}

int main(void) {
    static spread all[3];
    struct packet *packets = malloc(64), *copy = calloc(64, 1);
    int failed = 0, size = sizeof(spread), results[40], n = 9;
    packets->kind = 'k', packets->payload[0] = 1.5, packets->payload[1] = 2.5;
    #pragma acc serial copy(failed, all, packets[0:8], copy[0:8])
    {
        CHECK(sizeof(spread) == size && _Alignof(spread) == 64 && sizeof(struct padded) == 32);
        CHECK(sizeof(struct tagged) == 16 && _Alignof(struct tagged) == 8);
        CHECK(sizeof __func__ == 5 && __func__[1] == 'a');
        all[2].lanes[1] = 3, all[2].second = 4, all[2].inner.value = 5;
        all[1] = all[2];
        *copy = *packets;
        copy->payload[1] = packets->payload[1];
    }
    EXPECT_CHECKS();
    EXPECT(all[1].lanes[1] == 3 && all[1].second == 4 && all[1].inner.value == 5);
    EXPECT(copy->kind == 'k' && copy->payload[0] == 0 && copy->payload[1] == 2.5);

    #pragma acc parallel loop copyout(results)
    for (int i = 0; i < 40; i++) results[i] = reversed(n, i % n);
    for (int i = 0; i < 40; i++) EXPECT_EQ(results[i], 2 * n - 1 - i % n);
    free(packets), free(copy);
}
