/* What the host code that accscope writes in place of a Fortran directive calls, by way of
 * accscope_runtime.f90. It follows shim.c in one translation unit. */

struct directive_site {
    accscope_word key, count, operands[];
};

/* An entry of one of a thread's two stacks. */
struct stacked {
    struct stacked *below;
    int block;
    _Alignas(16) char bytes[];
};

/* The data constructs that have not ended, and the private copies of a region that runs on the host. */
static __thread struct stacked *open_blocks, *private_copies;

static struct stacked *push(struct stacked **stack, size_t bytes) {
    int was_in_shim = in_shim;
    in_shim = 1;
    struct stacked *top = malloc(sizeof *top + bytes);
    in_shim = was_in_shim;
    if (!top) die("out of memory");
    top->below = *stack;
    return *stack = top;
}

static void pop(struct stacked **stack) {
    struct stacked *top = *stack;
    int was_in_shim = in_shim;
    *stack = top->below;
    in_shim = 1;
    free(top);
    in_shim = was_in_shim;
}

void accscope_execute(struct directive_site *site) { accscope_request(site->key, site->operands, site->count); }

/* Returns whether the CPU is to run the region's text. */
_Bool accscope_begin_region(struct directive_site *site) { return accscope_request(site->key, site->operands, site->count); }

void accscope_end_region(struct directive_site *site) {
    while (private_copies) pop(&private_copies);
    accscope_resume(site->key);
}

void accscope_begin_data(struct directive_site *site) {
    int block = accscope_request(site->key, site->operands, site->count);
    push(&open_blocks, 0)->block = block;
}

void accscope_end_data(void) {
    if (!open_blocks) die("a jump has entered a data construct");
    accscope_leave(&open_blocks->block);
    pop(&open_blocks);
}

/* The descriptor of an array, as gfortran has laid it out since version 8. */
struct descriptor {
    accscope_word address;
    long offset, element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    long span;
    struct {
        long stride, lower, upper;
    } dimensions[];
};

struct dimension {
    long lower, extent, byte_stride;
};

/* Sets the Fortran pointer at `offset` in `pointers`. A stride of 0 stands for that of a contiguous array. */
void accscope_point(char *pointers, long offset, accscope_word address, long bytes, long rank,
                    const struct dimension *dimensions) {
    struct descriptor *pointer = (struct descriptor *)(pointers + offset);
    pointer->address = address;
    if (!rank) return;
    *pointer = (struct descriptor){.address = address, .element_bytes = bytes, .rank = rank, .span = bytes ? bytes : 1};
    for (int at = 0; at < rank; at++)
        while (dimensions[at].byte_stride % pointer->span) pointer->span--;
    for (long at = 0, next = bytes; at < rank; at++) {
        struct dimension given = dimensions[at];
        long byte_stride = given.byte_stride ? given.byte_stride : next;
        pointer->dimensions[at].stride = byte_stride / pointer->span;
        pointer->dimensions[at].lower = given.lower;
        pointer->dimensions[at].upper = given.lower + given.extent - 1;
        pointer->offset -= given.lower * pointer->dimensions[at].stride;
        next = byte_stride * given.extent;
    }
}

/* Returns the address of the descriptor of a pointer or an allocatable. Each caller declares its type. */
void *accscope_descriptor_(void *descriptor) { return descriptor; }

void accscope_host_has_written(const void *start, size_t size, void *code);

accscope_word accscope_peek(const char *address, size_t bytes) {
    accscope_word bits = 0;
    for (size_t at = 0; at < bytes; at++) ((volatile char *)&bits)[at] = address[at];
    return bits;
}

void accscope_poke(volatile char *address, size_t bytes, accscope_word bits) {
    for (size_t at = 0; at < bytes; at++) address[at] = ((char *)&bits)[at];
    if (!in_reference) accscope_host_has_written((char *)address, bytes, __builtin_return_address(0));
}

/* The address of a region's private array. If that is the host's own, it gives way to a copy. */
void *accscope_private(void *address, const void *original, size_t bytes) {
    int was_in_shim = in_shim;
    in_shim = 1;
    if (address == original && original) address = memcpy(push(&private_copies, bytes)->bytes, original, bytes);
    in_shim = was_in_shim;
    return address;
}

void accscope_refuse(const char *message, long length) {
    flush_output();
    fprintf(stderr, "accscope: %.*s\n", (int)length, message);
    die(NULL);
}
