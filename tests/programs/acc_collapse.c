// Collapsed nests cover the product of their loops once.

#include "expect.h"

static void mixed_directions(int planes, int rows, int columns) {
    int a[4][9][40] = {{{0}}}, k, j, i;
    #pragma acc parallel loop collapse(3) copy(a)
    for (k = 1; k < planes; k++) {
        for (j = rows - 1; j >= 0; j--) {
            for (i = 2; i <= columns; i += 3) {
                if (i == 5)
                    continue;
                a[k][j][i] += 1;
            }
        }
    }
    for (k = 0; k < 4; k++)
        for (j = 0; j < 9; j++)
            for (i = 0; i < 40; i++)
                EXPECT_EQ(a[k][j][i],
                          k >= 1 && k < planes && j < rows && i <= columns && i % 3 == 2 && i != 5);
}

static void two_pairs(void) {
    int sums[3][5];
    #pragma acc parallel loop gang collapse(2) copyout(sums)
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 5; b++) {
            int sum = a;
            #pragma acc loop vector collapse(2) reduction(+:sum)
            for (int c = 0; c < 11; c++)
                for (int d = 0; d < b; d++)
                    sum += c;
            sums[a][b] = sum;
        }
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 5; b++)
            EXPECT_EQ(sums[a][b], a + 55 * b);
}

// The third loop is not collapsed, so it keeps its order.
static void shallower_than_the_nest(void) {
    int a[3][5][7] = {{{0}}};
    #pragma acc parallel loop collapse(2) copy(a)
    for (int k = 0; k < 3; k++)
        for (int j = 0; j < 5; j++)
            for (int i = 1; i < 7; i++)
                a[k][j][i] = a[k][j][i - 1] + k + j;
    for (int k = 0; k < 3; k++)
        for (int j = 0; j < 5; j++)
            EXPECT_EQ(a[k][j][6], 6 * (k + j));
}

int main(void) {
    mixed_directions(4, 9, 39);
    mixed_directions(2, 1, 2);
    mixed_directions(4, 0, 39);
#if BEYOND_GCC
    // Two negative trip counts must not multiply into a positive one.
    mixed_directions(-2, -3, 39);
#endif
    two_pairs();
    shallower_than_the_nest();
    return 0;
}
