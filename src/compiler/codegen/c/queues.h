/* Finds accesses that meet another queue's pending work. runner/runtime/queues/marks.rs explains the marks. */

/* The kinds of use, as in runner/runtime/queues/footprints.rs. Two conflict if together they have all the bits of a
 * write. */
enum { ACC_USE_ATOMIC_READ = 1, ACC_USE_READ = 3, ACC_USE_ATOMIC_WRITE = 5, ACC_USE_WRITE = 7, ACC_PENDING_SHIFT = 4 };

/* The base-2 logarithm of the number of marks in a group. */
enum { ACC_GROUP_SHIFT = 14 };

/* Checks an access to the area of this number, which has marks. */
ACC_DEVICE void acc_check_queues(acc_context *context, acc_word number, acc_word address, acc_word size, unsigned site, int how) {
    const acc_log *log = context->log;
    const unsigned use = how & ACC_ATOMIC ? (how & ACC_WRITES ? ACC_USE_ATOMIC_WRITE : ACC_USE_ATOMIC_READ)
                                          : (how & ACC_WRITES ? ACC_USE_WRITE : ACC_USE_READ);
    const acc_word shift = log->mark_shift;
    for (acc_word element = address >> shift; size && element << shift < address + size; element++) {
        unsigned char *place = (unsigned char *)(log->areas[number].marks + element), mark = *place;
        const unsigned pending = mark >> ACC_PENDING_SHIFT;
        if (pending && (pending | use) == ACC_USE_WRITE)
            acc_add_report(context, ACC_UNWAITED, site, element << shift < address ? address : element << shift, number, use, 0);
        if (!(~mark & use)) continue;
        *place = mark | use;
        unsigned char *flag = (unsigned char *)(log->areas[number].group_flags + (element >> ACC_GROUP_SHIFT));
        if (!*flag) *flag = 1;
    }
}
