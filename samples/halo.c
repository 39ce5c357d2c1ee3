// Heat spreading through a plate whose rows are shared out among MPI ranks. Before each step, a rank
// trades its first and last rows with its neighbours, through the host.
//
// Without the `update self`, it would send the rows that the host had at the start.
//
// Usage: mpirun -n RANKS halo [STEPS]

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 16, COLUMNS = 64 };
// Diffusivity * dt / dx^2. The explicit scheme is stable up to 0.25.
#define ALPHA 0.2

// Rows 0 and ROWS + 1 are the neighbours', or the plate's cold edges.
static double t[ROWS + 2][COLUMNS], next[ROWS + 2][COLUMNS];

static void exchange(int above, int below) {
    MPI_Request arrivals[2];
    MPI_Status statuses[2];
    MPI_Irecv(t[0], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &arrivals[0]);
    MPI_Irecv(t[ROWS + 1], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &arrivals[1]);
    for (int side = 0; side < 2; side++) {
        int row = side ? ROWS : 1;
        #pragma acc update self(t[row:1][0:COLUMNS])
        MPI_Send(t[row], COLUMNS, MPI_DOUBLE, side ? below : above, 0, MPI_COMM_WORLD);
    }
    MPI_Waitall(2, arrivals, statuses);
    #pragma acc update device(t[0:1][0:COLUMNS], t[ROWS+1:1][0:COLUMNS])
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int steps = argc > 1 ? atoi(argv[1]) : 10;

    // Each step only scales this shape, so the exact answer is known.
    double down = M_PI / (ranks * ROWS + 1), across = M_PI / (COLUMNS - 1);
    double decay = pow(1 + ALPHA * (2 * cos(down) + 2 * cos(across) - 4), steps);
    for (int j = 1; j <= ROWS; j++)
        for (int i = 1; i < COLUMNS - 1; i++)
            t[j][i] = sin(down * (rank * ROWS + j)) * sin(across * i);

    #pragma acc data copy(t) create(next)
    for (int step = 0; step < steps; step++) {
        exchange(rank > 0 ? rank - 1 : MPI_PROC_NULL, rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL);

        #pragma acc parallel loop collapse(2)
        for (int j = 1; j <= ROWS; j++)
            for (int i = 1; i < COLUMNS - 1; i++) {
                double around = t[j-1][i] + t[j+1][i] + t[j][i-1] + t[j][i+1];
                next[j][i] = t[j][i] + ALPHA * (around - 4.0 * t[j][i]);
            }

        #pragma acc parallel loop collapse(2)
        for (int j = 1; j <= ROWS; j++)
            for (int i = 1; i < COLUMNS - 1; i++)
                t[j][i] = next[j][i];
    }

    double error = 0;
    for (int j = 1; j <= ROWS; j++)
        for (int i = 1; i < COLUMNS - 1; i++)
            error = fmax(error, fabs(t[j][i] - decay * sin(down * (rank * ROWS + j)) * sin(across * i)));
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    int is_right = error < 1e-12;
    if (rank == 0) printf("%d ranks, %d steps: %s\n", ranks, steps, is_right ? "right" : "wrong");
    MPI_Finalize();
    return !is_right;
}
