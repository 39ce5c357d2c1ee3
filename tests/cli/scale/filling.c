/* A launch that writes every page of data that takes a third of a 96 MiB device. */
#include <stdio.h>
#include <stdlib.h>

#ifndef RACE
#define RACE -1
#endif

int main(void) {
    long n = 4 << 20, rows = n / 512;
    double *a = calloc(n, sizeof *a), sum = 0;
#pragma acc data copy(a[0:n])
    for (int step = 0; step < 2; step++) {
#pragma acc parallel loop
        for (long row = 0; row < rows; row++) a[512 * (row + (row == RACE))] += row; /* RACE */
    }
    for (long row = 0; row < rows; row++) sum += a[512 * row];
    printf("%.0f\n", sum);
    free(a);
}
