// Many small blocks that are all mapped at once, each with a launch on one of eight queues.
//
// Usage: mappings COUNT

#include <stdio.h>
#include <stdlib.h>

enum { N = 64 };

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 5000;
    double **blocks = malloc(count * sizeof *blocks), sum = 0;

    for (int number = 0; number < count; number++) {
        blocks[number] = calloc(N, sizeof(double));
        #pragma acc enter data copyin(blocks[number][0:N])
    }
    for (int number = 0; number < count; number++) {
        double *block = blocks[number];
        #pragma acc parallel loop present(block[0:N]) async(number % 8)
        for (int i = 0; i < N; i++)
            block[i] += i;
    }
    #pragma acc wait
    for (int number = 0; number < count; number++) {
        #pragma acc exit data copyout(blocks[number][0:N])
        sum += blocks[number][N - 1];
        free(blocks[number]);
    }
    printf("%g\n", sum);
    free(blocks);
    return 0;
}
