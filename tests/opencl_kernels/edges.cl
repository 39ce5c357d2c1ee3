// Sound kernels that lean on what OpenCL C defines and C does not.

//! quotients 16 16 int[16] float[16]
kernel void quotients(global int *low, global float *x) {
    int i = get_global_id(0), quotient;
    x[i] = remquo(x[i] * (i & 1 ? 90 : -90), i & 2 ? 1.5f : -1.5f, &quotient);
    low[i] = quotient % 128;
}

//! special_values 16 16 float[64]
kernel void special_values(global float *out) {
    const float special[] = {0, 1, INFINITY, NAN};
    int i = get_global_id(0);
    float x = special[i / 4], y = special[i % 4];
    out[4 * i] = powr(x, y);
    out[4 * i + 1] = rootn(i / 4 - 1.0f, i % 4 - 1);
    out[4 * i + 2] = normalize((float2)(-special[i % 3], 3)).x + normalize((float2)(i & 1 ? FLT_MAX : 1e-42f)).x;
    out[4 * i + 3] = (ilogb(x) == FP_ILOGB0) + 2 * (ilogb(x) == FP_ILOGBNAN);
}

//! poles 4 4 float[4]
kernel void poles(global float *out) { out[get_global_id(0)] = tanpi(get_global_id(0) + 0.5f); }

//! features 1 1 int[1]
kernel void features(global int *sum) {
    *sum = 0;
#ifdef __IMAGE_SUPPORT__
    *sum += 1;
#endif
#ifdef __opencl_c_fp64
    *sum += 2;
#endif
}

//! no_items 0 16 int[1]
kernel void no_items(global int *out) { out[get_global_id(0)] = 1; }
