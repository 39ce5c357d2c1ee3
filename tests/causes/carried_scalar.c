// A position that is counted up, and not worked out from the loop's counter.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    int next = 0;
    #pragma acc parallel loop
    for (int i = 0; i < N; i++) {
#ifndef FAULTY
        next = i;
#endif
        b[i] = next;
        next = next * 2 % 9 + 1; // race: carries a value
    }
    return 0;
}
