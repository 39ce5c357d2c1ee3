// Jacobi sweeps between two grids in one data region, one launch a step: the default
// subject of check_cost.py. It maps 2 * N * N doubles.
//
// Usage: stencil [N [STEPS]]

#include "bench.h"

static void sweep(int n, const double *restrict from, double *restrict to) {
    #pragma acc parallel loop present(from[0:n*n], to[0:n*n])
    for (int j = 1; j < n - 1; j++) {
        #pragma acc loop
        for (int i = 1; i < n - 1; i++) {
            int at = j * n + i;
            to[at] = 0.25 * (from[at - 1] + from[at + 1] + from[at - n] + from[at + n]);
        }
    }
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 4096;
    int steps = argc > 2 ? atoi(argv[2]) : 200;
    if (n < 3 || n > 46340 || steps < 0) {
        fprintf(stderr, "usage: %s [N from 3 to 46340 [STEPS]]\n", argv[0]);
        return 2;
    }

    double *even = input_doubles(n * n, 1), *odd = input_doubles(n * n, 1);
    double *last = steps % 2 ? odd : even;
    #pragma acc data copyin(even[0:n*n], odd[0:n*n])
    {
        for (int step = 0; step < steps; step++)
            sweep(n, step % 2 ? odd : even, step % 2 ? even : odd);
        #pragma acc update self(last[0:n*n])
    }

    printf("checksum %.12g\n", checksum_doubles(n * n, last));
    free(even);
    free(odd);
    return 0;
}
