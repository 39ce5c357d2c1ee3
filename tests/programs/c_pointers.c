// Pointer arithmetic on mapped and local data, and arrays of row pointers.

#include <stddef.h>

#include "expect.h"

static void arithmetic(void) {
    int failed = 0, data[8] = {0, 10, 20, 30, 40, 50, 60, 70};
    #pragma acc serial copy(data, failed)
    {
        int *p = data + 2, *const end = &data[8];
        CHECK(*p == 20 && p[-1] == 10 && *(1 + p) == 30 && 2[p] == 40);
        CHECK(end - p == 6 && p - end == -6 && p < end && p != NULL);
        CHECK(*p++ == 20 && *++p == 40 && (*p)++ == 40 && *p-- == 41);
        p += 3;
        CHECK(p == &data[6] && (char *)p - (char *)data == 6 * sizeof(int));

        int local = 1, **handle = &p, *choices[2] = {&local, data};
        *handle = choices[0];
        **handle += 4;
        CHECK(local == 5 && choices[1][7] == 70);

        int (*pairs)[2] = (int (*)[2])data;
        CHECK(pairs[3][1] == 70 && **(pairs + 1) == 20 && sizeof *pairs == 2 * sizeof(int));

        for (p = end; p != data;)
            *--p += 1;
    }
    EXPECT_CHECKS();
    EXPECT(data[0] == 1 && data[4] == 42 && data[7] == 71);
}

// Pointers into mapped data must reach the device copy, at the same offset.
static void interior_pointers(void) {
    double *block = malloc(66 * sizeof *block);
    double *low = block, *high = block + 33;
    for (int i = 0; i < 66; i++)
        block[i] = i;
    #pragma acc data copy(block[0:66])
    #pragma acc parallel loop
    for (int i = 0; i < 33; i++)
        *(high + i) += low[i];
    for (int i = 0; i < 33; i++)
        EXPECT_EQ(block[33 + i], 33 + 2 * i);
    free(block);
}

static void rows_of_pointers(int rows, int columns) {
    double **a = malloc(rows * sizeof *a);
    for (int j = 0; j < rows; j++) {
        a[j] = malloc(columns * sizeof **a);
        for (int i = 0; i < columns; i++)
            a[j][i] = j;
    }
    double *first_row = a[0];
#if BEYOND_GCC
    #pragma acc parallel loop collapse(2) copy(a[0:rows][0:columns])
#endif
    for (int j = 0; j < rows; j++)
        for (int i = 0; i < columns; i++)
            a[j][i] = 100 * a[j][i] + i;
    EXPECT(a[0] == first_row);
    for (int j = 0; j < rows; j++) {
        for (int i = 0; i < columns; i++)
            EXPECT_EQ(a[j][i], 100 * j + i);
        free(a[j]);
    }
    free(a);
}

int main(void) {
    arithmetic();
    interior_pointers();
    rows_of_pointers(1, 1);
    rows_of_pointers(7, 31);
    return 0;
}
