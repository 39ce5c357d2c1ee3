// Arrays of several dimensions, with fixed and variable lengths.

#include "expect.h"

static float field[3][5][7];

static void fixed_lengths(void) {
    #pragma acc parallel loop collapse(2) copyout(field)
    for (int k = 0; k < COUNT(field); k++)
        for (int j = 0; j < COUNT(field[0]); j++) {
            float *row = field[k][j];
            for (int i = 0; i < COUNT(field[0][0]); i++)
                row[i] = 100 * k + 10 * j + i;
        }
    for (int at = 0; at < 105; at++)
        EXPECT_EQ(field[at / 35][at / 7 % 5][at % 7], at / 35 * 100 + at / 7 % 5 * 10 + at % 7);
}

static void transpose(int rows, int columns, double in[rows][columns],
                      double out[restrict columns][rows]) {
    #pragma acc parallel loop collapse(2) copyin(in[0:rows][0:columns]) \
                                          copyout(out[0:columns][0:rows])
    for (int j = 0; j < rows; j++)
        for (int i = 0; i < columns; i++)
            out[i][j] = in[j][i];
}

#pragma acc routine seq
static double column_sum(int rows, int columns, double a[rows][columns], int i) {
    double sum = 0;
    for (int j = 0; j < rows; j++)
        sum += a[j][i];
    return sum;
}

static void variable_lengths(int rows, int columns) {
    double a[rows][columns], sums[columns];
    double (*b)[rows] = malloc(columns * sizeof *b);
    for (int j = 0; j < rows; j++)
        for (int i = 0; i < columns; i++)
            a[j][i] = 100 * j + i;

    transpose(rows, columns, a, b);
    for (int j = 0; j < rows; j++)
        for (int i = 0; i < columns; i++)
            EXPECT_EQ(b[i][j], 100 * j + i);

    #pragma acc parallel loop copyin(a) copyout(sums)
    for (int i = 0; i < columns; i++)
        sums[i] = column_sum(rows, columns, a, i);
    for (int i = 0; i < columns; i++)
        EXPECT_EQ(sums[i], 50 * rows * (rows - 1) + rows * i);
    free(b);
}

// A length is fixed where the array is declared, whatever becomes of its variable.
static void length_changed_later(int n) {
    int failed = 0, a[2][n + 1][n];
    n = 1;
    #pragma acc serial copyout(a) copy(failed)
    {
        CHECK(n == 1 && sizeof a == 24 * sizeof(int) && COUNT(a[0]) == 4);
        for (int at = 0; at < 24; at++)
            a[at / 12][at / 3 % 4][at % 3] = at;
    }
    EXPECT_CHECKS();
    EXPECT_EQ(a[1][2][1], 19);
}

static void view_of_flat_memory(int n) {
    int *flat = malloc(n * n * sizeof *flat);
    #pragma acc parallel loop copyout(flat[0:n*n])
    for (int j = 0; j < n; j++) {
        int (*square)[n] = (int (*)[n])flat;
        for (int i = 0; i < n; i++)
            square[j][i] = j - i;
    }
    for (int at = 0; at < n * n; at++)
        EXPECT_EQ(flat[at], at / n - at % n);
    free(flat);
}

int main(void) {
    fixed_lengths();
    variable_lengths(1, 1);
    variable_lengths(5, 33);
    length_changed_later(3);
    view_of_flat_memory(7);
    return 0;
}
