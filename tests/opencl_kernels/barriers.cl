#include "twins.h"

//! under_a_test 32 16 int[32]
kernel void under_a_test(global int *a) {
    if (EITHER(get_local_id(0) < 8, get_group_id(0) < 1)) barrier(GLOBAL); // barrier-divergence: ends while
    a[get_global_id(0)] = 1;
}

//! early_return 32 16 int[32] 27
kernel void early_return(global int *a, int n) {
    local int first;
    int i = get_global_id(0);
    EITHER(if (i >= n) return, );
    if (get_local_id(0) == 0) first = a[i];
    barrier(LOCAL); // barrier-divergence: ends while
    if (i < n) a[i] -= first;
}

//! uneven_loop 16 16 int[16] 40
kernel void uneven_loop(global int *a, int n) {
    int own = get_local_id(0);
    for (int k = EITHER(own, 0); k < n; k += 16) {
        a[own] += k;
        barrier(GLOBAL); // barrier-divergence: waits at this barrier
    }
}

//! one_in_each_branch 16 16 int[16]
kernel void one_in_each_branch(global int *a) {
    int own = get_local_id(0);
    if (own % 2) {
        a[own] = 1;
        EITHER(barrier(GLOBAL), ); // barrier-divergence: at another
    } else {
        a[own] *= 2;
        EITHER(barrier(GLOBAL), );
    }
    EITHER(, barrier(GLOBAL));
}
