#define TILE 4

//! product 8x8 4x4 float[64]:ro float[64]:ro float[64]:wo 8
kernel void product(global const float *a, global const float *b, global float *c, int n) {
    local float rows[TILE][TILE], columns[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int t = 0; t < n; t += TILE) {
        rows[y][x] = a[row * n + t + x];
        columns[y][x] = b[(t + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE); // the tiles are whole
        for (int k = 0; k < TILE; k++)
            sum += rows[y][k] * columns[k][x];
        barrier(CLK_LOCAL_MEM_FENCE); // the tiles are spent
    }
    c[row * n + column] = sum;
}
