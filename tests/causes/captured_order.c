// Which iteration gets which slot is left open, and that is no fault.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    int count = 0;
#ifdef FAULTY
    #pragma acc parallel loop copy(count) // order-dependent: `b`
#else
    #pragma acc serial loop copy(count)
#endif
    for (int i = 0; i < N; i++) {
        int slot;
        #pragma acc atomic capture
        slot = count++;
        b[slot] = i;
    }
    return 0;
}
