// The lanes of a gang share its private array, with a barrier after each vector loop.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    double row[100];
    #pragma acc parallel loop gang private(row)
    for (int j = 0; j < 10; j++) {
        #pragma acc loop vector
        for (int i = 0; i < 100; i++)
            row[i] = a[100 * j + i];
#ifdef FAULTY
        #pragma acc loop vector
#else
        #pragma acc loop seq
#endif
        for (int i = 1; i < 100; i++)
            row[i] = row[i - 1] * 0.5; // race: carries a dependence
        b[j] = row[99];
    }
    return 0;
}
