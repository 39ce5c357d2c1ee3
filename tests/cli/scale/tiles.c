/* Many tiles, of which the last also add to an earlier one, whose device address they keep. */
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef INDEX
#define INDEX i
#endif

enum { TILES = 40, N = 16 };

struct tile {
    double *cells, *other;
};

int main(void) {
    struct tile *tiles[TILES];
    double sum = 0;
    for (int number = 0; number < TILES; number++) {
        struct tile *tile = tiles[number] = malloc(sizeof *tile);
        tile->cells = calloc(N, sizeof(double));
        tile->other = number > 28 ? acc_deviceptr(tiles[28]->cells) : NULL;
#pragma acc enter data copyin(tile[0:1], tile->cells[0:N])
    }
    for (int number = 1; number < TILES; number++) {
        struct tile *tile = tiles[number];
        int is_late = number > 30;
#pragma acc parallel loop present(tile[0:1])
        for (int i = 0; i < N; i++) {
            tile->cells[i] += 1;
            if (is_late) tile->other[INDEX] += tile->cells[i]; /* FAULT */
        }
    }
    for (int number = 0; number < TILES; number++) {
        struct tile *tile = tiles[number];
#pragma acc exit data copyout(tile->cells[0:N]) delete(tile[0:1])
        sum += tile->cells[0];
    }
    printf("%g\n", sum);
}
