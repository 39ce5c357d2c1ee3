// Two queues may share an array, but not its elements.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    #pragma acc data copy(a)
    {
        #pragma acc parallel loop async(1)
        for (int i = 0; i < N; i += 2)
            a[i] += 1;
        #pragma acc parallel loop async(2)
        for (int i = 1; i < N; i += 2)
            a[i] += 1;
#ifdef FAULTY
        #pragma acc parallel loop async(2) // missing-wait: queue 1
#else
        #pragma acc parallel loop async(2) wait(1)
#endif
        for (int i = 0; i < N; i++)
            a[i] *= 2;
        #pragma acc wait
    }
    return 0;
}
