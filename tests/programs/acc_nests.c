// Gang, worker and vector loops with statements between them, at odd launch shapes.

#include "expect.h"

enum { PLANES = 5, ROWS = 7, COLUMNS = 45 };

static int cells[PLANES][ROWS][COLUMNS], row_ends[PLANES][ROWS], plane_ends[PLANES];

// Everything accumulates, so a statement run twice or not at all shows.
#define THREE_LEVELS(gang_clause, worker_clause, vector_clause, ...)                               \
    do {                                                                                           \
        PRAGMA(acc parallel loop gang_clause copy(cells, row_ends, plane_ends) __VA_ARGS__)        \
        for (int k = 0; k < PLANES; k++) {                                                         \
            int plane = 1000 * k;                                                                  \
            plane_ends[k] += 1;                                                                    \
            PRAGMA(acc loop worker_clause)                                                         \
            for (int j = 0; j < ROWS; j++) {                                                       \
                int row = plane + 100 * j;                                                         \
                row_ends[k][j] += 1;                                                               \
                PRAGMA(acc loop vector_clause)                                                     \
                for (int i = 0; i < COLUMNS; i++)                                                  \
                    cells[k][j][i] += row + i + row_ends[k][j];                                    \
                row_ends[k][j] += cells[k][j][COLUMNS - 1];                                        \
            }                                                                                      \
            plane_ends[k] += row_ends[k][ROWS - 1];                                                \
        }                                                                                          \
        verify_and_clear(__LINE__);                                                                \
    } while (0)

static void take(int line, int *value, int expected) {
    if (*value != expected)
        FAIL_AT(line, "found %d, not %d\n", *value, expected);
    *value = 0;
}

static void verify_and_clear(int line) {
    for (int k = 0; k < PLANES; k++) {
        for (int j = 0; j < ROWS; j++) {
            for (int i = 0; i < COLUMNS; i++)
                take(line, &cells[k][j][i], 1000 * k + 100 * j + i + 1);
            take(line, &row_ends[k][j], 1000 * k + 100 * j + COLUMNS + 1);
        }
        take(line, &plane_ends[k], 1000 * k + 100 * (ROWS - 1) + COLUMNS + 2);
    }
}

static void shaped(int gangs, int workers, int lanes) {
    THREE_LEVELS(gang, worker, vector, num_gangs(gangs) num_workers(workers) vector_length(lanes));
}

// Workers of one gang meet different numbers of vector loops, of different lengths.
static void ragged(void) {
    int a[ROWS][COLUMNS] = {{0}};
    #pragma acc parallel loop gang worker num_gangs(2) num_workers(3) vector_length(64) copy(a)
    for (int j = 0; j < ROWS; j++) {
        if (j == 2)
            continue;
        int passes = 0;
        while (passes < j) {
            passes++;
            #pragma acc loop vector
            for (int i = j; i < 7 * j; i++)
                a[j][i] += passes;
        }
    }
    for (int j = 0; j < ROWS; j++)
        for (int i = 0; i < COLUMNS; i++)
            EXPECT_EQ(a[j][i], j != 2 && i >= j && i < 7 * j ? j * (j + 1) / 2 : 0);
}

static void unbraced(void) {
    int a[ROWS][COLUMNS] = {{0}};
    #pragma acc parallel copy(a)
    #pragma acc loop gang
    for (int j = 0; j < ROWS; j++)
        if (j % 2)
            #pragma acc loop vector
            for (int i = 0; i < COLUMNS; i++)
                a[j][i] += i;
        else
            #pragma acc loop worker
            for (int i = 0; i < COLUMNS; i++)
                a[j][i] -= i;
    for (int j = 0; j < ROWS; j++)
        for (int i = 0; i < COLUMNS; i++)
            EXPECT_EQ(a[j][i], j % 2 ? i : -i);
}

int main(void) {
    THREE_LEVELS(, , , );
    THREE_LEVELS(gang, worker, vector, );
    THREE_LEVELS(gang, seq, vector, );
    THREE_LEVELS(gang, worker vector, seq, );
    THREE_LEVELS(gang worker, vector, seq, );
    THREE_LEVELS(gang vector, seq, seq, );
    THREE_LEVELS(independent, auto, independent, );
    THREE_LEVELS(seq, worker, vector, num_gangs(1));
    THREE_LEVELS(gang, worker, vector, num_gangs(3) num_workers(5) vector_length(48));
    shaped(1, 1, 1);
    shaped(2, 3, 7);
    shaped(7, 2, 33);
    shaped(3, 9, 100);
    shaped(1, 1, 1024);
    ragged();
    unbraced();
    return 0;
}
