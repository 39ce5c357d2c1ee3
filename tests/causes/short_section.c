// The section has one element fewer than the loop reads.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    double *p = calloc(N, sizeof *p);
#ifdef FAULTY
    #pragma acc parallel loop copyin(p[0:N - 1])
#else
    #pragma acc parallel loop copyin(p[0:N])
#endif
    for (int i = 0; i < N; i++)
        b[i] = p[i]; // out-of-bounds: `p[999]`, outside the section
    free(p);
    return 0;
}
