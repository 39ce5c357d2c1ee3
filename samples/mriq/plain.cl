/* MRI-Q as a first port: the C loop over voxels has become the NDRange, and nothing else has changed.
 *
 * For each voxel, Q is the sum over all samples of |phi|^2 * exp(2 pi i k.x). */

#define TWO_PI 6.2831853071795865f

__kernel void compute_q(int samples, __global const float *kx, __global const float *ky,
                        __global const float *kz, __global const float *power,
                        __global const float *x, __global const float *y, __global const float *z,
                        __global float *real, __global float *imaginary) {
    int voxel = get_global_id(0);
    for (int k = 0; k < samples; k++) {
        float angle = TWO_PI * (kx[k] * x[voxel] + ky[k] * y[voxel] + kz[k] * z[voxel]);
        real[voxel] += power[k] * cos(angle);
        imaginary[voxel] += power[k] * sin(angle);
    }
}
