// Sound kernels in OpenCL C 3.0, with relaxed mathematics. The first reads values that it never uses.

// PoCL and NVIDIA lack the collective functions, so the device gets their results another way.
#ifdef __clang__
#define COLLECTIVE(call, result) result
#else
#define COLLECTIVE(call, result) call
#endif

//! padded 16 16 int[16] 11
kernel void padded(global int *a, int n) {
    local int tile[16];
    int own = get_local_id(0);
    if (own < n) tile[own] = a[own];
    barrier(CLK_LOCAL_MEM_FENCE);
    int sum = tile[own] + tile[own / 2];
    if (own < n) a[own] = sum;
}

//! collectives 32 16 int[256] int[2] float[32]
kernel void collectives(global int *out, global atomic_int *counts, global float *angles) {
    int own = get_local_linear_id(), i = get_global_linear_id();
    out += 8 * i;
    out[0] = COLLECTIVE(work_group_reduce_add(own), 120);
    out[1] = COLLECTIVE(work_group_scan_exclusive_add(2), 2 * own);
    out[2] = COLLECTIVE(work_group_scan_inclusive_max(-1.0f * (own ^ 1)), -(own == 0));
    out[3] = COLLECTIVE(work_group_scan_exclusive_min(own), own ? 0 : INT_MAX);
    out[4] = COLLECTIVE(work_group_broadcast(i, 3), i - own + 3);
    out[5] = COLLECTIVE(work_group_any(own == 7) + 2 * work_group_all(own), 1);
    out[6] = get_enqueued_local_size(0);
    work_group_barrier(CLK_GLOBAL_MEM_FENCE);
    atomic_fetch_add_explicit(counts, own, memory_order_relaxed, memory_scope_device);
    atomic_fetch_max_explicit(counts + 1, 3 * i, memory_order_relaxed, memory_scope_device);
    angles[i] = sin(100 * angles[i]) + pow(angles[i] + 1, 2.5f) / exp(angles[i]);
}
