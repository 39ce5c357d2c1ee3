// Sections map only the elements they name, and regions keep the program's own indices.

#include "expect.h"

#ifdef _OPENACC
#include <openacc.h>
#endif

static void lower_bound(int first, int length) {
    double *a = calloc(100, sizeof *a);
    #pragma acc data copy(a[first:length])
    {
        #pragma acc parallel loop present(a[first:length])
        for (int i = first; i < first + length; i++)
            a[i] += i;
#ifdef _OPENACC
        EXPECT(length == 0 || acc_is_present(a + first, length * sizeof *a));
        EXPECT(!acc_is_present(a + first - 1, sizeof *a));
        EXPECT(!acc_is_present(a + first + length, sizeof *a));
#endif
        // The copy back must not reach this far.
        a[first + length] = -1;
    }
    for (int i = 0; i < 100; i++)
        EXPECT_EQ(a[i], i == first + length ? -1 : i >= first && i < first + length ? i : 0);
    free(a);
}

static void omitted_bounds(void) {
    int head[10] = {0}, tail[10] = {0}, whole[10] = {0};
    #pragma acc parallel loop copy(head[:4], tail[6:], whole[:])
    for (int i = 0; i < 4; i++)
        head[i] = tail[6 + i] = whole[3 * i] = 1;
    for (int i = 0; i < 10; i++)
        EXPECT(head[i] == (i < 4) && tail[i] == (i >= 6) && whole[i] == (i % 3 == 0));
}

static void whole_rows(void) {
    int a[7][5] = {{0}};
    #pragma acc parallel loop collapse(2) copyout(a[2:3][0:5])
    for (int j = 2; j < 5; j++)
        for (int i = 0; i < 5; i++)
            a[j][i] = j + i;
    for (int j = 0; j < 7; j++)
        for (int i = 0; i < 5; i++)
            EXPECT_EQ(a[j][i], j >= 2 && j < 5 ? j + i : 0);
}

static void part_of_a_mapping(void) {
    int a[50] = {0};
    #pragma acc enter data copyin(a[10:30])
    #pragma acc parallel loop copy(a[20:5])
    for (int i = 20; i < 25; i++)
        a[i] = i;
#ifdef _OPENACC
    EXPECT_EQ(a[20], 0);
#endif
    #pragma acc exit data copyout(a[10:30])
    EXPECT(a[19] == 0 && a[20] == 20 && a[24] == 24 && a[25] == 0);
}

// The end of a data region uses the bounds that were computed at its start.
static void bounds_changed_inside(int n) {
    int cells[8] = {0}, *a = cells;
    #pragma acc data copy(a[0:n])
    {
        #pragma acc parallel loop
        for (int i = 0; i < n; i++)
            a[i] = 1;
        n = 1;
    }
    EXPECT_EQ(cells[7], 1);
}

static void fill_half(int *a, int start) {
    #pragma acc data present(a[start:4])
    #pragma acc parallel loop
    for (int i = 0; i < 4; i++)
        a[start + i] += 1 + start;
}

// The data region around a loop tells which half it means, though one was mapped through another pointer.
static void halves_through_two_pointers(void) {
    int cells[8] = {0}, *low = cells, *high = cells + 4;
    #pragma acc data copy(low[0:4], high[0:4])
    for (int turn = 0; turn < 4; turn++)
        fill_half(cells, turn % 2 * 4);
    EXPECT_EQ(low[3], 2);
    EXPECT_EQ(high[3], 10);
}

int main(void) {
    halves_through_two_pointers();
    lower_bound(7, 31);
    lower_bound(98, 1);
    lower_bound(5, 0);
    omitted_bounds();
    whole_rows();
    part_of_a_mapping();
    bounds_changed_inside(8);
    return 0;
}
