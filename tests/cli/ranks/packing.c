/* Two ranks trade buffers that a queue has packed. With FAULTY, they do not wait for it. */

#include <mpi.h>

int main(int argc, char **argv) {
    int rank, out[64], in[64], sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    #pragma acc data create(out, in)
    {
        #pragma acc parallel loop async(1)
        for (int i = 0; i < 64; i++) out[i] = 3;
#ifndef FAULTY
        #pragma acc wait(1)
#endif
        #pragma acc host_data use_device(out, in)
        MPI_Sendrecv(out, 64, MPI_INT, !rank, 0, in, 64, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        #pragma acc parallel loop reduction(+:sum)
        for (int i = 0; i < 64; i++) sum += in[i];
    }
    MPI_Finalize();
    return sum != 3 * 64;
}
