/* The checked variant's log, and what each thread keeps while it runs. The hooks that fill the log
 * are in the files that compiler/codegen/checked/mod.rs lists.
 * runner/runtime/launch/probe/log.rs mirrors these structures. */

typedef unsigned long long acc_word;

enum { ACC_DEPTH = 4, ACC_REPORTS = 1024, ACC_WITNESSES = 16, ACC_SPARE = 1 << 16 };

/* `Problem` in runner/runtime/launch/probe/log.rs. */
enum { ACC_OUTSIDE, ACC_UNMAPPED, ACC_UNSET, ACC_OLD, ACC_RACE, ACC_SAME_VALUE, ACC_CARRIED_IN, ACC_CARRIED_OUT, ACC_UNWAITED,
       ACC_DIVERGED, ACC_MISALIGNED, ACC_FORBIDDEN, ACC_PAST_DIMENSION, ACC_UNSET_COPIED, ACC_CONSEQUENCE, ACC_COPY_PENDING,
       ACC_COPY_ABANDONED, ACC_PAST_BOUNDS, ACC_NON_FINITE, ACC_PROBLEMS };

/* How a site accesses memory. A bit-field's site names all the bytes of its run of bit-fields. A
 * dependent site's address is worked out from values in memory. Above these flags are the low bits
 * that the address must not have. */
enum { ACC_WRITES = 1, ACC_ATOMIC = 2, ACC_AGGREGATE = 4, ACC_UNRACED = 8, ACC_BIT_FIELD = 16, ACC_DEPENDENT = 32,
       ACC_ALIGNMENT_SHIFT = 8 };

/* A range of device memory that the launch may reach. */
typedef struct {
    acc_word start, end;
    unsigned char *validity;
    acc_word *shadow;
    acc_word shift;
    /* The start of the mapping or variable, from which its shadow and its blocks count. */
    acc_word origin;
    /* For a large area, as in runner/runtime/launch/probe/blocks.rs: a flag for each block that is written, and unless
     * all blocks have a shadow, each one's slot there from 1. */
    acc_word block_shift;
    unsigned char *written;
    const unsigned *slots;
    /* One more than a site that has made a byte newer than the host's. */
    acc_word renewed;
    /* Where the mark of address 0 would be, and its group's flag, if it has marks of what queues use. */
    acc_word marks, group_flags;
    /* The area's size if it has validity but neither shadow nor marks, and otherwise 0. */
    acc_word plain_bytes;
    /* Its size if it has validity, a whole shadow, and nothing else that an access must heed. Otherwise 0. */
    acc_word shadowed_bytes;
    /* Its size if it is exclusive, has validity, and has nothing else that a write must heed. Otherwise 0. */
    acc_word rewritable_bytes;
    /* For a variable in scratch memory: how far apart its instances are, their size, and the scope that shares one. */
    acc_word stride, instance_bytes, team;
    /* Bit 0 is set if the area must not be read, and bit 1 if it must not be written. */
    acc_word forbidden;
    /* Whether no two iterations share any of its bytes, so that it is written without a shadow. */
    acc_word is_exclusive;
    /* Whether the area lasts only for the launch. */
    acc_word is_temporary;
    /* For an OpenCL buffer, a mark for each byte that has been read, and one for each that has been written. */
    unsigned char *uses[2];
} acc_area;

typedef struct {
    acc_word problem, site, call, address, area, first, second, barrier;
    long long iteration[ACC_DEPTH];
} acc_report;

typedef struct {
    acc_word report_count, witness_count, area_count, first_sorted, memory_start, memory_end, mark_shift;
    /* Set by a thread that has passed more barriers than a shadow word can count. */
    acc_word is_out_of_epochs;
    /* Set by the thread that has reported `ACC_NON_FINITE`, which a kernel does once. */
    acc_word has_non_finite;
    /* For each site, a bit for each problem that it has reported. */
    unsigned *seen;
    /* For a kernel whose atomics order other accesses: see synchronization.h. */
    struct acc_clock *clocks;
    /* Where each field of a shadow word starts: see races.h. */
    unsigned char shifts[8];
    /* Accesses whose iterations are wanted, by their `address` and `first`. */
    acc_report witnesses[ACC_WITNESSES];
    acc_report reports[ACC_REPORTS];
    /* Where refused reads and writes go instead. */
    char zeros[ACC_SPARE], sink[ACC_SPARE];
    /* One for each of the kernel's parameters, and from `first_sorted` on all of them in order. */
    acc_area areas[1];
} acc_log;

/* A thread's logical clock. Its epoch rises at each barrier and fence. The other fields are for synchronization.h. */
struct acc_clock {
    unsigned epoch;
#if ACC_SYNCHRONIZES
    /* The latest time that the thread has acquired, and the epoch after its last fence of each kind of memory. */
    unsigned time, fenced[2];
    acc_word locations;
#endif
};

/* An `async_work_group_copy` that nothing has waited for. */
struct acc_copy {
    acc_word to, from, bytes;
    unsigned event, site;
};

/* The state of one thread in the checked variant. */
typedef struct {
    acc_log *log;
    /* The fields of a shadow word that name the thread. */
    acc_word thread;
    struct acc_clock clock;
    /* Accesses of this gang from before these epochs are ordered before the thread's next, in global memory and
     * in local memory. So are this worker's from before `worker_ordered`. */
    unsigned ordered[2], worker_ordered;
    /* The calls that the thread is in, or was last in: see checked/calls.rs. */
    acc_word call;
    /* In a work-item, the epoch after the last barrier that the user wrote, above that barrier's site. */
    acc_word barrier;
    /* The iteration has used an unset value, or the zero that a refused read gave. */
    unsigned is_misled;
    long long iteration[ACC_DEPTH];
    /* The origin of the last stale byte that a struct brought into the thread's local variables. */
    acc_word stale;
    struct acc_private *privates;
#if ACC_SYNCHRONIZES
    /* The epoch after the last barrier, whatever memory that orders. */
    unsigned barrier_epoch;
    /* Whether the thread has made an access since its last fence, and the last one's address if that was atomic. */
    unsigned has_accessed;
    acc_word last_atomic;
#endif
#if ACC_COPIES
    unsigned copy_count, last_event;
    struct acc_copy copies[ACC_COPIES];
#endif
} acc_context;

/* Adds a report to the log. Only the first of each problem at each site is kept. In a routine, an access outside its
 * area is kept for several callers, since each may have passed a wrong argument. */
ACC_COLD void acc_add_report(acc_context *context, unsigned problem, unsigned site, acc_word address, acc_word area, acc_word first,
                       acc_word second) {
    acc_log *log = context->log;
    unsigned bits = 1u << problem | (problem == ACC_OUTSIDE ? 1u << (ACC_PROBLEMS + context->call % (32 - ACC_PROBLEMS)) : 0);
    if ((*(volatile unsigned *)&log->seen[site] & bits) == bits) return;
    if ((acc_fetch_or_u32(&log->seen[site], bits) & bits) == bits) return;
    acc_word number = acc_fetch_add_u64(&log->report_count, 1);
    if (number >= ACC_REPORTS) return;
    acc_report report = {problem, site, context->call, address, area, first, second, ACC_WORK_ITEM ? context->barrier : 0, {0}};
    for (int depth = 0; depth < ACC_DEPTH; depth++) report.iteration[depth] = context->iteration[depth];
    log->reports[number] = report;
}

/* Whether a fault of this access may only follow from one that has been reported. */
ACC_DEVICE acc_bool acc_is_consequence(acc_context *context, int how) { return how & ACC_DEPENDENT && context->is_misled; }

/* Reports an access that must not go ahead, and returns the place that it gets instead. */
ACC_COLD void *acc_refuse(acc_context *context, unsigned problem, unsigned site, acc_word address, acc_word area, acc_word start,
                          int how) {
    acc_add_report(context, acc_is_consequence(context, how) ? (unsigned)ACC_CONSEQUENCE : problem, site, address, area, start, 0);
    if (how & ACC_WRITES) return context->log->sink;
    context->is_misled = 1;
    return context->log->zeros;
}
