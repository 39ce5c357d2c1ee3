/* Launches that each write a few elements of a large array. Each macro plants a fault. */
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 6, WIDTH = 64 };

int main(void) {
    long n = 1 << 20;
    double *a = calloc(n, sizeof *a), sum = 0;
#pragma acc data copyin(a[0:n])
    {
        for (int step = 0; step < STEPS; step++) {
            /* The first part lies across two blocks. */
            long near = 512 * (100 * step + 1) - WIDTH / 2, far = n - WIDTH * (step + 1);
            int shift = 0;
#ifdef RACE
            shift = step == STEPS - 1;
#endif
#pragma acc parallel loop
            for (int i = 0; i < WIDTH; i++) {
                a[near + i] += i + step;
                a[far + i] = a[far + i + (i == 9) * shift] + a[n / 2 + 1]; /* RACE */
            }
            a[n / 2 + 1] = step + 1;
#ifndef STALE_DEVICE
#pragma acc update device(a[n / 2 + 1:1])
#endif
        }
#ifdef STALE_HOST
#pragma acc update self(a[0:n - WIDTH - 1])
#else
#pragma acc update self(a[0:n])
#endif
    }
    for (long i = 0; i < n; i++) sum += a[i]; /* STALE_HOST */
    printf("%g\n", sum);
    free(a);
}
