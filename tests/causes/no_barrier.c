// Only the end of a region makes the gangs wait for each other.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
#ifdef FAULTY
    #pragma acc parallel
#else
    #pragma acc kernels
#endif
    {
        #pragma acc loop
        for (int i = 0; i < N; i++)
            b[i] = a[i] + 1; // race: no barrier
        #pragma acc loop
        for (int i = 0; i < N; i++)
            a[i] = a[i] + b[N - 1 - i];
    }
    return 0;
}
