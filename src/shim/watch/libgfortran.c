/* The calls to gfortran's library whose use of the program's data is plain to see: input and output,
 * and the packing of an argument. It follows hooks.c. */

/* A position in the array that a descriptor describes. */
struct run {
    const struct descriptor *array;
    accscope_word start, size;
    /* The first dimension whose elements are not adjacent, and the subscripts of that and the later ones. */
    int first;
    long offsets[15];
};

static long extent_of(const struct descriptor *array, int at) { return array->dimensions[at].upper - array->dimensions[at].lower + 1; }
static long byte_stride_of(const struct descriptor *array, int at) { return array->dimensions[at].stride * array->element_bytes; }

static struct run first_run(const struct descriptor *array) {
    struct run run = {.array = array, .start = array->address, .size = array->address ? array->element_bytes : 0};
    for (int at = 0; at < array->rank; at++) {
        if (extent_of(array, at) <= 0) run.size = 0;
        if (run.first == at && byte_stride_of(array, at) == (long)run.size) run.size *= extent_of(array, run.first++);
    }
    return run;
}

static void next_run(struct run *run) {
    for (int at = run->first; at < run->array->rank; at++) {
        run->start += byte_stride_of(run->array, at);
        if (++run->offsets[at] < extent_of(run->array, at)) return;
        run->start -= run->offsets[at] * byte_stride_of(run->array, at);
        run->offsets[at] = 0;
    }
    run->size = 0;
}

/* The contiguous runs of an array, in the order of its elements. */
#define EACH_RUN(array) for (struct run run = first_run(array); run.size; next_run(&run))

static void note_item(int is_input, accscope_word start, size_t size, void *code) {
    if (has_deferred && !in_shim) finish_deferred();
    (is_input ? note_write : note_read)(start, size, code);
}

/* The library has one function for an item of a `read`, and another for an item of a `write`. */
#define TRANSFER(name, is_input, Length, bytes)                                           \
    WRAPS(void, _gfortran_transfer_##name, (void *statement, void *item, Length length)) { \
        note_item(is_input, W(item), bytes, CALLER);                                      \
        __real__gfortran_transfer_##name(statement, item, length);                        \
    }
#define TRANSFERS(type, Length, bytes) TRANSFER(type, 1, Length, bytes) TRANSFER(type##_write, 0, Length, bytes)
TRANSFERS(integer, int, length)
TRANSFERS(logical, int, length)
TRANSFERS(real, int, length)
TRANSFERS(complex, int, 2 * length)
TRANSFERS(character, size_t, length)

#define TRANSFER_ARRAY(name, is_input)                                                                            \
    WRAPS(void, _gfortran_transfer_##name, (void *statement, struct descriptor *array, int kind, size_t length)) { \
        EACH_RUN(array) note_item(is_input, run.start, run.size, CALLER);                                         \
        __real__gfortran_transfer_##name(statement, array, kind, length);                                         \
    }
TRANSFER_ARRAY(array, 1)
TRANSFER_ARRAY(array_write, 0)

/* The members of a namelist are named before the call that tells whether they are read or written. */
enum { NAMELIST_MEMBERS = 256 };
static __thread struct member { accscope_word start, size, element_bytes; } members[NAMELIST_MEMBERS];
static __thread int member_count;

struct element_type {
    size_t bytes;
    long rank_and_type;
};

WRAPS(void, _gfortran_st_set_nml_var, (void *statement, void *item, char *name, int kind, size_t length, struct element_type type)) {
    if (member_count < NAMELIST_MEMBERS) members[member_count] = (struct member){W(item), type.bytes, type.bytes};
    member_count++;
    __real__gfortran_st_set_nml_var(statement, item, name, kind, length, type);
}

WRAPS(void, _gfortran_st_set_nml_var_dim, (void *statement, int at, long stride, long lower, long upper)) {
    struct member *last = member_count <= NAMELIST_MEMBERS ? &members[member_count - 1] : NULL;
    if (last && stride * last->element_bytes == last->size) last->size *= upper < lower ? 0 : upper - lower + 1;
    __real__gfortran_st_set_nml_var_dim(statement, at, stride, lower, upper);
}

WRAPS(void, _gfortran_st_write, (void *statement)) {
    for (int at = 0; at < member_count && at < NAMELIST_MEMBERS; at++)
        if (members[at].size) note_item(0, members[at].start, members[at].size, CALLER);
    member_count = 0;
    __real__gfortran_st_write(statement);
}

WRAPS(void, _gfortran_st_read, (void *statement)) {
    member_count = 0;
    __real__gfortran_st_read(statement);
}

/* Copies the states of bytes that a library has copied. */
static void note_moved(accscope_word to, accscope_word from, size_t size, void *code) {
    if (in_shim) return;
    if (has_deferred) finish_deferred();
    if (states_in(from, size) < LEAVING) return note_write(to, size, code);
    compare(from, size, NULL);
    report_first(READS, ARRIVING, LOST, GARBAGE, from, size, code);
    note_copy(to, from, size, code);
}

/* Returns the array itself if it is contiguous, and otherwise a copy. */
WRAPS(void *, _gfortran_internal_pack, (struct descriptor *array)) {
    if (has_deferred && !in_shim) finish_deferred();
    void *packed = __real__gfortran_internal_pack(array);
    accscope_word to = W(packed), size = 0;
    if (to == array->address) return packed;
    EACH_RUN(array) size += run.size;
    note_block(packed, size, 1, CALLER);
    EACH_RUN(array) note_moved(to, run.start, run.size, CALLER), to += run.size;
    return packed;
}

WRAPS(void, _gfortran_internal_unpack, (struct descriptor *array, const void *packed)) {
    accscope_word from = W(packed);
    if (has_deferred && !in_shim) finish_deferred();
    __real__gfortran_internal_unpack(array, packed);
    if (from && from != array->address) EACH_RUN(array) note_moved(run.start, from, run.size, CALLER), from += run.size;
}

/* Fortran cannot take the address of its frame, so it is compiled to keep a frame pointer. */
void accscope_local_array(accscope_word start, accscope_word size, int is_set) {
    if (size) begin_local(start, size, is_set, *(void ***)__builtin_frame_address(0), CALLER);
}

/* A step of 1 that the compiler cannot see through. */
int accscope_unit_step(void) { return 1; }
