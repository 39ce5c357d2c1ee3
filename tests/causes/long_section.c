// The section is longer than the heap block.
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
    #pragma acc parallel loop copy(p[1:N]) // out-of-bounds: past a heap block
#else
    #pragma acc parallel loop copy(p[1:N - 1])
#endif
    for (int i = 1; i < N; i++)
        p[i] = i;
    free(p);
    return 0;
}
