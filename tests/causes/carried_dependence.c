// The distance is a multiple of the vector length, so one lane has both iterations.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
#ifdef FAULTY
    #pragma acc parallel loop vector vector_length(8)
#else
    #pragma acc parallel loop seq
#endif
    for (int i = 16; i < N; i++)
        a[i] = a[i - 16] + 1; // race: carries a dependence
    return 0;
}
