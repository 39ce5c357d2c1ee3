/* Which bytes of the program's heap blocks and local arrays it has not set yet, so that no fix copies
 * them to the device. It follows shim.c.
 *
 * Each granule of a new object has a mark, which a hook clears at the first write. The mark is a hash of
 * what the granule held, so a library's write shows too. Addresses share marks, and no finding rests on one. */

enum { GRANULE = 16, MARKS = 1 << 26, MAX_HASHED = 128 << 10, MAX_RANGES = 256, MAX_SEARCHED = 4 << 20, SAMPLED_BYTES = 4096 };

/* On pages of their own, since the hooks read them while guard.c has the program's pages protected. */
static unsigned char unset_marks[MARKS] __attribute__((aligned(4096)));

typedef accscope_word __attribute__((may_alias)) eight_marks;
#define EIGHT_ZEROED 0x0101010101010101ul

static inline unsigned char *mark_of(accscope_word address) { return &unset_marks[address / GRANULE % MARKS]; }

/* Never 0, which marks a granule as set. A granule of zeros gives 1. */
static inline unsigned char granule_hash(accscope_word address) {
    const volatile accscope_word __attribute__((may_alias)) *words = (void *)(address / GRANULE * GRANULE);
    return 1 + ((words[0] + 31 * words[1]) * 0x9e3779b97f4a7c15 >> 32) % 255;
}

static inline void mark_set(accscope_word start, size_t size) {
    for (accscope_word at = start / GRANULE * GRANULE; at < start + size; at += GRANULE)
        if (*mark_of(at)) *mark_of(at) = 0;
}

/* A large block is taken to hold zeros, since reading it would make the system map all its pages. */
static void mark_unset(accscope_word start, size_t size) {
    if (size > (size_t)GRANULE * MARKS) size = (size_t)GRANULE * MARKS;
    if (accscope_is_device((void *)start)) return;
    accscope_word at = start / GRANULE * GRANULE, end = start + size;
    for (; at < end && (size <= MAX_HASHED || at % (8 * GRANULE)); at += GRANULE) *mark_of(at) = size > MAX_HASHED ? 1 : granule_hash(at);
    for (; at + 8 * GRANULE <= end; at += 8 * GRANULE) *(eight_marks *)mark_of(at) = EIGHT_ZEROED;
    for (; at < end; at += GRANULE) *mark_of(at) = 1;
}

/* Stages how many parts of a range are not set, and then the start and end of each. The last part
 * covers those for which there is no room. In a large range, a few granules stand for the rest as to a library's writes. */
static void stage_unset(accscope_word start, size_t size) {
    accscope_word *words = (accscope_word *)staging, count = 0;
    int has_changed = 0;
    for (accscope_word at = start / GRANULE * GRANULE; at < start + size; at += GRANULE) {
        if (size <= MAX_SEARCHED || at % SAMPLED_BYTES == 0) has_changed = *mark_of(at) && *mark_of(at) != granule_hash(at);
        if (!*mark_of(at) || has_changed) continue;
        if (!count || (words[2 * count] != at && count < MAX_RANGES)) words[2 * ++count - 1] = at;
        /* Most of a large block is unset, and so passed eight granules at a time. */
        while (size > MAX_SEARCHED && (at + GRANULE) % (8 * GRANULE) == 0 && (at + GRANULE) % SAMPLED_BYTES && at + 9 * GRANULE <= start + size &&
               *(eight_marks *)mark_of(at + GRANULE) == EIGHT_ZEROED)
            at += 8 * GRANULE;
        words[2 * count] = at + GRANULE;
    }
    words[0] = count;
}
