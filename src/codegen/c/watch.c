/* Watches the host's own reads and writes. It follows shim.c, in the same translation unit.
 *
 * A checked program is compiled with -fsanitize=thread and linked against these hooks instead of the
 * sanitizer's. Each watched byte has a state, which the runner sets; runtime/host.rs has the layout.
 * A write only changes that state, and an access that the state forbids is reported. Any thread may
 * be here at any time, so no table has a lock, and a race on one can only hide a fault. */

#include <malloc.h>

enum { UNWATCHED, SHARED, WRITTEN, AHEAD, LEAVING, FIRST_UNREADABLE, ARRIVING = FIRST_UNREADABLE };
enum { CHUNK = 1 << 20, LINE = 256, DIRECTORY = 1 << 28, BLOCKS = 1 << 16, REPORTED = 1 << 10 };

struct chunk {
    unsigned char states[CHUNK];
    /* The code that last wrote each stretch, as an offset into the executable. */
    unsigned writers[CHUNK / LINE];
    unsigned dirty;
    char unused[LINE * 64 - 4];
};

/* Heap blocks and their sizes. One that another has displaced is simply unknown. The seal depends on
 * both start and size, so the same goes for an entry that two threads have each written half of. */
static struct block {
    accscope_word seal, size;
} blocks[BLOCKS];

static accscope_word scrambled(accscope_word word) { return word * 0x9e3779b97f4a7c15; }
static volatile struct block *block_of(const void *start) { return &blocks[scrambled(W(start) >> 4) >> 48]; }

static accscope_word block_size(const void *start) {
    struct block block = *block_of(start);
    return block.seal == (W(start) ^ scrambled(block.size)) ? block.size : 0;
}

static inline struct chunk *chunk_of(accscope_word address) {
    unsigned number = directory ? directory[address / CHUNK % DIRECTORY] : 0;
    return number ? (struct chunk *)(directory + DIRECTORY) + number : NULL;
}

/* The runner says whether the access is a fault, and code that has had one is not heard again. */
__attribute__((noinline)) static int report(accscope_word address, size_t size, void *code) {
    static void *volatile reported[REPORTED];
    accscope_word words[] = {address, size, W(code) - load_bias};
    if (in_shim || !channel || reported[W(code) % REPORTED] == code) return 1;
    if (!ask(ACCESS, 0, words, 3)) return 0;
    reported[W(code) % REPORTED] = code;
    return 1;
}

__attribute__((noinline)) static void note_write(accscope_word address, size_t size, void *code) {
    for (accscope_word end = address + size; address < end && !in_shim && channel; address++) {
        struct chunk *chunk = chunk_of(address);
        unsigned char *state = chunk ? &chunk->states[address % CHUNK] : NULL;
        if (!state) address |= CHUNK - 1;
        if (!state || *state == UNWATCHED) continue;
        if (*state == LEAVING || *state == ARRIVING) report(address, size, code);
        *state = WRITTEN;
        chunk->writers[address % CHUNK / LINE] = W(code) - load_bias;
        chunk->dirty = 1;
    }
}

/* Reports the first byte whose state is from `least` to `most`, and stays so when the runner has looked. */
static void look_for(unsigned least, unsigned most, accscope_word address, size_t size, void *code) {
    for (accscope_word end = address + size; address < end && !in_shim; address++) {
        struct chunk *chunk = chunk_of(address);
        unsigned state = chunk ? chunk->states[address % CHUNK] : UNWATCHED;
        if (!chunk) address |= CHUNK - 1;
        if (state < least || state > most) continue;
        if (report(address, 0, code) || chunk->states[address % CHUNK] == state) return;
    }
}

static void note_read(accscope_word address, size_t size, void *code) {
    look_for(FIRST_UNREADABLE, (unsigned char)-1, address, size, code);
}

/* For code that knows what a library does with the program's memory. */

int accscope_is_watched(void) { return directory != NULL; }
void accscope_host_reads(const void *start, size_t size, void *code) { note_read(W(start), size, code); }
void accscope_host_will_write(const void *start, size_t size, void *code) { look_for(LEAVING, ARRIVING, W(start), size, code); }
void accscope_host_has_written(const void *start, size_t size, void *code) { note_write(W(start), size, code); }

static inline unsigned state_of(const void *place) {
    struct chunk *chunk = chunk_of(W(place));
    return chunk ? chunk->states[W(place) % CHUNK] : UNWATCHED;
}

#define ACCESSES(kind, size)                                                       \
    WEAK void __tsan_##kind##read##size(void *place) {                             \
        if (state_of(place) >= FIRST_UNREADABLE) report(W(place), size, CALLER); \
    }                                                                              \
    WEAK void __tsan_##kind##write##size(void *place) {                            \
        unsigned state = state_of(place);                                          \
        if (state != UNWATCHED && state != WRITTEN) note_write(W(place), size, CALLER); \
    }
ACCESSES(, 1) ACCESSES(, 2) ACCESSES(, 4) ACCESSES(, 8) ACCESSES(, 16)
ACCESSES(unaligned_, 2) ACCESSES(unaligned_, 4) ACCESSES(unaligned_, 8) ACCESSES(unaligned_, 16)

WEAK void __tsan_init(void) {}
WEAK void __tsan_func_entry(UNUSED void *caller) {}
WEAK void __tsan_func_exit(UNUSED void *unused) {}
WEAK void __tsan_write_range(void *start, size_t size) { note_write(W(start), size, CALLER); }

/* A struct is copied with its padding and its unused members, so only its first byte counts. */
WEAK void __tsan_read_range(void *start, UNUSED size_t size) { note_read(W(start), 1, CALLER); }

#define ORDER __ATOMIC_SEQ_CST
#define UPDATES(bits, T, name, builtin)                                                       \
    WEAK T __tsan_atomic##bits##_##name(volatile void *place, T value, UNUSED int order) {     \
        note_write(W(place), sizeof value, CALLER);                                            \
        return __atomic_##builtin((volatile T *)place, value, ORDER);                          \
    }
#define SWAPS(bits, T, strength)                                                                                 \
    WEAK _Bool __tsan_atomic##bits##_compare_exchange_##strength(volatile void *place, void *old, T value,       \
                                                                 UNUSED int order, UNUSED int on_failure) {      \
        note_write(W(place), sizeof value, CALLER);                                                              \
        return __atomic_compare_exchange_n((volatile T *)place, (T *)old, value, 0, ORDER, ORDER);               \
    }
#define ATOMICS(bits, T)                                                                                      \
    UPDATES(bits, T, exchange, exchange_n) UPDATES(bits, T, fetch_add, fetch_add)                             \
    UPDATES(bits, T, fetch_sub, fetch_sub) UPDATES(bits, T, fetch_and, fetch_and)                             \
    UPDATES(bits, T, fetch_or, fetch_or) UPDATES(bits, T, fetch_xor, fetch_xor)                               \
    UPDATES(bits, T, fetch_nand, fetch_nand) SWAPS(bits, T, strong) SWAPS(bits, T, weak)                      \
    WEAK T __tsan_atomic##bits##_compare_exchange_val(volatile void *place, T old, T value, int a, int b) {   \
        __tsan_atomic##bits##_compare_exchange_strong(place, &old, value, a, b);                              \
        return old;                                                                                           \
    }                                                                                                         \
    WEAK T __tsan_atomic##bits##_load(const volatile void *place, UNUSED int order) {                         \
        return __atomic_load_n((const volatile T *)place, ORDER);                                             \
    }                                                                                                         \
    WEAK void __tsan_atomic##bits##_store(volatile void *place, T value, int order) {                         \
        __tsan_atomic##bits##_exchange(place, value, order);                                                  \
    }
ATOMICS(8, unsigned char) ATOMICS(16, unsigned short) ATOMICS(32, unsigned) ATOMICS(64, unsigned long)
WEAK void __tsan_atomic_thread_fence(UNUSED int order) { __atomic_thread_fence(ORDER); }
WEAK void __tsan_atomic_signal_fence(UNUSED int order) {}

/* Library calls. The linker sends a checked program's to `__wrap_f`; codegen/mod.rs lists them. */

#define WRAPS(T, name, parameters)       \
    WEAK T __real_##name parameters;     \
    T __wrap_##name parameters
#define MOVES_BYTES(name)                                                  \
    WRAPS(void *, name, (void *to, const void *from, size_t size)) {       \
        note_read(W(from), size, CALLER);                                  \
        note_write(W(to), size, CALLER);                                   \
        return __real_##name(to, from, size);                              \
    }                                                                      \
    WEAK void *__tsan_##name(void *to, const void *from, size_t size) { return __wrap_##name(to, from, size); }
MOVES_BYTES(memcpy) MOVES_BYTES(memmove)

WRAPS(void *, memset, (void *to, int byte, size_t size)) {
    note_write(W(to), size, CALLER);
    return __real_memset(to, byte, size);
}

WEAK void *__tsan_memset(void *to, int byte, size_t size) { return __wrap_memset(to, byte, size); }

WRAPS(size_t, fwrite, (const void *from, size_t size, size_t count, FILE *file)) {
    note_read(W(from), size * count, CALLER);
    return __real_fwrite(from, size, count, file);
}

WRAPS(size_t, fread, (void *to, size_t size, size_t count, FILE *file)) {
    count = __real_fread(to, size, count, file);
    note_write(W(to), size * count, CALLER);
    return count;
}

static void *note_block(void *start, size_t size) {
    *block_of(start) = (struct block){W(start) ^ scrambled(size), size};
    return start;
}

static void forget_block(void *start) {
    if (block_size(start)) note_block(start, 0);
    for (accscope_word at = W(start), end = at + malloc_usable_size(start); at < end && channel; at++) {
        struct chunk *chunk = chunk_of(at);
        if (!chunk) at |= CHUNK - 1;
        if (chunk && chunk->states[at % CHUNK]) chunk->states[at % CHUNK] = UNWATCHED;
    }
}

WRAPS(void *, malloc, (size_t size)) { return note_block(__real_malloc(size), size); }
WRAPS(void *, calloc, (size_t count, size_t size)) { return note_block(__real_calloc(count, size), count * size); }
WRAPS(void *, aligned_alloc, (size_t align, size_t size)) { return note_block(__real_aligned_alloc(align, size), size); }

WRAPS(int, posix_memalign, (void **start, size_t align, size_t size)) {
    int error = __real_posix_memalign(start, align, size);
    if (!error) note_block(*start, size);
    return error;
}

WRAPS(void *, realloc, (void *start, size_t size)) {
    forget_block(start);
    return note_block(__real_realloc(start, size), size);
}

WRAPS(void, free, (void *start)) {
    forget_block(start);
    __real_free(start);
}
