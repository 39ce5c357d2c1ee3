// Macros in code and in directives, _Pragma, and directives laid out in odd ways.

#include "expect.h"

#define ROWS 5
#define COLUMNS (ROWS + 2)
#define AT(j, i) ((j) * COLUMNS + (i))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define WHOLE(array) array[0:ROWS * COLUMNS]
#define DEPTH 2
#define SCHEDULE gang vector
#define EACH(index, limit) for (int index = 0; index < (limit); index++)
#define PARALLEL_EACH(index, limit, ...) PRAGMA(acc parallel loop __VA_ARGS__) EACH(index, limit)

int main(void) {
    int cells[ROWS * COLUMNS], *grid = cells, total = 0, line = 0;

    #pragma acc parallel loop SCHEDULE collapse(DEPTH) copyout(WHOLE(grid))
    EACH(j, ROWS)
        EACH(i, COLUMNS)
            grid[AT(j, i)] = LARGER(j,
                                    i);
    EXPECT(grid[AT(4, 1)] == 4 && grid[AT(2, 6)] == 6);

    _Pragma("acc parallel loop copy(cells)") EACH(k, 35) cells[k] = k; EXPECT_EQ(cells[34], 34);

    PARALLEL_EACH(k, 35, copyin(cells) reduction(+:total)) total += cells[k];
    EXPECT_EQ(total, 595);

    #  pragma   acc parallel /* between clauses */ loop \
        copy ( cells [ 0 : 35 ] ) , \
        num_gangs(LARGER(2, 3)) // after them

    // Between the directive and its loop.
    for (int k = 0; k < 35; k++) {
#if ROWS > 100
        this is not C
#else
        cells[k] *= 2;
#endif
    }
    EXPECT_EQ(cells[34], 68);

    // The preprocessor puts line markers around a system header's macros.
    #pragma acc serial copyout(line)
    line = __LINE__ + EXIT_FAILURE *
           EXIT_FAILURE;
    EXPECT_EQ(line, __LINE__ - 1);
    return 0;
}
