/* The largest eigenvalue of A'A by the power method. Regions and cuBLAS share the data and one queue.
 *
 *     accscope check -I/usr/local/cuda/include samples/cublas.c */

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <math.h>
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 512, STEPS = 30, QUEUE = 1 };

static void check(cublasStatus_t status) {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    fprintf(stderr, "cuBLAS: %s\n", cublasGetStatusString(status));
    exit(1);
}

static double a[N * N], gram[N * N], x[N], y[N];

int main(void) {
    const double one = 1, zero = 0;
    double norm = 0;
    cublasHandle_t handle;
    cudaStream_t stream = acc_get_cuda_stream(QUEUE);
    check(cublasCreate(&handle));
    check(cublasSetStream(handle, stream));

    #pragma acc data create(gram, y) copyout(a, x)
    {
        #pragma acc parallel loop async(QUEUE)
        for (int column = 0; column < N; column++) {
            x[column] = 1;
            #pragma acc loop
            for (int row = 0; row < N; row++) a[column * N + row] = 1.0 / (1 + row + 2 * column);
        }
        #pragma acc host_data use_device(a, gram)
        check(cublasDgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, N, N, N, &one, a, N, a, N, &zero, gram, N));

        for (int step = 0; step < STEPS; step++) {
            #pragma acc host_data use_device(gram, x, y)
            {
                check(cublasDgemv(handle, CUBLAS_OP_N, N, N, &one, gram, N, x, 1, &zero, y, 1));
                check(cublasDnrm2(handle, N, y, 1, &norm));
            }
            #pragma acc parallel loop async(QUEUE)
            for (int i = 0; i < N; i++) x[i] = y[i] / norm;
        }
        cudaStreamSynchronize(stream);
    }
    check(cublasDestroy(handle));

    /* For that eigenvector, the eigenvalue is |Ax|^2. */
    double expected = 0;
    for (int row = 0; row < N; row++) {
        double sum = 0;
        for (int column = 0; column < N; column++) sum += a[column * N + row] * x[column];
        expected += sum * sum;
    }
    printf("eigenvalue %.9f, and on the host %.9f\n", norm, expected);
    return !(norm > 1 && fabs(norm - expected) < 1e-9);
}
