#include "twins.h"

//! no_guard 64 16 float[60]:ro float[60]:wo 60
kernel void no_guard(global const float *a, global float *b, int n) {
    int i = get_global_id(0);
    if (EITHER(true, i < n)) b[i] = a[i % n]; // out-of-bounds: outside the 240 bytes of `b`
}

//! before_the_start 64 16 float[64]:ro float[64]
kernel void before_the_start(global const float *a, global float *b) {
    int i = get_global_id(0);
    b[i] = a[EITHER(i - 1, max(i - 1, 0))]; // out-of-bounds: work-item 0 reads `a[-1]`
}

//! far_away 16 16 int[16] int[4096]
kernel void far_away(global int *a, global int *b) {
    global int *row = a + get_global_id(0);
    row[EITHER(get_global_id(0) == 7 ? 1000 : 0, 0)] = b[0]; // out-of-bounds: writes `a[1007]`
}

//! halo 32 16 float[32]
kernel void halo(global float *a) {
    local float tile[EITHER(16, 17)];
    int own = get_local_id(0);
    tile[own + 1] = a[get_global_id(0)]; // out-of-bounds: writes `tile[16]`, outside the 64 bytes of local memory
    barrier(LOCAL);
    a[get_global_id(0)] = tile[max(own, 1)];
}

//! into_the_next_row 4x4 4x4 int[16]
kernel void into_the_next_row(global int *a) {
    local int tile[5][4];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = x;
    if (y == 0) tile[4][x] = 0;
    barrier(LOCAL);
    a[4 * y + x] = tile[y][EITHER(x + 1, (x + 1) % 4)]; // out-of-bounds: the subscript 4, in a dimension of 4
}

//! short_argument 32 16 int[32] local[8]
kernel void short_argument(global int *a, local int *scratch) {
    int own = get_local_id(0);
    if (EITHER(true, own < 8)) scratch[own] = own; // out-of-bounds: the 32 bytes of local memory
    barrier(LOCAL);
    a[get_global_id(0)] = scratch[own / 2];
}

void fill(int *values, int count) {
    for (int k = 0; k < count; k++) values[k] = k; // out-of-bounds: the private variable `window`
}

//! private_array 16 16 int[16] 4
kernel void private_array(global int *a, int n) {
    int window[4];
    fill(window, EITHER(n + 1, n));
    a[get_global_id(0)] = window[a[get_global_id(0)] % 4];
}

constant float weights[] = {0.25f, 1.0f / 2, 0.25f};

//! constant_table 16 16 float[16]
kernel void constant_table(global float *a) {
    int i = get_global_id(0);
    a[i] *= weights[i % EITHER(4, 3)]; // out-of-bounds: reads `weights[3]`
}

//! vector_tail 16 16 float[62]:ro float[16]
kernel void vector_tail(global const float *a, global float *b) {
    int i = get_global_id(0);
    if (i < EITHER(16, 15)) b[i] = dot(vload4(i, a), (float4)1); // out-of-bounds: work-item 15 reads `a[6
}

//! null_buffer 16 16 int[16] null
kernel void null_buffer(global int *a, global int *optional) {
    if (EITHER(true, optional)) a[get_global_id(0)] = optional[0]; // out-of-bounds: a null pointer
}

//! misaligned 4 4 float[20]:ro float[16]
kernel void misaligned(global const float *a, global float4 *b) {
    int i = get_global_id(0);
    b[i] = *(global const float4 *)(a + EITHER(i, 4 * i)); // invalid-access: not aligned
}

//! read_only_buffer 16 16 int[16]:ro int[16]
kernel void read_only_buffer(global int *a, global int *b) {
    EITHER(a, b)[get_global_id(0)] = 1; // invalid-access: CL_MEM_READ_ONLY
}

//! write_only_buffer 16 16 int[16]:wo
kernel void write_only_buffer(global int *a) {
    a[get_global_id(0)] EITHER(+=, =) 1; // invalid-access: CL_MEM_WRITE_ONLY
}
