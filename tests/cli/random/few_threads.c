/* Runs each of the random loops in a region of few threads, and prints a hash of all data after it. */

#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 8 };

static unsigned grid[4][16][THREADS];
static int order[THREADS][16];
static struct { unsigned first, second; } pairs[THREADS][16];
static union { unsigned whole; unsigned short half; } words[THREADS][16];

static unsigned hash(unsigned sum, const void *data, size_t size) {
    for (size_t at = 0; at < size; at++) sum = sum * 31 + ((const unsigned char *)data)[at];
    return sum;
}

#define REGION(...)                                                                                        \
    _Pragma("acc parallel loop num_gangs(2) vector_length(4) copy(flat[0:THREADS * 64], rows)")            \
    for (int t = 0; t < THREADS; t++) {                                                                    \
        unsigned own[16] = {1, 2, 3}, sum = t, *alias = flat + t * 64;                                     \
        int j = 5, k = 7, m = 1;                                                                           \
        __VA_ARGS__                                                                                        \
        grid[2][0][t] += sum + own[3] + j + k + m;                                                         \
    }                                                                                                      \
    printf("%u\n", hash(hash(hash(hash(hash(0, grid, sizeof grid), pairs, sizeof pairs), words, sizeof words), \
                             flat, THREADS * 64 * sizeof *flat), rows, sizeof rows));

int main(int argc, char **argv) {
    int n = 14 + argc;
    unsigned *flat = calloc(THREADS * 64, sizeof *flat), rows[THREADS][4][n + 1];
    for (int t = 0; t < THREADS; t++)
        for (int at = 0; at < 64; at++) {
            grid[at / 16][at % 16][t] = rows[t][at / 16][at % 16] = flat[t * 64 + at] = at * 77 + t;
            order[t][at % 16] = (at * 5 + t) % 16;
        }
    REGIONS
    free(flat);
}
