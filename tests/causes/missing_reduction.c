// A shared total needs a reduction.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    double sum = 0;
#ifdef FAULTY
    #pragma acc parallel loop copy(sum)
#else
    #pragma acc parallel loop reduction(+:sum)
#endif
    for (int i = 0; i < N; i++)
        sum += a[i]; // race: `reduction` is missing
    printf("%g\n", sum);
    return 0;
}
