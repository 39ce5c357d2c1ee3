/* The kernels that measure a GPU's limits. rates.rs launches them. */

ACC_KERNEL void nothing(void) {}

/* STREAM's triad, two elements to a thread. */
ACC_KERNEL void triad(double2 *a, const double2 *b, const double2 *c) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    double2 x = b[i], y = c[i];
    a[i] = make_double2(x.x + 3 * y.x, x.y + 3 * y.y);
}

/* 256 fused multiply-adds a round, in eight chains so that none waits for its last result. */
template <typename T> __device__ void multiply_add(T *result, unsigned long long rounds) {
    T x[8], factor = result[0], sum = 0;
    for (int chain = 0; chain < 8; chain++) x[chain] = threadIdx.x + chain;
    ACC_ROLLED for (unsigned round = 0; round < (unsigned)rounds; round++)
        _Pragma("unroll") for (int step = 0; step < 256; step++) x[step % 8] = x[step % 8] * factor + (T)1;
    for (int chain = 0; chain < 8; chain++) sum += x[chain];
    if (sum < 0) result[1] = sum;
}

ACC_KERNEL void singles(float *result, unsigned long long rounds) { multiply_add(result, rounds); }
ACC_KERNEL void doubles(double *result, unsigned long long rounds) { multiply_add(result, rounds); }
