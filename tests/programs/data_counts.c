// Reference counts: data moves only when a mapping begins or ends.

#include "expect.h"

#ifdef _OPENACC
#include <openacc.h>
#define EXPECT_PRESENT(array, expected) EXPECT_EQ(!!acc_is_present(array, sizeof array), expected)
#define EXPECT_HOST_HOLDS(array, expected) EXPECT_EQ(array[0], expected)
#else
#define EXPECT_PRESENT(array, expected)
#define EXPECT_HOST_HOLDS(array, expected)
#endif

enum { N = 31 };

static void increment(int *a) {
    #pragma acc parallel loop copy(a[0:N])
    for (int i = 0; i < N; i++)
        a[i]++;
}

static void structured(void) {
    int a[N] = {0};
    #pragma acc data copy(a)
    {
        increment(a);
        #pragma acc data copyout(a)
        increment(a);
        EXPECT_PRESENT(a, 1);
        EXPECT_HOST_HOLDS(a, 0);
    }
    EXPECT_PRESENT(a, 0);
    EXPECT_EQ(a[0], 2);
}

static void dynamic(void) {
    int a[N] = {0};
    #pragma acc enter data copyin(a)
    increment(a);
    #pragma acc enter data copyin(a)
    increment(a);
    #pragma acc exit data copyout(a)
    EXPECT_PRESENT(a, 1);
    EXPECT_HOST_HOLDS(a, 0);
    #pragma acc exit data copyout(a)
    EXPECT_PRESENT(a, 0);
    EXPECT_EQ(a[0], 2);
}

static void finalize_and_delete(void) {
    int a[N] = {0};
    #pragma acc enter data copyin(a)
    #pragma acc enter data create(a)
    increment(a);
    #pragma acc exit data copyout(a) finalize
    EXPECT_PRESENT(a, 0);
    EXPECT_EQ(a[0], 1);

    #pragma acc enter data copyin(a)
    increment(a);
    #pragma acc exit data delete(a)
    EXPECT_PRESENT(a, 0);
    EXPECT_HOST_HOLDS(a, 1);
}

// The two counts are separate, and the mapping lasts until both are zero.
static void both_kinds(void) {
    int a[N] = {0};
    #pragma acc data copy(a)
    {
        #pragma acc enter data copyin(a)
        increment(a);
    }
    EXPECT_PRESENT(a, 1);
    EXPECT_HOST_HOLDS(a, 0);
    #pragma acc data copy(a)
    {
        #pragma acc exit data delete(a) finalize
        EXPECT_PRESENT(a, 1);
        increment(a);
    }
    EXPECT_PRESENT(a, 0);
    EXPECT_EQ(a[0], 2);
}

int main(void) {
    structured();
    dynamic();
    finalize_and_delete();
    both_kinds();
    return 0;
}
