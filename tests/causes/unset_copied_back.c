// The border is never written, so copying it back destroys the host's.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
#ifdef FAULTY
    #pragma acc parallel loop copyout(b)
#else
    #pragma acc parallel loop copyout(b[1:N - 2])
#endif
    for (int i = 1; i < N - 1; i++)
        b[i] = a[i];
    printf("%g\n", b[1]);
    printf("%d\n", b[0] == 0); // uninitialized: overwritten
    return 0;
}
