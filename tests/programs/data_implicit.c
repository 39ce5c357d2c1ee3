// Variables that no clause names.

#include "expect.h"

static int global[31];

static void aggregates_are_copied(void) {
    int local[31] = {0};
    struct { int scale, cells[31]; } record = {2, {0}};
    #pragma acc parallel loop
    for (int i = 0; i < 31; i++)
        global[i] = local[i] = record.cells[i] = record.scale * i;
    EXPECT(global[30] == 60 && local[30] == 60 && record.cells[30] == 60);
}

static void scalars(void) {
    int x = 1, seen[1];
    #pragma acc kernels
    x += 1;
    EXPECT_EQ(x, 2);

    #pragma acc parallel num_gangs(1)
    seen[0] = ++x;
    EXPECT_EQ(seen[0], 3);
#ifdef _OPENACC
    EXPECT_EQ(x, 2);
#endif

    // An enclosing data clause overrides the rule that scalars are firstprivate.
    x = 10;
    #pragma acc data copy(x)
    {
        #pragma acc serial
        x++;
    }
    EXPECT_EQ(x, 11);
}

static void add(int n, const int *from, int *to) {
    #pragma acc parallel loop
    for (int i = 0; i < n; i++)
        to[i] += from[i];
}

// A pointer finds whichever mapping it points into at each launch.
static void pointers(void) {
    int a[31], b[31];
    for (int i = 0; i < 31; i++)
        a[i] = b[i] = i;
    #pragma acc data copy(a, b)
    {
        add(31, a, b);
        add(31, b, a);
#ifdef _OPENACC
        EXPECT_EQ(a[30], 30);
#endif
    }
    EXPECT(a[30] == 90 && b[30] == 60);
}

static void defaults(int n) {
    int a[31] = {0};
    #pragma acc enter data copyin(a)
    #pragma acc parallel loop default(present)
    for (int i = 0; i < n; i++)
        a[i] += 1;
    #pragma acc parallel loop default(none) present(a) firstprivate(n)
    for (int i = 0; i < n; i++)
        a[i] += 10;
    #pragma acc parallel loop
    for (int i = 0; i < n; i++)
        a[i] += 100;
#ifdef _OPENACC
    EXPECT_EQ(a[0], 0);
#endif
    #pragma acc exit data copyout(a)
    EXPECT_EQ(a[30], 111);
}

int main(void) {
    aggregates_are_copied();
    scalars();
    pointers();
    defaults(31);
    return 0;
}
