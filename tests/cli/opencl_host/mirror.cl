/* Counts down to 0. The work-items from `count` on do nothing. */
kernel void mirror(global int *numbers, int count) {
    int own = get_local_id(0);
    if (own >= count) return;
    barrier(CLK_GLOBAL_MEM_FENCE);
    numbers[count - 1 - own] = own;
}
