// The host never looks at `b`, but carries it from one region to the next.
#include <stdio.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
#ifdef FAULTY
    #pragma acc parallel loop copyin(b)
#else
    #pragma acc parallel loop copyout(b)
#endif
    for (int i = 0; i < N; i++)
        b[i] = i + 1;
    #pragma acc parallel loop copyin(b) copyout(a)
    for (int i = 0; i < N; i++)
        a[i] = 2 * b[i]; // stale-host: did not copy back
    printf("%g\n", a[N - 1]);
    return 0;
}
