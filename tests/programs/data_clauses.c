// What each data clause and update moves, and what it leaves alone.

#include "expect.h"

enum { N = 31 };

static void fill(int *a, int value) {
    for (int i = 0; i < N; i++)
        a[i] = value;
}

static void directions(void) {
    int in[N], out[N], both[N], scratch[N];
    fill(in, 1);
    fill(both, 2);
    fill(scratch, 3);
    #pragma acc data copyin(in) copyout(out) copy(both) create(scratch)
    {
        #pragma acc parallel loop
        for (int i = 0; i < N; i++)
            scratch[i] = ++in[i] + both[i];
        #pragma acc parallel loop present(scratch, out, both)
        for (int i = 0; i < N; i++)
            out[i] = both[i] = scratch[N - 1 - i];
#ifdef _OPENACC
        EXPECT_EQ(both[0], 2);
#endif
    }
    EXPECT(out[0] == 4 && both[N - 1] == 4);
#ifdef _OPENACC
    EXPECT(in[0] == 1 && scratch[0] == 3);
#endif
}

static void updates(int no) {
    int a[N];
    #pragma acc data create(a)
    {
        fill(a, 1);
        #pragma acc update device(a)
        a[3] = a[4] = 50;
        #pragma acc update device(a[3:2]) if(!no)
        #pragma acc parallel loop
        for (int i = 0; i < N; i++)
            a[i] += 1;
        #pragma acc update self(a[4:2])
        #pragma acc update self(a) if(no)
        EXPECT(a[4] == 51 && a[5] == 2);
#ifdef _OPENACC
        EXPECT(a[3] == 50 && a[6] == 1);
#endif
        #pragma acc update host(a)
    }
    EXPECT(a[0] == 2 && a[3] == 51);
}

static void older_spellings(void) {
    int in[N], out[N], both[N], scratch[N];
    fill(in, 1);
    fill(both, 2);
    #pragma acc parallel loop pcopyin(in) present_or_copyout(out) pcopy(both) pcreate(scratch)
    for (int i = 0; i < N; i++) {
        scratch[i] = in[i];
        out[i] = both[i] += scratch[i];
    }
    EXPECT(out[0] == 3 && both[N - 1] == 3);
}

int main(void) {
    directions();
    updates(0);
    older_spellings();
    return 0;
}
