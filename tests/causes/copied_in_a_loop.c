// Nothing changes `a` between the steps.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
#ifndef FAULTY
    #pragma acc data copyin(a)
#endif
    for (int step = 0; step < 5; step++) {
        double sum = 0;
        #pragma acc parallel loop copyin(a) reduction(+:sum) // redundant-transfer: again and again
        for (int i = 0; i < N; i++)
            sum += a[i] * step;
        printf("%g\n", sum);
    }
    return 0;
}
