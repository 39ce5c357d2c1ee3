// Iterations pick their bins from the data.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    #pragma acc parallel loop
    for (int i = 0; i < N; i++) {
#ifndef FAULTY
        #pragma acc atomic update
#endif
        b[(int)a[i]] += 1; // race: `atomic` is missing
    }
    return 0;
}
