/* Directives and calls from OpenMP's threads, while others use the host's memory and print. With
 * FAULTY, each thread reads its row too early. */

#include <omp.h>
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, N = 501, ROUNDS = 6 };

static int rows[THREADS][N];
static int step = 1;
#pragma acc declare copyin(step)

#pragma acc routine seq
static int stepped(int value) { return value + step; }

int main(void) {
    int i, me, sum, wrong = 0;
    int *own;
    #pragma acc data copyin(rows)
    #pragma omp parallel num_threads(THREADS) private(i, me, sum, own) reduction(+:wrong)
    {
        me = omp_get_thread_num();
        own = malloc(N * sizeof *own);
        acc_set_default_async(10 + me);
        for (int round = 0; round < ROUNDS; round++) {
            for (i = 0; i < N; i++) own[i] = me + round;
            acc_copyin(own, N * sizeof *own);
            sum = 0;
            #pragma acc parallel loop present(own[0:N]) reduction(+:sum)
            for (i = 0; i < N; i++) {
                rows[me][i] = stepped(own[i]);
                sum += own[i];
                if (i == 0) printf("device %d\n", me);
            }
            acc_delete(own, N * sizeof *own);
            printf("host %d\n", me);
#ifndef FAULTY
            #pragma acc update self(rows[me:1][0:N]) async
            acc_wait(10 + me);
#endif
            for (i = 0; i < N; i++) wrong += rows[me][i] != me + round + step; /* reads */
            wrong += sum != N * (me + round) || acc_get_default_async() != 10 + me;
        }
        free(own);

        #pragma omp for
        for (int row = 0; row < THREADS; row++)
            #pragma acc parallel loop
            for (int column = 0; column < N; column++) rows[row][column] = row;

        #pragma omp single
        #pragma acc serial copy(wrong)
        for (int row = 0; row < THREADS; row++) wrong += rows[row][N - 1] != row;
    }
    return wrong != 0;
}
