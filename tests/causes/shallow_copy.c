// Copying a struct does not copy what it points to.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    struct { double *data; } v = {a};
#ifdef FAULTY
    #pragma acc parallel loop copyin(v)
#else
    #pragma acc parallel loop copyin(v, v.data[0:N])
#endif
    for (int i = 0; i < N; i++)
        b[i] = v.data[i]; // not-present: a host pointer
    return 0;
}
