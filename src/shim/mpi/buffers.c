/* What an MPI call does to the program's memory. It follows fortran.c in one translation unit, and
 * requests.c, mpi.c and mpi_calls.c follow it.
 *
 * A call names its buffers, and they are flattened to runs of bytes. Runs in the host's memory are
 * shown to watch.c. A buffer on the device is staged, since MPI cannot reach the runner's memory. A
 * call with neither kind has no runs, and allocates nothing. */

#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "openacc.h"

int accscope_is_device(const void *address);
void accscope_expose(uintptr_t window, const void *start, size_t size, void *code);
void accscope_host_reads(const void *start, size_t size, void *code);
void accscope_host_will_write(const void *start, size_t size, void *code);
void accscope_host_has_written(const void *start, size_t size, void *code);

#define WEAK __attribute__((weak))
#define LIST(...) __VA_ARGS__
/* Open MPI 5 has these calls of MPI 4, though not its large counts. */
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define IN_MPI_4(...) __VA_ARGS__
#else
#define IN_MPI_4(...)
#endif

enum { BUFFERS = 3 };
enum use { READS = 1, WRITES = 2, UPDATES = READS | WRITES };

struct run {
    MPI_Aint offset, length;
    enum use use;
};

struct runs {
    struct run *all;
    size_t count, room;
};

struct buffer {
    /* The parameter that points to it, which is pointed at the copy if there is one. */
    void *parameter;
    char *start;
    struct runs runs;
    /* For the device's memory, a copy of the bytes from offset `lowest` on. */
    char *copy;
    MPI_Aint lowest;
};

/* The handle by which a call that outlives its return is completed. */
struct owner {
    enum { REQUEST, WINDOW, OPEN_FILE } kind;
    uintptr_t handle;
};

struct call {
    void *caller;
    struct buffer buffers[BUFFERS];
    /* Its status says how much has been written. */
    int is_receive;
    /* The rest is for a call that outlives its return. */
    struct owner owner;
    int is_active;
    /* The rank that a one-sided call is for. */
    int target;
    /* For partitioned communication: the partitions, and which of them a receive has delivered. */
    int partitions;
    MPI_Count partition_bytes;
    char *has_arrived;
    struct call *next;
};

#define EACH_BUFFER(call) for (struct buffer *buffer = (call)->buffers; buffer < (call)->buffers + BUFFERS; buffer++)
#define EACH_RUN(runs) for (struct run *run = (runs).all; run < (runs).all + (runs).count; run++)

static void *or_die(void *allocation) {
    if (allocation) return allocation;
    fputs("accscope: there is no memory left to follow an MPI call\n", stderr);
    abort();
}

static void append(struct runs *runs, struct run run) {
    struct run *last = runs->count ? &runs->all[runs->count - 1] : NULL;
    if (last && last->offset + last->length == run.offset && last->use == run.use) {
        last->length += run.length;
        return;
    }
    if (runs->count == runs->room) runs->all = or_die(realloc(runs->all, (runs->room = 2 * runs->room + 2) * sizeof run));
    runs->all[runs->count++] = run;
}

/* Datatypes. */

/* A type that spans more than this is made of absolute addresses, and is not followed. */
#define WIDEST ((MPI_Aint)1 << 34)

/* MPI itself shows which bytes an element has, by unpacking ones into zeros. */
static struct runs *find_runs(MPI_Datatype type, int size, MPI_Aint lowest, MPI_Aint span) {
    struct runs *runs = or_die(calloc(1, sizeof *runs));
    char *ones = memset(or_die(malloc(size)), 1, size), *marks = span < WIDEST ? calloc(span + 1, 1) : NULL;
    int position = 0;
    if (marks && PMPI_Unpack(ones, size, &position, marks - lowest, 1, type, MPI_COMM_SELF) == MPI_SUCCESS)
        for (char *at = marks; (at = memchr(at, 1, marks + span - at)); at += strlen(at))
            append(runs, (struct run){lowest + (at - marks), strlen(at), 0});
    free(ones);
    free(marks);
    return runs;
}

static int drop_runs(MPI_Datatype type, int key, void *runs, void *state) {
    (void)type, (void)key, (void)state;
    free(((struct runs *)runs)->all);
    free(runs);
    return MPI_SUCCESS;
}

/* A type's runs are kept as an attribute of that type, and so end with it. */
static struct runs *cached_runs(MPI_Datatype type, int size, MPI_Aint lowest, MPI_Aint span) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int key = MPI_KEYVAL_INVALID;
    struct runs *runs;
    int is_known;
    pthread_mutex_lock(&lock);
    if (key == MPI_KEYVAL_INVALID) PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, drop_runs, &key, NULL);
    PMPI_Type_get_attr(type, key, &runs, &is_known);
    if (!is_known) PMPI_Type_set_attr(type, key, runs = find_runs(type, size, lowest, span));
    pthread_mutex_unlock(&lock);
    return runs;
}

/* Says that a call uses `count` elements of the buffer that `*parameter` points to. They start after
 * `skipped` elements and `offset` bytes. What is wrong with the arguments is left for MPI to say. */
static void name(struct call *call, void *parameter, enum use use, MPI_Aint skipped, MPI_Aint offset, MPI_Aint count,
                 MPI_Datatype type) {
    struct buffer *buffer = call->buffers;
    while (buffer->parameter && buffer->parameter != parameter) buffer++;
    MPI_Aint bound, extent, lowest, span;
    MPI_Count size;
    buffer->parameter = parameter;
    memcpy(&buffer->start, parameter, sizeof buffer->start);
    if (!accscope_is_watched() && !accscope_is_device(buffer->start)) return;
    if (buffer->start == MPI_IN_PLACE || count <= 0 || type == MPI_DATATYPE_NULL) return;
    if (PMPI_Type_size_x(type, &size) != MPI_SUCCESS || size <= 0) return;
    PMPI_Type_get_extent(type, &bound, &extent);
    PMPI_Type_get_true_extent(type, &lowest, &span);
    offset += skipped * extent;
    if (size == span && size == extent) {
        append(&buffer->runs, (struct run){offset + lowest, count * size, use});
        return;
    }
    struct runs *element = cached_runs(type, size, lowest, span);
    for (; count--; offset += extent)
        EACH_RUN(*element) append(&buffer->runs, (struct run){offset + run->offset, run->length, use});
}

/* The life of a call. */

static int has_runs(struct call *call) {
    EACH_BUFFER(call) if (buffer->runs.count) return 1;
    return 0;
}

/* What is left of a run when `*first` bytes are skipped and `*count` taken. Both are counted down. */
static struct run clipped(struct run run, MPI_Count *first, MPI_Count *count) {
    MPI_Aint skipped = *first < run.length ? *first : run.length;
    run.offset += skipped, run.length -= skipped, *first -= skipped;
    if (run.length > *count) run.length = *count;
    *count -= run.length;
    return run;
}

/* Once all buffers are named, points MPI at copies of those on the device. */
static void stage(struct call *call) {
    EACH_BUFFER(call) {
        if (!buffer->runs.count || !accscope_is_device(buffer->start)) continue;
        MPI_Aint end = buffer->lowest = buffer->runs.all->offset;
        EACH_RUN(buffer->runs) {
            if (run->offset < buffer->lowest) buffer->lowest = run->offset;
            if (run->offset + run->length > end) end = run->offset + run->length;
        }
        buffer->copy = or_die(malloc(end - buffer->lowest));
        char *start = buffer->copy - buffer->lowest;
        memcpy(buffer->parameter, &start, sizeof start);
    }
}

/* Checks or stages the runs before MPI has them, as far as they lie in these bytes of the message. */
static void begin_part(struct call *call, MPI_Count first, MPI_Count count) {
    EACH_BUFFER(call) EACH_RUN(buffer->runs) {
        struct run part = clipped(*run, &first, &count);
        char *place = buffer->start + part.offset;
        if (!part.length) continue;
        if (!buffer->copy)
            (part.use & READS ? accscope_host_reads : accscope_host_will_write)(place, part.length, call->caller);
        else if (part.use & READS)
            acc_memcpy_from_device(buffer->copy + (part.offset - buffer->lowest), place, part.length);
    }
}

/* A partitioned send reads each partition only when that is ready. */
static void begin(struct call *call) {
    call->is_active = 1;
    if (call->has_arrived) memset(call->has_arrived, 0, call->partitions);
    if (!call->partitions || call->is_receive) begin_part(call, 0, INT64_MAX);
}

/* A message may be shorter than the buffer for it, whose rest is then as it was. */
static MPI_Count received(const MPI_Status *status) {
    MPI_Count bytes = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes;
}

static void finish_part(struct call *call, MPI_Count first, MPI_Count count) {
    EACH_BUFFER(call) EACH_RUN(buffer->runs) {
        if (!(run->use & WRITES)) continue;
        struct run part = clipped(*run, &first, &count);
        char *place = buffer->start + part.offset;
        if (!part.length) continue;
        if (buffer->copy)
            acc_memcpy_to_device(place, buffer->copy + (part.offset - buffer->lowest), part.length);
        else
            accscope_host_has_written(place, part.length, call->caller);
    }
}

static void finish_partition(struct call *call, int partition) {
    if (!__atomic_exchange_n(&call->has_arrived[partition], 1, __ATOMIC_SEQ_CST))
        finish_part(call, partition * call->partition_bytes, call->partition_bytes);
}

/* With no status, all that the call may write has been written. */
static void finish(struct call *call, const MPI_Status *status) {
    if (!call->is_active || !has_runs(call)) return;
    call->is_active = 0;
    if (!call->has_arrived) finish_part(call, 0, call->is_receive && status ? received(status) : INT64_MAX);
    for (int partition = 0; call->has_arrived && partition < call->partitions; partition++) finish_partition(call, partition);
}

static void release(struct call *call) {
    free(call->has_arrived);
    EACH_BUFFER(call) {
        free(buffer->runs.all);
        free(buffer->copy);
    }
}

/* The end of a blocking call. It passes `error` on. */
static int conclude(struct call *call, int error, const MPI_Status *status) {
    if (error == MPI_SUCCESS) finish(call, status);
    release(call);
    return error;
}
