// `copyout` copies nothing in.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
#ifdef FAULTY
    #pragma acc parallel loop copyout(a)
#else
    #pragma acc parallel loop copy(a)
#endif
    for (int i = 0; i < N; i++)
        a[i] += 1; // uninitialized: nothing has written
    return 0;
}
