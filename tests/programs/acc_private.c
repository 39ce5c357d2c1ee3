// private and firstprivate scalars, structs, arrays and sections.

#include "expect.h"

enum { ROWS = 9, COLUMNS = 45 };

static void scalars_and_structs(int n) {
    int out[MAX_SIZE] = {0}, scratch, unlisted, offset = 5;
    struct { int a, b; } pair, factors = {2, 3};
    #pragma acc parallel loop private(scratch, pair) firstprivate(offset, factors) copy(out)
    for (int i = 0; i < n; i++) {
        scratch = i + offset;
        // Each iteration writes it before reading it, so it needs no clause.
        unlisted = scratch * factors.b;
        pair.a = scratch * factors.a;
        pair.b = unlisted;
        out[i] = pair.a + pair.b;
    }
    for (int i = 0; i < n; i++)
        EXPECT_EQ(out[i], 5 * (i + 5));
}

static void array_for_each_iteration(int n) {
    int out[MAX_SIZE] = {0}, window[4];
    #pragma acc parallel loop gang vector private(window) copy(out)
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < 4; k++)
            window[k] = i * k;
        out[i] = window[i % 4] + window[1];
    }
    for (int i = 0; i < n; i++)
        EXPECT_EQ(out[i], i * (i % 4) + i);
}

// The lanes beneath a gang or worker share its private array.
#define REVERSE_ROWS(...)                                                                          \
    do {                                                                                           \
        int out[ROWS][COLUMNS];                                                                    \
        PRAGMA(acc parallel loop copyout(out) __VA_ARGS__)                                         \
        for (int j = 0; j < ROWS; j++) {                                                           \
            PRAGMA(acc loop vector)                                                                \
            for (int i = 0; i < COLUMNS; i++)                                                      \
                row[i] = 100 * j + i;                                                              \
            PRAGMA(acc loop vector)                                                                \
            for (int i = 0; i < COLUMNS; i++)                                                      \
                out[j][i] = row[COLUMNS - 1 - i];                                                  \
        }                                                                                          \
        for (int j = 0; j < ROWS; j++)                                                             \
            for (int i = 0; i < COLUMNS; i++)                                                      \
                EXPECT_EQ(out[j][i], 100 * j + COLUMNS - 1 - i);                                   \
    } while (0)

static void arrays_shared_by_lanes(void) {
    int row[COLUMNS];
    REVERSE_ROWS(gang num_gangs(4) private(row));
    REVERSE_ROWS(gang worker num_gangs(2) num_workers(3) private(row));
}

static void firstprivate_array(void) {
    int table[3] = {10, 20, 0}, out[ROWS];
    #pragma acc parallel num_gangs(4) firstprivate(table) copyout(out)
    {
        table[2] += table[0] + table[1];
        #pragma acc loop gang
        for (int j = 0; j < ROWS; j++)
            out[j] = table[j % 3];
    }
    for (int j = 0; j < ROWS; j++)
        EXPECT_EQ(out[j], 10 * (j % 3 + 1));
}

static void sections(int length) {
    int *row = calloc(length, sizeof *row), out[ROWS];
    row[2] = 7;
    row[3] = 1;
#if BEYOND_GCC
    #pragma acc parallel num_gangs(4) firstprivate(row[2:2]) copyout(out)
#endif
    {
        row[3] += row[2];
#if BEYOND_GCC
        #pragma acc loop gang
#endif
        for (int j = 0; j < ROWS; j++)
            out[j] = j * row[3];
    }
    for (int j = 0; j < ROWS; j++)
        EXPECT_EQ(out[j], 8 * j);
#if BEYOND_GCC
    REVERSE_ROWS(gang num_gangs(4) private(row[0:length]));
#endif
    free(row);
}

// An inner loop's index is private to each thread even if declared outside the region.
static void indices_declared_outside(void) {
    int out[COLUMNS], i, k;
    #pragma acc parallel loop copyout(out)
    for (i = 0; i < COLUMNS; i++) {
        out[i] = 0;
        for (k = 0; k < i; k++)
            out[i] += 2;
    }
    for (i = 0; i < COLUMNS; i++)
        EXPECT_EQ(out[i], 2 * i);
}

static void indices_need_no_clause(void) {
    int out[4][5], i, j, k;
    #pragma acc parallel loop collapse(2) default(none) copyout(out)
    for (i = 0; i < 4; i++)
        for (j = 0; j < 5; j++) {
            out[i][j] = 0;
            #pragma acc loop seq
            for (k = 0; k < 3; k++)
                out[i][j] += k;
        }
    EXPECT_EQ(out[3][4], 3);
}

static void a_gang_reduces_its_own_copy(void) {
    int sum = 1, out;
    #pragma acc parallel num_gangs(1) firstprivate(sum) copyout(out)
    {
        #pragma acc loop vector reduction(+:sum)
        for (int i = 0; i < 8; i++)
            sum++;
        out = sum;
    }
    EXPECT_EQ(out, 9);
#ifdef _OPENACC
    EXPECT_EQ(sum, 1);
#endif
}

static void lanes_share_a_pointer_to_a_gangs_counter(void) {
    int sums[8];
    #pragma acc parallel loop gang copyout(sums)
    for (int i = 0; i < 8; i++) {
        int sum = 0;
        const int *row = &i;
        #pragma acc loop vector reduction(+:sum)
        for (int j = 0; j < 100; j++)
            sum += *row;
        sums[i] = sum + *row;
    }
    for (int i = 0; i < 8; i++)
        EXPECT_EQ(sums[i], 101 * i);
}

int main(void) {
    lanes_share_a_pointer_to_a_gangs_counter();
    FOR_EACH_SIZE(scalars_and_structs);
    FOR_EACH_SIZE(array_for_each_iteration);
    arrays_shared_by_lanes();
    firstprivate_array();
    sections(COLUMNS);
    indices_declared_outside();
    indices_need_no_clause();
    a_gang_reduces_its_own_copy();
    return 0;
}
