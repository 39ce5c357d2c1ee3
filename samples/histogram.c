// The distribution of molecular speeds in an ideal gas.
//
// This sample has a planted fault: it is right when run serially and wrong in
// parallel. histogram_fixed.c is its sound twin.
//
// Usage: histogram [MOLECULES]

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define BINS 16
// In units of sqrt(kT/m). The last bin also takes all faster molecules.
#define TOP_SPEED 4.0

// A generator of our own gives the same gas with every C library.
static double uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return ((state >> 11) + 1) * 0x1p-53;
}

// The Box-Muller transform.
static double gaussian(void) {
    double radius = sqrt(-2.0 * log(uniform()));
    return radius * cos(2.0 * M_PI * uniform());
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 100000;
    if (n < 1) {
        fprintf(stderr, "usage: %s [MOLECULES >= 1]\n", argv[0]);
        return 2;
    }

    double (*v)[3] = malloc(n * sizeof *v);
    if (!v) {
        perror("malloc");
        return 1;
    }
    for (int i = 0; i < n; i++)
        for (int axis = 0; axis < 3; axis++)
            v[i][axis] = gaussian();

    int count[BINS] = {0};
    #pragma acc parallel loop copyin(v[0:n][0:3]) copy(count)
    for (int i = 0; i < n; i++) {
        double speed = sqrt(v[i][0] * v[i][0] + v[i][1] * v[i][1] + v[i][2] * v[i][2]);
        int bin = speed < TOP_SPEED ? (int)(speed * BINS / TOP_SPEED) : BINS - 1;
        count[bin]++;
    }

    int counted = 0;
    for (int bin = 0; bin < BINS; bin++) {
        printf("%4.2f %8d ", bin * TOP_SPEED / BINS, count[bin]);
        for (int mark = 0; mark < 300.0 * count[bin] / n; mark++)
            putchar('*');
        putchar('\n');
        counted += count[bin];
    }
    printf("counted %d of %d molecules\n", counted, n);
    free(v);
    return 0;
}
