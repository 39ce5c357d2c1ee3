// What remote.py times. It prints seconds by its own clock.
//
//     remote sweeps ROWS COUNT     Jacobi sweeps that need no answer, and then one value
//     remote sums ROWS COUNT       the same, with each sweep's residual brought back
//     remote copies ROWS           an update of the grid in each direction

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WIDTH = 8192 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void sweep(long rows, const double *a, double *b) {
    #pragma acc parallel loop collapse(2) present(a[0:rows * WIDTH], b[0:rows * WIDTH])
    for (long j = 1; j < rows - 1; j++)
        for (long i = 1; i < WIDTH - 1; i++)
            b[j * WIDTH + i] = 0.25 * (a[j * WIDTH + i - 1] + a[j * WIDTH + i + 1] + a[(j - 1) * WIDTH + i] + a[(j + 1) * WIDTH + i]);
}

static double residual(const double *a, const double *b) {
    double sum = 0;
    #pragma acc parallel loop reduction(+:sum) present(a[0:2 * WIDTH], b[0:2 * WIDTH])
    for (long i = WIDTH; i < 2 * WIDTH; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    long rows = atol(argv[2]), n = rows * WIDTH, count = argc > 3 ? atol(argv[3]) : 0;
    double *a = malloc(n * sizeof *a), *b = malloc(n * sizeof *b);
    #pragma acc enter data create(a[0:n], b[0:n])
    #pragma acc parallel loop present(a[0:n], b[0:n])
    for (long i = 0; i < n; i++) a[i] = b[i] = 1.0 / (1 + i);

    // The first round is not timed.
    double times[2] = {0};
    for (int round = 0; round < 2; round++) {
        double start = now();
        if (!strcmp(argv[1], "copies")) {
            #pragma acc update self(a[0:n])
            times[1] = now() - start, start = now();
            #pragma acc update device(a[0:n])
        }
        for (long step = 0; step < (round ? count : count > 0); step++) {
            sweep(rows, step % 2 ? b : a, step % 2 ? a : b);
            if (!strcmp(argv[1], "sums") && residual(a, b) < 0) return 1;
        }
        #pragma acc update self(a[WIDTH + 1:1])
        times[0] = now() - start;
    }
    #pragma acc exit data delete(a[0:n], b[0:n])
    printf("%f %f\n", times[0], times[1]);
}
