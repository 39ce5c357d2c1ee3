// `create` gives a scalar a device copy, which the region then reads in place of the host's.
#include <stdio.h>

int main(void) {
    int step = 2, a[100];
#ifdef FAULTY
    #pragma acc data create(step)
#else
    #pragma acc data copyin(step)
#endif
    #pragma acc parallel loop copyout(a)
    for (int i = 0; i < 100; i++)
        a[i] = step & i; // uninitialized: nothing has written
    printf("%d\n", a[99]);
}
