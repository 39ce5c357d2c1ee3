/* Needs a shared heap, and is sound unless a fault is chosen by its number. */

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 3000, ROWS = 6, LARGE = 600000 };
static int fault;

typedef struct node {
    struct node *next;
    double *values;
    int count;
} node;

static void flat(void) {
    double *a = malloc(N * sizeof *a), *b = calloc(N, sizeof *b), sum = 0;
    for (int step = 1; step <= 3; step++) {
        for (int i = 0; i < N; i++) a[i] = step;
        #pragma acc parallel loop
        for (int i = 0; i < N + (fault == 1); i++) b[i] += a[i % N]; // 1 out-of-bounds b
        assert(b[N - 1] == step * (step + 1) / 2);
    }
    b = realloc(b, 2 * N * sizeof *b);
    /* Clauses change nothing, even wrong ones. */
    #pragma acc data create(a[0:N]) copyin(b[0:3 * N])
    {
        a[0] = 4;
        #pragma acc parallel loop present(a[0:N]) async
        for (int i = 0; i < N; i++) b[N + i * (fault != 2)] = a[i] + b[i] + i; // 2 race b
        #pragma acc update device(b[0:2 * N]) wait
    }
    #pragma acc parallel loop reduction(+:sum)
    for (int i = 0; i < N; i++) sum += b[i];
    assert(sum == 6 * N && (fault || (b[N] == 10 && b[N + 1] == 10)));
    free(a), free(b);
}

static void deep(void) {
    node first = {0}, *last = &first;
    double **rows = malloc(ROWS * sizeof *rows);
    for (int row = 0; row < ROWS; row++) {
        last = last->next = calloc(1, sizeof *last);
        last->count = 200 * (row + 1);
        rows[row] = last->values = calloc(last->count, sizeof(double));
    }
    #pragma acc parallel loop collapse(2)
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < 200; i++) rows[row][i] = row;
    rows[5][0] = 7;
    #pragma acc serial
    for (node *at = first.next; at; at = at->next) at->values[at->count - 1] = at->values[0] + 1;
    #pragma acc parallel loop
    for (int i = 0; i < last->count + (fault == 3); i++) last->values[i] *= 2; // 3 out-of-bounds last
    assert(rows[2][599] == 3 && rows[5][1] == 10 && rows[5][1199] == 16);
}

/* The system's own reads and writes must find the bytes too. */
static void files(void) {
    int *a = malloc(LARGE * sizeof *a), *b = malloc(LARGE * sizeof *b), wrong = 0;
    FILE *file = tmpfile();
    #pragma acc parallel loop gang vector num_gangs(2)
    for (int i = 0; i < LARGE; i += 1000) a[i] = i, b[i] = 0;
    assert(fwrite(a, sizeof *a, LARGE, file) == LARGE);
    rewind(file);
    assert(fread(b, sizeof *b, LARGE, file) == LARGE);
    #pragma acc parallel loop reduction(+:wrong)
    for (int i = 0; i < LARGE; i += 1000) wrong += b[i] != i;
    assert(!wrong);
    char *line = malloc(2);
    size_t room = 2;
    assert(getline(&line, &room, fmemopen("a long line\n", 12, "r")) == 12 && !strcmp(line, "a long line\n"));
    free(line), free(strdup("the C library's own"));
}

int main(int argc, char **argv) {
    fault = argc > 1 ? atoi(argv[1]) : 0;
    flat();
    deep();
    files();
    puts("done");
}
