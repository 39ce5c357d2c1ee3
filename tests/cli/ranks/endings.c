/* Every rank reads a stale value. Then rank 1 ends as the argument says, while the others wait for it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, a[8] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    #pragma acc data copyin(a)
    {
        #pragma acc parallel loop
        for (int i = 0; i < 8; i++) a[i] = i + 1;
        printf("rank %d has %d\n", rank, a[3]); /* stale */
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        if (!strcmp(argv[1], "crash")) *(volatile int *)NULL = 0;
        if (!strcmp(argv[1], "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
        if (!strcmp(argv[1], "exit")) exit(3);
        if (!strcmp(argv[1], "misuse")) MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
        fclose(fopen("hanging", "w"));
        for (;;) pause();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
