/* More hooks of the checked variant, for a work-item's barriers and its own memory. */

/* `PRIVATE` in runtime/probe.rs: with a variable's number, it stands for an area in a report. */
#define ACC_PRIVATE_AREA (1ull << 32)

/* One of the work-item's variables that is indexed or pointed to. A function puts its own in front of
 * its callers'. */
struct acc_private {
    char *start;
    unsigned size, variable;
    /* Whether each byte has a value. Null if all have. */
    char *is_set;
    struct acc_private *next;
};

/* As `acc_access`. The place must be in `variable`, or in any if that is negative. */
ACC_COLD void *acc_private_access(acc_probe *probe, void *place, acc_word size, unsigned site, int variable, int how) {
    struct acc_private *own = probe->privates;
    while (own && (variable < 0 ? (acc_word)((char *)place - own->start) >= own->size : own->variable != (unsigned)variable))
        own = own->next;
    acc_word start = own ? (acc_word)own->start : 0, offset = (acc_word)place - start;
    acc_word area = own ? ACC_PRIVATE_AREA | own->variable : probe->log->first_sorted;
    if (!own || offset > own->size || size > own->size - offset) {
        acc_note(*probe, ACC_OUTSIDE, site, (acc_word)place, area, start, 0);
        return how & ACC_WRITES ? probe->log->sink : probe->log->zeros;
    }
    if (!own->is_set || !size) return place;
    char *is_set = own->is_set + offset;
    if (how & ACC_WRITES)
        for (acc_word at = 0; at < size; at++) is_set[at] = 1;
    else if (!is_set[0] && !(how & ACC_BIT_FIELD) && !is_set[size / 2] && !is_set[size - 1])
        acc_note(*probe, ACC_UNSET, site, (acc_word)place, area, start, 0);
    return place;
}

/* For a pointer that may lead anywhere. */
ACC_DEVICE void *acc_any_access(acc_probe *probe, void *place, acc_word size, unsigned site, int hint, int how, unsigned hash) {
    return acc_is_private(place) ? acc_private_access(probe, place, size, site, -1, how)
                                 : acc_examine(*probe, place, size, site, hint, how, hash);
}

/* A subscript can leave its dimension and stay inside the array. */
ACC_DEVICE void acc_subscript(acc_probe *probe, acc_word index, acc_word extent, unsigned site) {
    if (index >= extent) acc_note(*probe, ACC_PAST_DIMENSION, site, index, probe->log->first_sorted, extent, 0);
}

/* With one worker to a gang, both of a shadow word's counts of barriers serve as one. */
ACC_DEVICE unsigned acc_one_more(unsigned count) { return count >> 8 == 255 ? count : count + 1 + ((count & 255) == 254); }

ACC_COLD void acc_checked_meet(acc_probe *probe, unsigned site, int fences) {
    unsigned first = acc_arrive(site);
    if (first != site) acc_note(*probe, ACC_DIVERGED, site, 0, probe->log->first_sorted, 0, first << 3);
    acc_depart(first != site);
    if (fences & 1) probe->local_barriers = acc_one_more(probe->local_barriers);
    if (fences & 2) probe->barriers = acc_one_more(probe->barriers);
}
