/* The Laplacian of i^2 is 2, by cuSPARSE's generic interface. */

#include <cuda_runtime.h>
#include <cusparse.h>
#include <stdio.h>

enum { N = 1000, ROWS = N - 2 };
static int starts[ROWS + 1], columns[3 * ROWS];
static double values[3 * ROWS], x[N], y[ROWS];

int main(void) {
    const double one = 1, zero = 0;
    int failures = 0;
    cusparseHandle_t handle;
    cusparseSpMatDescr_t matrix;
    cusparseDnVecDescr_t in, out;
    size_t size;
    void *buffer;
    for (int i = 0; i < N; i++) x[i] = i * i;
    for (int row = 0; row <= ROWS; row++) starts[row] = 3 * row;
    for (int at = 0; at < 3 * ROWS; at++) columns[at] = at / 3 + at % 3, values[at] = at % 3 == 1 ? -2 : 1;
    failures += cusparseCreate(&handle);
    #pragma acc data copyin(starts, columns, values, x) create(y)
    {
        #pragma acc host_data use_device(starts, columns, values, x, y)
        {
            failures += cusparseCreateCsr(&matrix, ROWS, N, 3 * ROWS, starts, columns, values, CUSPARSE_INDEX_32I,
                                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
            failures += cusparseCreateDnVec(&in, N, x, CUDA_R_64F);
            failures += cusparseCreateDnVec(&out, ROWS, y, CUDA_R_64F);
        }
        failures += cusparseSpMV_bufferSize(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, in, &zero, out,
                                            CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, &size);
        failures += cudaMalloc(&buffer, size);
#ifdef STALE_DEVICE
        x[500] = 0;
#endif
        failures += cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, in, &zero, out, CUDA_R_64F,
                                 CUSPARSE_SPMV_ALG_DEFAULT, buffer);
        #pragma acc parallel loop reduction(+:failures)
        for (int i = 0; i < ROWS; i++) failures += y[i] != 2;
#ifndef STALE_HOST
        #pragma acc update self(y)
#endif
        printf("%g\n", y[7]);
    }
    failures += cudaFree(buffer) + cusparseDestroyDnVec(in) + cusparseDestroyDnVec(out);
    return failures + cusparseDestroySpMat(matrix) + cusparseDestroy(handle) != 0;
}
