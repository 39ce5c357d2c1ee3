// Routines at each level of parallelism, called from each level that may call them.

#include "expect.h"

enum { ROWS = 13, COLUMNS = 70 };
static int matrix[ROWS][COLUMNS], sums[ROWS], weight = 2;
#pragma acc declare copyin(weight)

#pragma acc routine vector
static int row_sum(const int *row, int n) {
    int sum = 0;
    if (n <= 0) return -1;
    #pragma acc loop vector reduction(+:sum)
    for (int j = 0; j < n; j++) sum += weight * row[j];
    return sum;
}

// Its second loop reads what other lanes wrote in the first.
#pragma acc routine vector
static void mirror(int *row) {
    int copy[COLUMNS];
    #pragma acc loop
    for (int j = 0; j < COLUMNS; j++) copy[j] = row[j];
    #pragma acc loop
    for (int j = 0; j < COLUMNS; j++) row[j] = copy[COLUMNS - 1 - j];
}

#pragma acc routine worker
static int total(int rows, int (*m)[COLUMNS]) {
    int sum = 0;
    #pragma acc loop reduction(+:sum)
    for (int i = 0; i < rows; i++) sum += row_sum(m[i], COLUMNS);
    return sum;
}

#pragma acc routine gang
static void add_rows(int (*m)[COLUMNS], int *out) {
    #pragma acc loop gang
    for (int i = 0; i < ROWS; i++) {
        int sum = row_sum(m[i], COLUMNS);
        out[i] += sum;
    }
}

static int expected(int i) { return weight * (COLUMNS * i + COLUMNS * (COLUMNS - 1) / 2); }

static void vector_routines(void) {
    #pragma acc parallel loop copy(matrix) copyout(sums)
    for (int i = 0; i < ROWS; i++) {
        mirror(matrix[i]);
        sums[i] = row_sum(matrix[i], i % 4 ? COLUMNS : 0) + row_sum(matrix[i], 1);
    }
    for (int i = 0; i < ROWS; i++)
        EXPECT_EQ(sums[i], (i % 4 ? expected(i) : -1) + weight * (i + COLUMNS - 1));
}

// Each gang runs all of a worker routine, though the gangs have no loop around the call.
static void worker_routine(void) {
    int most = 0;
    #pragma acc parallel num_gangs(3) reduction(max:most)
    most = total(2, matrix);
    EXPECT_EQ(most, expected(0) + expected(1));

    #pragma acc kernels loop independent gang copyout(sums)
    for (int i = 0; i < ROWS; i++) sums[i] = total(1, matrix + i);
    for (int i = 0; i < ROWS; i++) EXPECT_EQ(sums[i], expected(i));
}

static void gang_routine(void) {
    #pragma acc parallel num_gangs(5)
    add_rows(matrix, sums);
    #pragma acc parallel
    add_rows(matrix, sums);
    for (int i = 0; i < ROWS; i++) EXPECT_EQ(sums[i], 3 * expected(i));
}

#if BEYOND_GCC
#pragma acc routine seq nohost
static int on_device(int x) { return x + 100; }

#pragma acc routine seq bind(on_device)
static int by_name(int x) { return x; }

static int by_string(int x) { return -x; }
#pragma acc routine(by_string) seq device_type(host) bind(by_name) device_type(nvidia) bind("later")

static int through(int x) { return by_string(x); }

#pragma acc routine seq
int later(int x) { return x + 1000; }

static void bound_routines(void) {
    #pragma acc parallel loop copyout(sums)
    for (int i = 0; i < ROWS; i++) sums[i] = by_name(i) + through(i);
    for (int i = 0; i < ROWS; i++) EXPECT_EQ(sums[i], 2 * i + 1100);
    EXPECT_EQ(by_name(3) + through(5), -2);
}
#endif

int main(void) {
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) matrix[i][j] = i + j;
    vector_routines();
    worker_routine();
    gang_routine();
#if BEYOND_GCC
    bound_routines();
#endif
}
