// The host writes through an alias, and the update covers only some of that.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    double *alias = a + 500;
    #pragma acc data copyin(a)
    {
        memset(alias, 0, 100 * sizeof *a);
#ifdef FAULTY
        #pragma acc update device(a[500:50])
#else
        #pragma acc update device(a[500:100])
#endif
        #pragma acc parallel loop
        for (int i = 0; i < N; i++)
            b[i] = a[i]; // stale-device: the host has changed
    }
    return 0;
}
