// Host code that only the C compiler need understand must not disturb the regions in it.

#include <setjmp.h>
#include <stdatomic.h>

#include "expect.h"

typedef int Lanes __attribute__((vector_size(16)));

struct __attribute__((packed)) record {
    char tag;
    int values[];
};

_Static_assert(sizeof(struct record) == 1, "packed");

static _Thread_local int per_thread = 2;
static _Atomic int cleanups;
static int started __asm__("renamed_started");
static jmp_buf escape;

__attribute__((constructor)) static void start(void) {
    started = 1;
}

static void count_cleanup(int *unused __attribute__((unused))) {
    atomic_fetch_add(&cleanups, 1);
}

#define KIND(x) _Generic((x), int: 1, double: 2, char *: 3, default: 0)

static int among_extensions(int n) {
    __label__ finish;
    static void *const targets[] = {&&work, &&finish};
    int guard __attribute__((cleanup(count_cleanup))) = 0;
    int table[8] __attribute__((aligned(32))) = {[0 ... 7] = 3};
    __extension__ unsigned __int128 huge = (unsigned __int128)1 << 100;
    Lanes lanes = {1, 2, 3, 4};
    __auto_type doubled = lanes + lanes;
    __typeof__(n) scale = ({
        int bits = huge >> 99;
        bits ?: 1;
    });
    int sum = 0;

    __asm__ volatile("" : "+r"(n) : : "memory");
    switch (n) {
    case 1 ... 8:
        goto *targets[0];
    default:
        goto *targets[1];
    }
work:
    #pragma acc parallel loop copyin(table) reduction(+:sum)
    for (int i = 0; i < n; i++)
        sum += scale * table[i];
finish:
    return __builtin_expect(sum, 0) + doubled[3] + guard;
}

static void region_then_jump(void) {
    int code = 0;
    #pragma acc serial copyout(code)
    code = 7;
    longjmp(escape, code);
}

int main(void) {
    EXPECT_EQ(among_extensions(5), 38);
    EXPECT_EQ(among_extensions(9), 8);
    EXPECT(started && cleanups == 2 && per_thread == 2);
    EXPECT(KIND(1) == 1 && KIND(1.0) == 2 && KIND(1.0f) == 0);

    const char *text = "#pragma acc parallel loop { \" /*";
    EXPECT(text[0] == '#');

    switch (setjmp(escape)) {
    case 0:
        region_then_jump();
        return 1;
    case 7:
        return 0;
    default:
        return 1;
    }
}
