/* Support for a kernel that the user wrote for one work-item, as in OpenCL. Its group is a gang of one worker. */

#undef ACC_KERNEL
#define ACC_KERNEL ACC_ANY_SHAPE

#define acc_item() acc_lane

/* Procedures that do little here, and have an `acc_checked_` form in the checked variant. The program's real device
 * does the printing, and a copy between local and global memory is made at once. */
#define acc_memory_fence(fences) ((void)(fences), acc_fence())
#define acc_print(value) ((void)(value))
#define acc_checked_print(context, site, value) acc_print(value)
#define acc_begin_copy(to, from, bytes, event) 1
#define acc_await(event) ((void)(event))

/* In OpenCL, a division by zero gives some value and does no harm. */
ACC_DEVICE long long acc_nonzero(long long divisor) { return divisor ? divisor : 1; }

/* Barriers cannot hang. Every one of them is the same rendezvous, and so is the kernel's end, so the
 * whole group always arrives. There the work-items compare where they have come from, and if they
 * differ, all of them quit. */
typedef volatile struct {
    unsigned barrier, diverged, is_last;
} acc_barrier_state;

#define acc_group_state() ((acc_barrier_state *)acc_slots())

ACC_DEVICE void acc_init_barriers(void) {
    if (acc_lane == 0) acc_group_state()->diverged = 0, acc_group_state()->is_last = 0;
}

ACC_DEVICE void acc_mark_last_barrier(void) {
    if (acc_lane == 0) acc_group_state()->is_last = 1;
}

/* Returns the barrier that the group's first work-item is at. */
ACC_COLD unsigned acc_arrive(unsigned barrier) {
    if (acc_lane == 0) acc_group_state()->barrier = barrier;
    acc_rendezvous();
    return acc_group_state()->barrier;
}

ACC_COLD void acc_depart(acc_bool differs) {
    if (differs) acc_group_state()->diverged = 1;
    acc_rendezvous();
    if (acc_group_state()->diverged) ACC_QUIT();
}

ACC_DEVICE void acc_group_barrier(unsigned barrier) { acc_depart(acc_arrive(barrier) != barrier); }

/* Takes part in each barrier, for a thread that has no work-item because its group is smaller than its gang. */
ACC_COLD void acc_idle_at_barriers(void) {
    for (unsigned is_last = 0; !is_last; acc_depart(0)) {
        acc_rendezvous();
        is_last = acc_group_state()->is_last;
    }
}
