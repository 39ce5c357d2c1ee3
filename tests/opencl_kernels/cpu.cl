// Faults that need a CPU's runtime: its large groups, and the translation as its reference.
#include "twins.h"

//! far_neighbour 8192 4096 int[8192]
kernel void far_neighbour(global int *a) {
    local int tile[4096];
    int own = get_local_id(0);
    tile[own] = a[get_global_id(0)]; // race: a barrier is missing
    EITHER(, barrier(LOCAL));
    a[get_global_id(0)] = tile[own ^ 2048];
    // The device may lack this function.
#ifndef __clang__
    a[get_global_id(0)] += work_group_scan_exclusive_add(1) - own;
#endif
}

//! signed_overflow 16 16 int[16] 2147483647
kernel void signed_overflow(global int *a, int most) { // mismatch: `a` differs
    int next = EITHER(most + 1, (uint)most + 1);
    a[get_global_id(0)] = next > most;
}
