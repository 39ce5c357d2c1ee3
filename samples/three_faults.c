// A chain of atoms joined by anharmonic springs, after Fermi, Pasta, Ulam and
// Tsingou. It starts in its lowest mode, and its energy should not drift.
//
// This sample has three planted faults of different kinds. It is right when
// run serially. Open it with `accscope three_faults.c`, and press p to preview
// a cure and a to apply it, until no error is left.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ATOMS 512
#define STEPS 20
#define BINS 8
#define DT 0.05
#define BETA 0.3

// Atoms 0 and n + 1 are the fixed walls.
static void advance(int n, double *x, double *v) {
    #pragma acc parallel loop copyin(x[0:n + 1]) copy(v[1:n])
    for (int i = 1; i <= n; i++) {
        double left = x[i] - x[i - 1], right = x[i + 1] - x[i];
        v[i] += DT * (right - left + BETA * (right * right * right - left * left * left));
    }
    for (int i = 1; i <= n; i++)
        x[i] += DT * v[i];
}

static double energy(int n, const double *x, const double *v) {
    double total = 0;
    #pragma acc parallel loop copyin(x[0:n + 2], v[0:n + 1])
    for (int i = 0; i <= n; i++) {
        double stretch = x[i + 1] - x[i], square = stretch * stretch;
        total += v[i] * v[i] / 2 + square / 2 + BETA * square * square / 4;
    }
    return total;
}

// How many springs are stretched or squeezed by each eighth of a unit.
static void print_strains(int n, const double *x) {
    int springs[BINS] = {0};
    #pragma acc parallel loop copyin(x[0:n + 2]) copy(springs)
    for (int i = 0; i <= n; i++) {
        int bin = (int)fmin(fabs(x[i + 1] - x[i]) * BINS, BINS - 1);
        springs[bin]++;
    }
    printf("springs by strain:");
    for (int bin = 0; bin < BINS; bin++)
        printf(" %d", springs[bin]);
    putchar('\n');
}

int main(void) {
    double *x = calloc(ATOMS + 2, sizeof *x), *v = calloc(ATOMS + 2, sizeof *v);
    if (!x || !v) {
        perror("calloc");
        return 1;
    }
    for (int i = 1; i <= ATOMS; i++)
        x[i] = 150 * sin(M_PI * i / (ATOMS + 1));

    for (int step = 0; step < STEPS; step++)
        advance(ATOMS, x, v);
    printf("energy %.3f\n", energy(ATOMS, x, v));
    print_strains(ATOMS, x);
    free(x);
    free(v);
    return 0;
}
