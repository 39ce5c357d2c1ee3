// The copy back is queued, and the host reads on.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    #pragma acc parallel loop copyin(a) copyout(b) async(1)
    for (int i = 0; i < N; i++)
        b[i] = a[i];
#ifndef FAULTY
    #pragma acc wait(1)
#endif
    printf("%g\n", b[3]); // missing-wait: queue 1
    #pragma acc wait
    return 0;
}
