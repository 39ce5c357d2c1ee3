/* The checked variant's hooks, which see every access to memory.
 *
 * Races are found from the accesses and not from their outcome. Each granule of memory that a launch
 * may write has three shadow words: its last writer and two of its readers. A word says which thread
 * made the access and how many barriers it had passed, which is enough to tell whether anything
 * ordered two accesses. runtime/probe/log.rs mirrors these structures. */

typedef unsigned long long acc_word;

enum { ACC_DEPTH = 4, ACC_REPORTS = 128, ACC_WITNESSES = 16, ACC_SITES = 1 << 13, ACC_SPARE = 1 << 16 };

/* `Problem` in runtime/probe/log.rs. */
enum { ACC_OUTSIDE, ACC_UNMAPPED, ACC_UNSET, ACC_OLD, ACC_RACE, ACC_SAME_VALUE, ACC_CARRIED_IN, ACC_CARRIED_OUT, ACC_UNWAITED,
       ACC_DIVERGED, ACC_MISALIGNED, ACC_FORBIDDEN, ACC_PAST_DIMENSION };

/* What a byte of device memory holds: `Validity` in runtime/memory.rs. */
enum { ACC_IS_SHARED, ACC_IS_UNSET, ACC_IS_OLD, ACC_IS_NEW };

/* How a site accesses memory. A bit-field's site names bytes that other fields share. Above
 * these are the low bits that its address must not have. */
enum { ACC_WRITES = 1, ACC_ATOMIC = 2, ACC_AGGREGATE = 4, ACC_UNRACED = 8, ACC_BIT_FIELD = 16, ACC_ALIGNMENT_SHIFT = 8 };

/* A stretch of device memory that the launch may reach. */
typedef struct {
    acc_word start, end;
    unsigned char *validity;
    acc_word *shadow;
    acc_word shift;
    /* One more than the site that last made a byte newer than the host's. */
    acc_word renewed;
    /* For each word, the last asynchronous operations that wrote and read it. */
    acc_word tags;
    /* Its size if it has validity but neither shadow nor tags, and otherwise 0. */
    acc_word plain_bytes;
    /* For a work-group's local memory: how far apart the groups' instances are, and their size. */
    acc_word stride, instance_bytes;
    /* Bit 0 if it must not be read, and bit 1 if it must not be written. */
    acc_word forbidden;
} acc_area;

typedef struct {
    acc_word problem, site, address, area, own, other;
    long long iteration[ACC_DEPTH];
} acc_report;

typedef struct {
    acc_word report_count, witness_count, area_count, first_sorted, memory_start, memory_end, own_tag;
    acc_report reports[ACC_REPORTS];
    /* Accesses whose iterations are wanted, by their `address` and `own`. */
    acc_report witnesses[ACC_WITNESSES];
    /* A bit for each tag whose operation is not ordered before this launch. */
    acc_word unordered[1 << 10];
    unsigned seen[ACC_SITES];
    /* Where refused reads and writes go instead. */
    char zeros[ACC_SPARE], sink[ACC_SPARE];
    /* One for each of the kernel's parameters, and from `first_sorted` on all of them in order. */
    acc_area areas[1];
} acc_log;

/* Each thread has one. */
typedef struct {
    acc_log *log;
    /* The barriers that it has passed, as a shadow word has them, and those that order local memory. */
    unsigned thread, barriers, local_barriers;
    long long iteration[ACC_DEPTH];
    struct acc_private *privates;
} acc_probe;

/* A shadow word, from its top: gang 16, thread 10, gang barriers 8, worker barriers 8, hash of the
 * value 6, site 13, atomic 1, writes 1, and a bit that is always set. Gangs 2^16 apart look alike,
 * and barriers stop counting at 255; either can hide a race but never make one up. A gang of over 1024
 * threads takes two of the gang's bits for them. */
#define ACC_HASH_BITS (63ull << 16)
#define ACC_THREAD_BITS (acc_lanes > 1024 ? 12 : 10)

ACC_DEVICE acc_bool acc_same_gang(acc_word a, acc_word b) { return (a ^ b) >> (38 + ACC_THREAD_BITS) == 0; }

ACC_DEVICE acc_probe acc_start_probe(acc_log *log) {
    acc_probe probe = {log, ((unsigned)acc_gang() << ACC_THREAD_BITS | acc_thread_number) % (1 << 26), 0, 0, {0}, 0};
    return probe;
}

ACC_DEVICE void acc_passed(acc_probe *probe, int team) {
    unsigned gang = probe->barriers >> 8, worker = probe->barriers & 255;
    probe->barriers = team == ACC_GANG ? (gang + (gang < 255)) << 8 : probe->barriers + (worker < 255);
}

ACC_DEVICE acc_bool acc_unordered(acc_word a, acc_word b) {
    if (!a || a >> 38 == b >> 38) return 0;
    if (!acc_same_gang(a, b)) return 1;
    if ((a >> 30 & 255) != (b >> 30 & 255) || (a >> 30 & 255) == 255) return 0;
    if ((a >> 38 & 1023) / acc_lanes != (b >> 38 & 1023) / acc_lanes) return 1;
    return (a >> 22 & 255) == (b >> 22 & 255) && (a >> 22 & 255) != 255;
}

ACC_DEVICE acc_bool acc_conflict(acc_word a, acc_word b) { return acc_unordered(a, b) && !(a & b & 4); }

/* Only the first of each problem at each site is kept. */
ACC_COLD void acc_note(acc_probe probe, unsigned problem, unsigned site, acc_word address, acc_word area, acc_word own,
                       acc_word other) {
    acc_log *log = probe.log;
    if (*(volatile unsigned *)&log->seen[site] >> problem & 1) return;
    if (acc_fetch_or_u32(&log->seen[site], 1u << problem) >> problem & 1) return;
    acc_word number = acc_fetch_add_u64(&log->report_count, 1);
    if (number >= ACC_REPORTS) return;
    acc_report report = {problem, site, address, area, own, other, {0}};
    for (int depth = 0; depth < ACC_DEPTH; depth++) report.iteration[depth] = probe.iteration[depth];
    log->reports[number] = report;
}

ACC_COLD void acc_testify(acc_probe probe, acc_word address, acc_word own) {
    for (acc_report *witness = probe.log->witnesses; witness < probe.log->witnesses + probe.log->witness_count; witness++) {
        if (witness->address != address || (witness->own ^ own) & ~ACC_HASH_BITS) continue;
        for (int depth = 0; depth < ACC_DEPTH; depth++) witness->iteration[depth] = probe.iteration[depth];
        witness->problem = 1;
    }
}

/* Each side publishes its own access before it looks for the other's, so one of them sees both. */
ACC_DEVICE void acc_race(acc_probe *probe, acc_word *shadow, acc_word address, acc_word area, unsigned site, acc_word own) {
    volatile acc_word *words = shadow;
    acc_word other = 0;
    if (probe->log->witness_count) acc_testify(*probe, address, own);
    if (own & 2) {
        /* Atomics hide nothing from each other, so the plain write that they follow joins the readers. */
        acc_word plain = own & 4 ? words[0] : 0, displaced = 0;
        if (plain && !(plain & 4)) {
            displaced = acc_exchange(shadow + 2, plain);
            acc_fence();
        }
        acc_word writer = acc_exchange(shadow, own);
        if (acc_conflict(writer, own)) {
            acc_bool same = !((writer ^ own) & ACC_HASH_BITS) && !((writer | own) & 4);
            acc_note(*probe, same ? ACC_SAME_VALUE : ACC_RACE, site, address, area, own, writer);
        }
        acc_word first = words[1], second = words[2];
        other = acc_conflict(first, own) ? first : acc_conflict(displaced, own) ? displaced : second;
    } else {
        /* The second reader is one that the first says nothing about, from another gang if any is. */
        acc_word first = words[1], second = acc_unordered(first, own) ? own : 0;
        if (!second && first != own) {
            second = acc_exchange(shadow + 1, first = own);
            if (!acc_unordered(second, own)) second = 0;
        }
        if (second && (!acc_unordered(words[2], first) || (acc_same_gang(words[2], first) && !acc_same_gang(second, first))))
            acc_exchange(shadow + 2, second);
        other = words[0];
    }
    if (acc_conflict(other, own)) acc_note(*probe, ACC_RACE, site, address, area, own, other);
}

ACC_DEVICE acc_word acc_search(acc_log *log, acc_word address) {
    acc_word low = log->first_sorted, high = log->area_count;
    while (high - low > 1) {
        acc_word middle = (low + high) / 2;
        if (log->areas[middle].start <= address) low = middle; else high = middle;
    }
    return low;
}

/* Returns `place` if the access may go ahead. `hint` is the area that it must be in, if that is known. */
ACC_COLD void *acc_examine(acc_probe thread, void *place, acc_word size, unsigned site, int hint, int how, unsigned hash) {
    acc_probe *probe = &thread;
    acc_log *log = probe->log;
    acc_word address = (acc_word)place;
    acc_bool in_memory = address - log->memory_start < log->memory_end - log->memory_start;
    /* String constants lie outside device memory too. */
    if (hint < 0 && !in_memory && (acc_is_private(place) || (size == 1 && !how && address > 4096))) return place;
    acc_word number = hint < 0 ? acc_search(log, address) : (acc_word)hint;
    acc_area *area = &log->areas[number];
    acc_word start = area->start, low = start, end = area->end;
    if (area->stride) end = (low += acc_gang() * area->stride) + area->instance_bytes;
    acc_bool is_outside = address < low || address > end || size > end - address;
    if (is_outside || (address - low) & how >> ACC_ALIGNMENT_SHIFT) {
        unsigned problem = !is_outside ? ACC_MISALIGNED : (hint < 0 ? in_memory : end != 0) ? ACC_OUTSIDE : ACC_UNMAPPED;
        acc_note(*probe, problem, site, address, number, low, 0);
        return how & ACC_WRITES ? log->sink : log->zeros;
    }
    acc_bool reads = how & ACC_ATOMIC ? hash : !(how & ACC_WRITES);
    if (area->forbidden & (reads | (how & ACC_WRITES) << 1)) acc_note(*probe, ACC_FORBIDDEN, site, address, number, 0, 0);
    if (area->validity && size) {
        unsigned char *validity = area->validity + (address - start), first = validity[0];
        if (reads && !(how & ACC_BIT_FIELD) && (first == ACC_IS_UNSET || first == ACC_IS_OLD) &&
            (!(how & ACC_AGGREGATE) || (validity[size / 2] == first && validity[size - 1] == first)))
            acc_note(*probe, first == ACC_IS_UNSET ? ACC_UNSET : ACC_OLD, site, address, number, 0, 0);
        /* A write where there is no shadow may be one that nobody foresaw, and is always told of. */
        if (how & ACC_WRITES && (first != ACC_IS_NEW || how & ACC_AGGREGATE || !area->shadow)) {
            for (acc_word at = 0; at < size; at++) validity[at] = ACC_IS_NEW;
            if (area->renewed != site + 1) area->renewed = site + 1;
        }
    }
    if (area->tags && size >= 4 && !(how & (ACC_ATOMIC | ACC_BIT_FIELD))) {
        unsigned short *tags = (unsigned short *)((area->tags + (address - start)) & ~3ull);
        for (int role = 0; role <= (how & ACC_WRITES); role++)
            if (log->unordered[tags[role] / 64] >> tags[role] % 64 & 1)
                acc_note(*probe, ACC_UNWAITED, site, address, number, tags[role], 0);
        for (acc_word word = 0; log->own_tag && word < size / 4; word++) tags[2 * word + !(how & ACC_WRITES)] = log->own_tag;
    }
    acc_word *shadow = area->shadow, shift = area->shift;
    if (shadow && !(how & (ACC_UNRACED | ACC_BIT_FIELD))) {
        acc_word own = (acc_word)probe->thread << 38 | (acc_word)(area->stride ? probe->local_barriers : probe->barriers) << 22 |
                       (hash & 63) << 16 | site << 3 | (how & 3) << 1 | 1;
        for (acc_word at = 0; at < size >> shift; at++)
            acc_race(probe, shadow + 3 * (((address - start) >> shift) + at), address + (at << shift), number, site, own);
    }
    return place;
}

/* The same, with the commonest case inline: a sound read of what nothing in the launch writes. */
ACC_HOOK void *acc_access(acc_probe *probe, void *place, acc_word size, unsigned site, int hint, int how, unsigned hash) {
    if (hint >= 0 && !(how & 255)) {
        const acc_area *area = &probe->log->areas[hint];
        acc_word offset = (acc_word)place - area->start;
        if (offset < area->plain_bytes && size <= area->plain_bytes - offset && !(offset & how >> ACC_ALIGNMENT_SHIFT) &&
            (area->validity[offset] == ACC_IS_SHARED || area->validity[offset] == ACC_IS_NEW))
            return place;
    }
    return acc_examine(*probe, place, size, site, hint, how, hash);
}

ACC_DEVICE unsigned acc_hash(const void *value, unsigned size) {
    acc_word bits = 0;
    memcpy(&bits, value, size < 8 ? size : 8);
    /* Values that differ by less than 61 never look alike. */
    return bits % 61;
}
