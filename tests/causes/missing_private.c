// The result may well be right, since every iteration stores much the same.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    double pair[2];
#ifdef FAULTY
    #pragma acc parallel loop
#else
    #pragma acc parallel loop private(pair)
#endif
    for (int i = 0; i < N; i++) {
        pair[0] = a[i] > 100; // race: `private` is missing
        b[i] = pair[0];
    }
    return 0;
}
