/* MRI-Q after accscope's advice. The host defines VOXELS, the voxels of one work-item, as 2, 4, 8 or 16. */

#define TWO_PI 6.2831853071795865f
#define TILE 512
#define UNROLL 8

#define JOIN(a, b) a##b
#define WIDE(name, width) JOIN(name, width)
#define floats WIDE(float, VOXELS)
#define load WIDE(vload, VOXELS)
#define store WIDE(vstore, VOXELS)

__kernel void compute_q(int samples, __global const float *kx, __global const float *ky,
                        __global const float *kz, __global const float *power,
                        __global const float *x, __global const float *y, __global const float *z,
                        __global float *real, __global float *imaginary) {
    __local float4 tile[TILE];
    int item = get_global_id(0);
    floats own_x = TWO_PI * load(item, x), own_y = TWO_PI * load(item, y), own_z = TWO_PI * load(item, z);
    floats real_sum = load(item, real), imaginary_sum = load(item, imaginary);
    for (int first = 0; first < samples; first += TILE) {
        int count = min(TILE, samples - first);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = get_local_id(0); k < count; k += get_local_size(0))
            tile[k] = (float4)(kx[first + k], ky[first + k], kz[first + k], power[first + k]);
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll UNROLL
        for (int k = 0; k < count; k++) {
            float4 sample = tile[k];
            floats angle = sample.x * own_x + sample.y * own_y + sample.z * own_z;
            real_sum += sample.w * native_cos(angle);
            imaginary_sum += sample.w * native_sin(angle);
        }
    }
    store(real_sum, item, real);
    store(imaginary_sum, item, imaginary);
}
