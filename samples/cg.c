// Poisson's equation on a square, solved by conjugate gradients on a matrix in
// compressed sparse row form.
//
// Usage: cg [SIDE [MAX_ITERATIONS]]

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TOLERANCE 1e-8

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        perror("calloc");
        exit(1);
    }
    return memory;
}

// Fills in the five-point Laplacian with zero boundaries. Returns its number of entries.
static int assemble(int side, int *start, int *column, double *value) {
    static const int offsets[5][2] = {{-1, 0}, {0, -1}, {0, 0}, {0, 1}, {1, 0}};
    int entries = 0;
    for (int row = 0; row < side * side; row++) {
        start[row] = entries;
        for (int k = 0; k < 5; k++) {
            int j = row / side + offsets[k][0], i = row % side + offsets[k][1];
            if (j < 0 || j >= side || i < 0 || i >= side)
                continue;
            column[entries] = j * side + i;
            value[entries] = column[entries] == row ? 4.0 : -1.0;
            entries++;
        }
    }
    start[side * side] = entries;
    return entries;
}

static double dot(int n, const double *a, const double *b) {
    double sum = 0.0;
    #pragma acc parallel loop present(a[0:n], b[0:n]) reduction(+:sum)
    for (int i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

// y = a * x + b * y
static void combine(int n, double a, const double *x, double b, double *y) {
    #pragma acc parallel loop present(x[0:n], y[0:n])
    for (int i = 0; i < n; i++)
        y[i] = a * x[i] + b * y[i];
}

int main(int argc, char **argv) {
    int side = argc > 1 ? atoi(argv[1]) : 16;
    int limit = argc > 2 ? atoi(argv[2]) : 10 * side;
    if (side < 1 || side > 20000 || limit < 0) {
        fprintf(stderr, "usage: %s [SIDE from 1 to 20000 [MAX_ITERATIONS]]\n", argv[0]);
        return 2;
    }

    int n = side * side;
    int *start = allocate(n + 1, sizeof *start), *column = allocate(5 * n, sizeof *column);
    double *value = allocate(5 * n, sizeof *value);
    int entries = assemble(side, start, column, value);

    // The solution x starts at zero, so the residual r starts as the uniform source.
    double *x = allocate(n, sizeof *x), *r = allocate(n, sizeof *r);
    double *p = allocate(n, sizeof *p), *ap = allocate(n, sizeof *ap);
    for (int i = 0; i < n; i++)
        p[i] = r[i] = 1.0 / ((side + 1.0) * (side + 1.0));

    int iterations = 0;
    double residual = 1.0;
    #pragma acc data copyin(start[0:n+1], column[0:entries], value[0:entries]) \
                     copy(x[0:n]) copyin(r[0:n], p[0:n]) create(ap[0:n])
    {
        double first = dot(n, r, r), rr = first;
        for (; iterations < limit && residual > TOLERANCE; iterations++) {
            #pragma acc parallel loop
            for (int row = 0; row < n; row++) {
                double sum = 0.0;
                #pragma acc loop reduction(+:sum)
                for (int k = start[row]; k < start[row + 1]; k++)
                    sum += value[k] * p[column[k]];
                ap[row] = sum;
            }

            double alpha = rr / dot(n, p, ap);
            combine(n, alpha, p, 1.0, x);
            combine(n, -alpha, ap, 1.0, r);

            double previous = rr;
            rr = dot(n, r, r);
            combine(n, 1.0, r, rr / previous, p);
            residual = sqrt(rr / first);
        }
    }

    printf("%d unknowns, %d matrix entries\n", n, entries);
    printf("%d iterations, relative residual %.1e, centre %.6f\n", iterations, residual,
           x[side / 2 * side + side / 2]);
    free(start);
    free(column);
    free(value);
    free(x);
    free(r);
    free(p);
    free(ap);
    return 0;
}
