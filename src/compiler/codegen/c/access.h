/* The hooks that every access goes through. Each returns the place if the access may go ahead, and otherwise
 * a harmless one. A `source` goes with a value that is only copied: a read fills it in, and a write takes it. */

/* Added to a variable's number, this stands for an area in a report. The runner has it as `PRIVATE`. */
#define ACC_PRIVATE_AREA (1ull << 32)

/* The descriptor of one of the thread's local variables. Those that are pointed to form a list, in which a function's
 * come before its callers'. */
struct acc_private {
    char *start;
    unsigned size, variable;
    /* Null if every byte always has a value. */
    unsigned char *validity;
    struct acc_private *next;
};

/* Checks an access to a place that must be in the variable `local`. */
ACC_COLD void *acc_local_access(acc_context *context, void *place, acc_word size, unsigned site, const struct acc_private *local, int how,
                              unsigned hash, acc_source *source) {
    acc_word offset = (char *)place - local->start, location = ACC_ORIGIN_IN(local->variable) + offset;
    if (offset > local->size || size > local->size - offset)
        return acc_refuse(context, ACC_OUTSIDE, site, (acc_word)place, ACC_PRIVATE_AREA | local->variable, (acc_word)local->start, how);
    if (!local->validity || !size) return place;
    unsigned char *validity = local->validity + offset;
    acc_bool reads = how & ACC_ATOMIC ? hash : !(how & ACC_WRITES);
    if (reads && (how & ACC_AGGREGATE || acc_is_faulty(validity[0]) || acc_is_faulty(validity[size - 1])))
        acc_read_validity(context, validity, size, site, location, how, source);
    if (how & ACC_WRITES && source && source->origin) acc_carry(context, validity, size, site, location, source);
    else if (how & ACC_WRITES) memset(validity, ACC_IS_NEW, size);
    return place;
}

/* Checks an access through a pointer to a local. It must be in an instance of `variable`, or in any local if that is
 * negative. */
ACC_COLD void *acc_private_access(acc_context *context, void *place, acc_word size, unsigned site, int variable, int how, unsigned hash,
                                  acc_source *source) {
    struct acc_private *found = 0;
    for (struct acc_private *local = context->privates; local; local = local->next) {
        acc_word offset = (char *)place - local->start;
        if (variable >= 0 && local->variable != (unsigned)variable) continue;
        if (offset < local->size || (!found && (variable >= 0 || offset == local->size))) found = local;
        if (offset < local->size) break;
    }
    if (!found) return acc_refuse(context, ACC_OUTSIDE, site, (acc_word)place, context->log->first_sorted, 0, how);
    return acc_local_access(context, place, size, site, found, how, hash, source);
}

/* The number of the last area that starts at or below `address`. */
ACC_DEVICE acc_word acc_find_area(acc_log *log, acc_word address) {
    acc_word low = log->first_sorted, high = log->area_count;
    while (high - low > 1) {
        acc_word middle = (low + high) / 2;
        if (log->areas[middle].start <= address) low = middle; else high = middle;
    }
    return low;
}

/* Where this thread's instance of an area starts. */
ACC_DEVICE acc_word acc_instance_start(const acc_area *area) {
    return area->stride ? area->start + acc_instance(area->team) * area->stride : area->start;
}

/* Marks bytes as written, and those of an OpenCL buffer also as read, for runner/runtime/ndrange/uses.rs. */
ACC_DEVICE void acc_mark_use(const acc_area *area, acc_word offset, acc_word size, int how) {
    if ((ACC_WORK_ITEM || how & ACC_WRITES) && area->uses[0]) memset(area->uses[how & ACC_WRITES] + offset, 1, size);
}

/* Flags the blocks that hold some written bytes. */
ACC_DEVICE void acc_flag_blocks(const acc_area *area, acc_word address, acc_word size) {
    acc_word offset = address - area->origin, shift = area->block_shift;
    for (acc_word block = offset >> shift; size && block << shift < offset + size; block++)
        if (!area->written[block]) area->written[block] = 1;
}

/* Checks an access to any place. `hint` is the area that it must be in, if that is known. An atomic's `hash` says
 * whether it uses the old value. */
ACC_COLD void *acc_check_access(acc_context *context, void *place, acc_word size, unsigned site, int hint, int how, unsigned hash,
                           acc_source *source) {
    acc_log *log = context->log;
    acc_word address = (acc_word)place, location = address - log->memory_start;
    acc_bool in_memory = location < log->memory_end - log->memory_start;
    if (hint < 0 && !in_memory && acc_is_private(place)) return acc_private_access(context, place, size, site, -1, how, hash, source);
    /* String constants lie outside device memory too. Only accesses that need no alignment reach them. */
    if (ACC_STRINGS && hint < 0 && !in_memory && !(how >> ACC_ALIGNMENT_SHIFT) && !(how & ACC_WRITES) && address > 4096) return place;
    acc_word number = hint < 0 ? acc_find_area(log, address) : (acc_word)hint;
    acc_area *area = &log->areas[number];
    acc_word low = acc_instance_start(area), end = area->stride ? low + area->instance_bytes : area->end;
    acc_bool is_outside = address < low || address > end || size > end - address;
    if (is_outside || (address - low) & how >> ACC_ALIGNMENT_SHIFT) {
        unsigned problem = !is_outside ? ACC_MISALIGNED : (hint < 0 ? in_memory : end != 0) ? ACC_OUTSIDE : ACC_UNMAPPED;
        /* An address between two areas has most likely left the nearer one. */
        if (hint < 0 && address >= end && number + 1 < log->area_count && area[1].start - address < address - end)
            return acc_refuse(context, problem, site, address, number + 1, acc_instance_start(area + 1), how);
        return acc_refuse(context, problem, site, address, number, low, how);
    }
    acc_bool reads = how & ACC_ATOMIC ? hash : !(how & ACC_WRITES);
    if (area->forbidden & (reads | (how & ACC_WRITES) << 1)) acc_add_report(context, ACC_FORBIDDEN, site, address, number, 0, 0);
    acc_mark_use(area, address - area->start, size, how);
    if (how & ACC_WRITES && area->written) acc_flag_blocks(area, address, size);
    if (area->validity) {
        unsigned char *validity = area->validity + (address - area->start);
        if (reads && !acc_is_valid(validity, size)) acc_read_validity(context, validity, size, site, location, how, source);
        if (how & ACC_WRITES) {
            acc_word origin = source ? source->origin : 0;
            /* A scalar that was never assigned cannot be meant as a result. */
            acc_bool is_result = origin && origin < ACC_READ_AT(0) && !area->stride && !source->validity;
            if (is_result) acc_used_unset(context, site, origin);
            if (origin && !is_result) acc_carry(context, validity, size, site, location, source);
            /* The runner is always told of a write that analysis has not foreseen. */
            acc_bool is_foreseen = area->shadow || area->is_exclusive;
            if (((origin && !is_result) || acc_fill(validity, size, ACC_IS_NEW) || !is_foreseen) && !area->renewed)
                area->renewed = site + 1;
        }
    }
    if (area->marks) acc_check_queues(context, number, address, size, site, how);
#if ACC_COPIES
    acc_check_copies(context, number, address, size, site, how);
#endif
    if (area->shadow && !(how & ACC_UNRACED) && !acc_is_consequence(context, how))
        acc_check_races(context, number, address, size, site, how, hash);
    return place;
}

/* Does all that `acc_check_access` would for the commonest access to what the launch writes: one of a number that is
 * valid, and that no other thread has written, or read before a write. Otherwise it returns false, having done nothing that may not be done twice.
 * It loads all that it needs at once, since a GPU's thread waits for each load that depends on another. */
ACC_DEVICE acc_bool acc_check_unshared(acc_context *context, acc_word address, acc_word size, unsigned site, int hint, int how,
                                       unsigned hash) {
    const acc_log *log = context->log;
    const acc_area *area = &log->areas[hint];
    acc_word offset = address - area->start, bytes = area->shadowed_bytes, in_whole = address - area->origin, shift = area->shift;
    unsigned hash_at = log->shifts[ACC_HASH], epoch_at = log->shifts[ACC_EPOCH], thread_at = log->shifts[ACC_LANE_ROUND];
    acc_word epoch = context->clock.epoch, current = context->thread | epoch << epoch_at | (acc_word)site << 3 | (how & ACC_WRITES) << 1 | 1;
    unsigned char *validity = area->validity + offset, *flags = area->written, *flag = flags + (in_whole >> area->block_shift);
    acc_word *shadow = area->shadow + 3 * (in_whole >> shift);
    if ((offset >= bytes) | (size > bytes - offset) | (size != 1ull << shift) | (size < 4) | ((((acc_word)validity | in_whole) & (size - 1)) != 0) |
        ((epoch + 1) >> (thread_at - epoch_at) != 0) | context->is_misled)
        return 0;

    volatile acc_word *words = shadow;
    acc_word writer = words[0], reader = words[1], second_reader = words[2];
    acc_word marks = size == 4 ? *(const unsigned *)validity * 0x100000001ull : *(const acc_word *)validity;
    acc_bool is_flagged = !flags || *flag;
#define ACC_IS_FOREIGN(word) (((word) != 0) & (((word) ^ current) >> thread_at != 0))
    if (ACC_IS_FOREIGN(writer) | (((writer | reader | second_reader) & 4) != 0)) return 0;
    if (!(how & ACC_WRITES)) {
        if ((marks ^ marks >> 1) & ACC_EACH_BYTE) return 0;
        /* The thread's earlier read in this epoch stands for this one. */
        if ((reader && (reader ^ current) >> epoch_at == 0) || ((second_reader & 3) == 1 && (second_reader ^ current) >> epoch_at == 0)) return 1;
        /* Before the first barrier, nothing orders another thread's read, so this one is the second. */
        acc_bool is_second = ACC_IS_FOREIGN(reader);
        if (is_second ? epoch || second_reader : ACC_IS_FOREIGN(second_reader)) return 0;
        acc_word replaced = is_second ? 0 : reader;
        if (!acc_swap(shadow + 1 + is_second, &replaced, &current, sizeof current)) return 0;
        writer = words[0];
        return !ACC_IS_FOREIGN(writer);
    }
    if (ACC_IS_FOREIGN(reader) | ACC_IS_FOREIGN(second_reader) | (marks != ACC_IS_NEW * ACC_EACH_BYTE)) return 0;
    if (!is_flagged) *flag = 1;
    current |= (acc_word)hash >> (32 - (epoch_at - hash_at)) << hash_at;
    /* Any other thread that has read since this thread's last write in this epoch has seen that write. */
    acc_bool is_repeat = writer && (writer ^ current) >> epoch_at == 0;
    if (!acc_swap(shadow, &writer, &current, sizeof current)) return 0;
    if (is_repeat) return 1;
    reader = words[1], second_reader = words[2];
    return !(ACC_IS_FOREIGN(reader) | ACC_IS_FOREIGN(second_reader));
}

/* Does all that `acc_check_access` would for a write to an exclusive area, over a number that is newer than the host's
 * already. Otherwise it returns false. */
ACC_DEVICE acc_bool acc_check_rewrite(const acc_area *area, acc_word address, acc_word size) {
    acc_word offset = address - area->start, bytes = area->rewritable_bytes, in_whole = address - area->origin;
    unsigned char *validity = area->validity + offset, *flags = area->written, *flag = flags + (in_whole >> area->block_shift);
    if ((offset >= bytes) | (size > bytes - offset) | ((size != 4) & (size != 8)) | ((((acc_word)validity | in_whole) & (size - 1)) != 0))
        return 0;
    acc_word marks = size == 4 ? *(const unsigned *)validity * 0x100000001ull : *(const acc_word *)validity;
    if (flags && !*flag) *flag = 1;
    return marks == ACC_IS_NEW * ACC_EACH_BYTE;
}

/* Whether an access is to one whole number, and stores no faulty value. */
ACC_DEVICE acc_bool acc_is_simple(int how, const acc_source *source) {
    return !ACC_WORK_ITEM && !ACC_SYNCHRONIZES && !(how & (ACC_ATOMIC | ACC_AGGREGATE | ACC_UNRACED | ACC_BIT_FIELD)) &&
           !(source && source->origin);
}

ACC_COLD void *acc_access_in_area(acc_context *context, void *place, acc_word size, unsigned site, int hint, int how, unsigned hash,
                                  acc_source *source) {
    acc_area *area = &context->log->areas[hint];
    acc_word offset = (acc_word)place - area->start;
    if (acc_is_simple(how, source) && how & ACC_WRITES && offset < area->rewritable_bytes && size <= area->rewritable_bytes - offset) {
        if (area->written) acc_flag_blocks(area, (acc_word)place, size);
        if (acc_fill(area->validity + offset, size, ACC_IS_NEW) && !area->renewed) area->renewed = site + 1;
        return place;
    }
    if (acc_is_simple(how, source) && acc_check_unshared(context, (acc_word)place, size, site, hint, how, hash)) return place;
    return acc_check_access(context, place, size, site, hint, how, hash, source);
}

/* As `acc_check_access` for a known area, with the commonest cases inline: a read of valid bytes that have no shadow, and a
 * write to an exclusive area. */
ACC_HOOK void *acc_access(acc_context *context, void *place, acc_word size, unsigned site, int hint, int how, unsigned hash,
                          acc_source *source) {
    const acc_area *area = &context->log->areas[hint];
    if (!(how & (ACC_WRITES | ACC_ATOMIC))) {
        acc_word offset = (acc_word)place - area->start;
        if (offset < area->plain_bytes && size <= area->plain_bytes - offset && !(offset & how >> ACC_ALIGNMENT_SHIFT) &&
            acc_is_valid(area->validity + offset, size)) {
            if (ACC_WORK_ITEM) acc_mark_use(area, offset, size, how);
            return place;
        }
    } else if (acc_is_simple(how, source) && acc_check_rewrite(area, (acc_word)place, size)) {
        return place;
    }
    return acc_access_in_area(context, place, size, site, hint, how, hash, source);
}

/* The record of a run of bit-fields that starts `offset` bytes into it, from what a hook has returned for the run. */
ACC_DEVICE void *acc_record_of(acc_context *context, void *run, acc_word offset) {
    return run == context->log->zeros || run == context->log->sink ? run : (char *)run - offset;
}

/* Reports a subscript that leaves its dimension, even if it stays inside the array. Returns the subscript. */
ACC_HOOK long long acc_subscript(acc_context *context, long long index, acc_word extent, unsigned site, int how) {
    if ((acc_word)index >= extent && !acc_is_consequence(context, how))
        acc_add_report(context, ACC_PAST_DIMENSION, site, index, context->log->first_sorted, extent, 0);
    return index;
}

#define acc_checked_subscript(...) acc_subscript(acc_ctx, __VA_ARGS__)

/* Reports an `offset` from the bound `lower` that lies outside a dimension of the site. Returns `offset`. */
ACC_HOOK long long acc_offset(acc_context *context, long long offset, long long extent, long long lower, unsigned dimension, unsigned site,
                              int how) {
    if ((offset < 0 || offset >= extent) && !acc_is_consequence(context, how))
        acc_add_report(context, ACC_PAST_BOUNDS, site, offset, context->log->first_sorted, (acc_word)(extent < 0 ? 0 : extent) << 8 | dimension, lower);
    return offset;
}

#define acc_checked_offset(...) acc_offset(acc_ctx, __VA_ARGS__)

/* Marks as unset the instance of a variable, in the area `hint`, that is declared again. All threads that share the
 * instance call this. */
ACC_COLD void acc_redeclare(acc_context *context, int hint, int scope) {
    const acc_area *area = &context->log->areas[hint];
    if (!area->validity) return;
    acc_word size = area->instance_bytes, share = (size / acc_size(scope) + 8) & ~7ull, first = acc_rank(scope) * share;
    if (scope != ACC_LANE) acc_barrier(scope);
    if (first < size)
        acc_fill(area->validity + (acc_instance_start(area) - area->start) + first, size - first < share ? size - first : share, ACC_IS_UNSET);
    if (scope != ACC_LANE) acc_barrier(scope);
}
