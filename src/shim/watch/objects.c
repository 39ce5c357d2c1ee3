/* Where the program's heap blocks and local arrays lie, and when each begins and ends. It follows watch.c.
 *
 * The watched bytes of an object that ends become FREED. The runner is told when another object
 * begins there, and asks for an object's extent when it maps a section. */

#include <malloc.h>

struct extent {
    accscope_word start, size;
    /* For a heap block or a local array, how many requests had been made when it began. */
    accscope_word birth;
};

static void begin_object(accscope_word start, size_t size, void *code) {
    accscope_word words[] = {start, size, W(code) - load_bias, 0};
    if (in_shim || accscope_is_device((void *)start) || !is_any_watched(start, size)) return;
    if (channel) request(HOOK, ALLOCATES, words, 4);
    else EACH_LINE(start, size) memset(line.states, UNWATCHED, line.end - line.start);
}

/* A 1 for each of eight states that is not 0. */
static inline accscope_word nonzero_states(accscope_word states) { return (states + EVERY_BYTE(0x7f)) >> 7 & EVERY_BYTE(1); }

/* False only if no byte is LEAVING or ARRIVING, which differ in their last bit. */
static inline int may_be_copying(const unsigned char *states, size_t count) {
    accscope_word others = EVERY_BYTE(1);
    size_t at = 0;
    for (; at + 8 <= count; at += 8) others &= nonzero_states((*(const any_word *)(states + at) | EVERY_BYTE(1)) ^ EVERY_BYTE(ARRIVING));
    return others != EVERY_BYTE(1) || union_of(states + at, count - at) >= LEAVING;
}

/* Whether all of a line is in one state. */
static inline int are_alike(const unsigned char *states) {
    accscope_word differences = 0, first = EVERY_BYTE(states[0]);
    for (size_t at = 0; at < LINE; at += 8) differences |= *(const any_word *)(states + at) ^ first;
    return !differences;
}

static inline void end_line(const struct line *line, int is_uniform, unsigned writer) {
    size_t at = 0, count = line->end - line->start;
    for (; is_uniform && line->states[LINE - 1] && at < LINE; at += 8) *(any_word *)(line->states + at) = EVERY_BYTE(FREED);
    for (; at + 8 <= count; at += 8) *(any_word *)(line->states + at) = FREED * nonzero_states(*(any_word *)(line->states + at));
    for (; at < count; at++) line->states[at] = line->states[at] ? FREED : UNWATCHED;
    line->chunk->pages[line->start % CHUNK / PAGE] = UNSCANNED;
    record_code(line, writer);
}

struct ending {
    unsigned writer;
    volatile int has_copy;
};

/* Leaves alone the lines that a copy may be using. */
static void end_slice(accscope_word start, size_t size, accscope_word argument) {
    struct ending *ending = (struct ending *)argument;
    EACH_LINE(start, size) {
        int is_uniform = line.end - line.start == LINE && are_alike(line.states);
        if (may_be_copying(line.states, is_uniform ? 8 : line.end - line.start)) ending->has_copy = 1;
        else end_line(&line, is_uniform, ending->writer);
    }
}

/* Between requests, shares large work with the helpers that are still there. False if it has done nothing. */
static int lend_helpers(slice_work *work, accscope_word start, size_t size, accscope_word argument) {
    if (size < 4 * SLICE || in_shim || !channel || !LOAD(shared_job.helpers)) return 0;
    in_shim = 1;
    int is_free = !pthread_mutex_trylock(&lock);
    if (is_free) work_in_parallel(LOAD(shared_job.helpers), work, start, size, argument), pthread_mutex_unlock(&lock);
    in_shim = 0;
    return is_free;
}

/* `code` is null where a library ends the object. That library may own a pending copy, so none is reported. */
static void end_object(accscope_word start, size_t size, void *code) {
    if (accscope_is_device((void *)start) || !is_any_watched(start, size)) return;
    struct ending ending = {code ? writer_with_stack(code) : 0, 0};
    if (!(code && lend_helpers(end_slice, start, size, W(&ending)))) end_slice(start, size, W(&ending));
    if (!ending.has_copy) return;
    if (code) report_first(WRITES, LEAVING, ARRIVING, 0, start, size, code);
    EACH_LINE(start, size) end_line(&line, 0, ending.writer);
}

static void *allocate_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) die("there is no memory left to watch the program");
    return pages;
}

/* Heap blocks, in a hash table with linear probing. A block's key is its start, less as many low bits
 * as its size has. So a pointer into a block finds it under one of two keys for each order of size. */

static struct {
    struct extent *slots;
    size_t room, count;
    /* A bit for each order that a block has had. */
    accscope_word orders;
    char is_locked;
} heap;

static void lock_heap(void) {
    while (__atomic_test_and_set(&heap.is_locked, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock_heap(void) { __atomic_clear(&heap.is_locked, __ATOMIC_RELEASE); }
static unsigned order_of(size_t size) { return (65 - __builtin_clzl(size | 32)) & ~1u; }
static size_t home_of(accscope_word key, unsigned order) { return ((key << 6 | order) * 0x9e3779b97f4a7c15 >> 24) & (heap.room - 1); }
static size_t block_home(struct extent block) { return home_of(block.start >> order_of(block.size), order_of(block.size)); }
static size_t next_slot(size_t slot) { return (slot + 1) & (heap.room - 1); }

static void place_block(struct extent block) {
    size_t slot = block_home(block);
    while (heap.slots[slot].start && heap.slots[slot].start != block.start) slot = next_slot(slot);
    heap.count += !heap.slots[slot].start;
    heap.slots[slot] = block;
}

/* The block that holds `address`. If that is its start, the search is `exact`. */
static struct extent *find_block(accscope_word address, int exact) {
    for (accscope_word orders = heap.orders; orders; orders &= orders - 1)
        for (unsigned order = __builtin_ctzl(orders), back = 0; back <= !exact; back++)
            for (size_t slot = home_of((address >> order) - back, order); heap.slots[slot].start; slot = next_slot(slot))
                if (address - heap.slots[slot].start < (exact ? 1 : heap.slots[slot].size)) return &heap.slots[slot];
    return NULL;
}

static void add_block(void *start, size_t size) {
    if (!start || !size || accscope_is_device(start)) return;
    lock_heap();
    if (2 * heap.count >= heap.room) {
        struct extent *old = heap.slots;
        size_t room = heap.room;
        heap.room = room ? 4 * room : 1024;
        heap.slots = allocate_pages(heap.room * sizeof *old);
        heap.count = 0;
        for (size_t slot = 0; slot < room; slot++)
            if (old[slot].start) place_block(old[slot]);
        if (old) syscall(SYS_munmap, old, room * sizeof *old);
    }
    heap.orders |= 1ul << order_of(size);
    place_block((struct extent){W(start), size, LOAD(request_count)});
    unlock_heap();
}

/* Returns the block's size, or 0 if it is not in the table. */
static size_t remove_known_block(void *start) {
    if (!start || accscope_is_device(start)) return 0;
    lock_heap();
    struct extent *found = find_block(W(start), 1);
    size_t size = found ? found->size : 0;
    if (found) {
        size_t hole = found - heap.slots, mask = heap.room - 1;
        for (size_t slot = next_slot(hole); heap.slots[slot].start; slot = next_slot(slot))
            if (((slot - block_home(heap.slots[slot])) & mask) >= ((slot - hole) & mask)) heap.slots[hole] = heap.slots[slot], hole = slot;
        heap.slots[hole].start = 0;
        heap.count--;
    }
    unlock_heap();
    return size;
}

/* As `remove_known_block`, for a block of `malloc`, which can tell the size of one that a library has allocated. */
static size_t remove_block(void *start) {
    size_t size = remove_known_block(start);
    return size || !start || accscope_is_device(start) || !chunk_count() ? size : malloc_usable_size(start);
}

/* The linker sends a checked program's calls to `__wrap_f`; `WRAPPED` in shim/mod.rs lists them. */

#define WRAPS(T, name, parameters)   \
    WEAK T __real_##name parameters; \
    T __wrap_##name parameters

static void *note_block(void *start, size_t size, int is_set, void *code) {
    if (has_deferred) finish_deferred();
    add_block(start, size);
    if (start) (is_set ? mark_set : mark_unset)(W(start), size);
    if (start) begin_object(W(start), size, code);
    return start;
}

WRAPS(void *, malloc, (size_t size)) { return note_block(__real_malloc(size), size, 0, CALLER); }
WRAPS(void *, calloc, (size_t count, size_t size)) { return note_block(__real_calloc(count, size), count * size, 1, CALLER); }
WRAPS(void *, aligned_alloc, (size_t align, size_t size)) { return note_block(__real_aligned_alloc(align, size), size, 0, CALLER); }
WRAPS(void *, memalign, (size_t align, size_t size)) { return note_block(__real_memalign(align, size), size, 0, CALLER); }

WRAPS(int, posix_memalign, (void **start, size_t align, size_t size)) {
    int error = __real_posix_memalign(start, align, size);
    if (!error) note_write(W(start), sizeof *start, CALLER), note_block(*start, size, 0, CALLER);
    return error;
}

WRAPS(int, munmap, (void *start, size_t size)) {
    if (has_deferred) finish_deferred();
    if (chunk_count() && W(start) % PAGE == 0) end_object(W(start), size, CALLER);
    return __real_munmap(start, size);
}

/* The block that this thread is freeing has been dealt with already. */
static __thread volatile int is_freeing;

WRAPS(void, free, (void *start)) {
    if (has_deferred) finish_deferred();
    end_object(W(start), remove_block(start), CALLER);
    is_freeing = 1;
    __real_free(start);
    is_freeing = 0;
}

/* C++'s `operator new` and `operator delete`, by their mangled names. The words after the size or the
 * address are an alignment, a size or a tag, where the operator has them. */
#define NEW(name) \
    WRAPS(void *, name, (size_t size, size_t second, size_t third)) { return note_block(__real_##name(size, second, third), size, 0, CALLER); }
#define DELETE(name)                                                \
    WRAPS(void, name, (void *start, size_t second, size_t third)) { \
        if (has_deferred) finish_deferred();                        \
        end_object(W(start), remove_known_block(start), CALLER);    \
        is_freeing = 1;                                             \
        __real_##name(start, second, third);                        \
        is_freeing = 0;                                             \
    }
NEW(_Znwm) NEW(_Znam) NEW(_ZnwmSt11align_val_t) NEW(_ZnamSt11align_val_t) NEW(_ZnwmRKSt9nothrow_t) NEW(_ZnamRKSt9nothrow_t)
DELETE(_ZdlPv) DELETE(_ZdaPv) DELETE(_ZdlPvm) DELETE(_ZdaPvm)
DELETE(_ZdlPvSt11align_val_t) DELETE(_ZdaPvSt11align_val_t) DELETE(_ZdlPvmSt11align_val_t) DELETE(_ZdaPvmSt11align_val_t)

/* What could not be read in a block that moves cannot be read in its new place. */
WRAPS(void *, realloc, (void *start, size_t size)) {
    if (has_deferred) finish_deferred();
    size_t before = remove_block(start), kept = before < size ? before : size;
    accscope_word from = W(start);
    int has_forbidden = !in_shim && states_in(from, kept) >= LEAVING;
    if (has_forbidden) report_first(WRITES, LEAVING, ARRIVING, 0, from, before, CALLER), compare(from, kept, NULL);
    is_freeing = 1;
    void *moved = __real_realloc(start, size);
    is_freeing = 0;
    if (!moved && size) return add_block(start, before), NULL;
    size_t stays = W(moved) == from ? kept : 0;
    add_block(moved, size);
    if (moved) mark_set(W(moved) + stays, kept - stays), mark_unset(W(moved) + kept + GRANULE - 1, size - kept < GRANULE ? 0 : size - kept - GRANULE + 1);
    if (moved) begin_object(W(moved) + stays, size - stays, CALLER);
    if (has_forbidden && !stays)
        EACH_LINE(from, kept) EACH_BYTE(line) {
            size_t offset = line.start + at - from;
            if (line.states[at] >= BEHIND) copy_state(line.states[at], W(moved) + offset, from + offset, kept - offset, CALLER);
        }
    end_object(from + stays, before - stays, CALLER);
    return moved;
}

/* Libraries free the program's blocks too, as `fftw_free` and `getline` do. */

static void end_library_block(void *start) {
    if (!is_freeing) end_object(W(start), remove_block(start), NULL);
}

#ifndef ACC_MANAGED
WEAK void free(void *start) {
    static void (*next)(void *);
    static __thread volatile int is_looking;
    end_library_block(start);
    /* `dlsym` may free its last message. */
    if (!next && !is_looking) is_looking = 1, *(void **)&next = dlsym(RTLD_NEXT, "free"), is_looking = 0;
    if (next) next(start);
}

WEAK void *realloc(void *start, size_t size) {
    static void *(*next)(void *, size_t);
    end_library_block(start);
    if (!next) *(void **)&next = dlsym(RTLD_NEXT, "realloc");
    return next(start, size);
}
#endif

/* Local arrays, which the program announces as it declares them. One has ended when the stack has
 * shrunk past it, or when its frame no longer holds the return address that it had. */

enum { LOCALS = 1 << 16, STACKS = 1024 };

struct local {
    struct extent extent;
    void **frame, *returns_to, *code;
};

static __thread struct thread {
    struct extent stack;
    size_t count;
    struct local locals[LOCALS];
    /* The stack for the handlers of guard_faults.c and crash.c. */
    char signal_stack[SIGNAL_STACK];
} *thread;
static pthread_key_t thread_key;
/* The stacks of the threads that have begun. A free slot starts at 0. */
static struct extent stacks[STACKS];
static size_t stack_slots_used;

static void end_thread(void *memory) {
    stack_t signal_stack;
    if (has_deferred) finish_deferred();
    for (; thread->count; thread->count--) end_object(thread->locals[thread->count - 1].extent.start, thread->locals[thread->count - 1].extent.size, NULL);
    if (!sigaltstack(NULL, &signal_stack) && signal_stack.ss_sp == thread->signal_stack) sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    for (struct extent *slot = stacks; slot < stacks + LOAD(stack_slots_used); slot++)
        if (slot->start == thread->stack.start) slot->size = 0, __atomic_store_n(&slot->start, 0, __ATOMIC_SEQ_CST);
    thread = NULL;
    syscall(SYS_munmap, memory, sizeof *thread);
}

static void begin_thread(void) {
    pthread_attr_t attributes;
    void *stack = NULL;
    size_t size = 0;
    int saved_errno = errno;
    thread = allocate_pages(sizeof *thread);
    if (!pthread_getattr_np(pthread_self(), &attributes)) pthread_attr_getstack(&attributes, &stack, &size), pthread_attr_destroy(&attributes);
    thread->stack = (struct extent){W(stack), size, 0};
    lock_heap();
    size_t slot = 0;
    while (slot < stack_slots_used && LOAD(stacks[slot].start)) slot++;
    if (slot < STACKS) stacks[slot] = thread->stack;
    if (slot < STACKS && slot == stack_slots_used) ADD(stack_slots_used, 1);
    unlock_heap();
    pthread_setspecific(thread_key, thread);
    offer_signal_stack(thread->signal_stack);
    errno = saved_errno;
}

static int holds(struct extent extent, accscope_word address) { return address - extent.start < extent.size; }

static int is_on_other_stack(accscope_word address) {
    for (struct extent *slot = stacks; slot < stacks + LOAD(stack_slots_used); slot++)
        if (holds(*slot, address)) return !holds(thread->stack, address);
    return 0;
}

/* Does nothing on a fibre or a signal stack, from where the thread's own stack cannot be judged. */
static void end_dead_locals(void) {
    accscope_word lowest = W(__builtin_frame_address(0));
    while (thread && thread->count && holds(thread->stack, lowest)) {
        struct local last = thread->locals[thread->count - 1];
        if (last.extent.start + last.extent.size > lowest && last.frame[1] == last.returns_to) break;
        thread->count--;
        end_object(last.extent.start, last.extent.size, last.code);
    }
}

static void begin_local(accscope_word start, accscope_word size, int is_set, void **frame, void *code) {
    if (in_shim || !watch.directory) return;
    if (has_deferred) finish_deferred();
    if (!thread) begin_thread();
    if (!holds(thread->stack, start)) return;
    end_dead_locals();
    for (size_t at = thread->count; at-- && thread->locals[at].frame == frame;) {
        struct local other = thread->locals[at];
        if (!holds(other.extent, start) && other.extent.start - start >= size) continue;
        thread->locals[at] = thread->locals[--thread->count];
        end_object(other.extent.start, other.extent.size, other.code);
    }
    if (thread->count < LOCALS) thread->locals[thread->count++] = (struct local){{start, size, LOAD(request_count)}, frame, frame[1], code};
    (is_set ? mark_set : mark_unset)(start, size);
    begin_object(start, size, code);
}

char accscope_local(accscope_word start, accscope_word size, int is_set, void **frame) {
    return begin_local(start, size, is_set, frame, CALLER), 0;
}

static struct extent *find_local(accscope_word address) {
    for (size_t at = thread && holds(thread->stack, address) ? thread->count : 0; at--;)
        if (holds(thread->locals[at].extent, address)) return &thread->locals[at].extent;
    return NULL;
}

/* Stages the start, size, kind and birth of the object that holds `address`. The kind is a `Storage`
 * of runner/runtime/watch/objects.rs. For any other address it stages where the executable lies. */
static void stage_extent(accscope_word address) {
    accscope_word *words = (accscope_word *)staging;
    lock_heap();
    struct extent *block = find_block(address, 0), *found = block ? block : find_local(address);
    words[0] = found ? found->start : load_bias;
    words[1] = found ? found->size : 0;
    words[2] = block ? 0 : found ? 1 : 2;
    words[3] = found ? found->birth : 0;
    unlock_heap();
}
