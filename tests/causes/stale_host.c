// After the swap, the update is for the wrong buffer.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };
double a[N], b[N];

int main(void) {
    for (int i = 0; i < N; i++)
        a[i] = i % 7;
    double *now = a, *next = b;
    FILE *out = tmpfile();
    #pragma acc data copyin(a, b)
    {
        #pragma acc parallel loop
        for (int i = 0; i < N; i++)
            next[i] = now[i] + 1;
        now = b, next = a;
#ifdef FAULTY
        #pragma acc update self(next[0:N])
#else
        #pragma acc update self(now[0:N])
#endif
        fwrite(now, sizeof *now, N, out); // stale-host: a newer value
    }
    return 0;
}
