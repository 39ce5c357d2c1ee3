/* What an MPI call does to the program's memory. mpi.c follows, in the same translation unit.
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
int accscope_is_watched(void);
void accscope_host_reads(const void *start, size_t size, void *code);
void accscope_host_will_write(const void *start, size_t size, void *code);
void accscope_host_has_written(const void *start, size_t size, void *code);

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

struct call {
    void *caller;
    struct buffer buffers[2];
    /* Its status says how much has been written. */
    int is_receive;
    /* The rest is for a call that outlives its return. */
    MPI_Request request;
    int is_active;
    struct call *next;
};

#define EACH_BUFFER(call) for (struct buffer *buffer = (call)->buffers; buffer < (call)->buffers + 2; buffer++)
#define EACH_RUN(runs) for (struct run *run = (runs).all; run < (runs).all + (runs).count; run++)

static void *needed(void *allocation) {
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
    if (runs->count == runs->room) runs->all = needed(realloc(runs->all, (runs->room = 2 * runs->room + 2) * sizeof run));
    runs->all[runs->count++] = run;
}

/* Datatypes. */

/* A type that spans more than this is made of absolute addresses, and is not followed. */
#define WIDEST ((MPI_Aint)1 << 34)

/* MPI itself shows which bytes an element has, by unpacking ones into zeros. */
static struct runs *survey(MPI_Datatype type, int size, MPI_Aint lowest, MPI_Aint span) {
    struct runs *runs = needed(calloc(1, sizeof *runs));
    char *ones = memset(needed(malloc(size)), 1, size), *marks = span < WIDEST ? calloc(span + 1, 1) : NULL;
    int position = 0;
    if (marks && PMPI_Unpack(ones, size, &position, marks - lowest, 1, type, MPI_COMM_SELF) == MPI_SUCCESS)
        for (char *at = marks; (at = memchr(at, 1, marks + span - at)); at += strlen(at))
            append(runs, (struct run){lowest + (at - marks), strlen(at), 0});
    free(ones);
    free(marks);
    return runs;
}

static int drop_survey(MPI_Datatype type, int key, void *runs, void *state) {
    (void)type, (void)key, (void)state;
    free(((struct runs *)runs)->all);
    free(runs);
    return MPI_SUCCESS;
}

/* A survey is kept as an attribute of its type, and so ends with it. */
static struct runs *surveyed(MPI_Datatype type, int size, MPI_Aint lowest, MPI_Aint span) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int key = MPI_KEYVAL_INVALID;
    struct runs *runs;
    int is_known;
    pthread_mutex_lock(&lock);
    if (key == MPI_KEYVAL_INVALID) PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, drop_survey, &key, NULL);
    PMPI_Type_get_attr(type, key, &runs, &is_known);
    if (!is_known) PMPI_Type_set_attr(type, key, runs = survey(type, size, lowest, span));
    pthread_mutex_unlock(&lock);
    return runs;
}

/* Says that a call uses `count` elements of the buffer that `*parameter` points to. They start after
 * `skipped` elements and `offset` bytes. What is wrong with the arguments is left for MPI to say. */
static void name(struct call *call, void *parameter, enum use use, MPI_Aint skipped, MPI_Aint offset, MPI_Aint count,
                 MPI_Datatype type) {
    struct buffer *buffer = &call->buffers[call->buffers[0].parameter && call->buffers[0].parameter != parameter];
    MPI_Aint bound, extent, lowest, span;
    int size;
    buffer->parameter = parameter;
    memcpy(&buffer->start, parameter, sizeof buffer->start);
    if (!accscope_is_watched() && !accscope_is_device(buffer->start)) return;
    if (buffer->start == MPI_IN_PLACE || count <= 0 || type == MPI_DATATYPE_NULL) return;
    if (PMPI_Type_size(type, &size) != MPI_SUCCESS || size <= 0) return;
    PMPI_Type_get_extent(type, &bound, &extent);
    PMPI_Type_get_true_extent(type, &lowest, &span);
    offset += skipped * extent;
    if (size == span && size == extent) {
        append(&buffer->runs, (struct run){offset + lowest, count * size, use});
        return;
    }
    struct runs *element = surveyed(type, size, lowest, span);
    for (; count--; offset += extent)
        EACH_RUN(*element) append(&buffer->runs, (struct run){offset + run->offset, run->length, use});
}

/* The life of a call. */

/* Once all buffers are named, points MPI at copies of those on the device. */
static void stage(struct call *call) {
    EACH_BUFFER(call) {
        if (!buffer->runs.count || !accscope_is_device(buffer->start)) continue;
        MPI_Aint end = buffer->lowest = buffer->runs.all->offset;
        EACH_RUN(buffer->runs) {
            if (run->offset < buffer->lowest) buffer->lowest = run->offset;
            if (run->offset + run->length > end) end = run->offset + run->length;
        }
        buffer->copy = needed(malloc(end - buffer->lowest));
        char *start = buffer->copy - buffer->lowest;
        memcpy(buffer->parameter, &start, sizeof start);
    }
}

static void begin(struct call *call) {
    call->is_active = 1;
    EACH_BUFFER(call) EACH_RUN(buffer->runs) {
        char *place = buffer->start + run->offset;
        if (!buffer->copy)
            (run->use & READS ? accscope_host_reads : accscope_host_will_write)(place, run->length, call->caller);
        else if (run->use & READS)
            acc_memcpy_from_device(buffer->copy + (run->offset - buffer->lowest), place, run->length);
    }
}

/* A message may be shorter than the buffer for it, whose rest is then as it was. */
static MPI_Count received(const MPI_Status *status) {
    MPI_Count bytes = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes;
}

/* With no status, all that the call may write has been written. */
static void finish(struct call *call, const MPI_Status *status) {
    if (!call->is_active || !(call->buffers[0].runs.count + call->buffers[1].runs.count)) return;
    MPI_Count left = call->is_receive && status ? received(status) : INT64_MAX;
    call->is_active = 0;
    EACH_BUFFER(call) EACH_RUN(buffer->runs) {
        if (!(run->use & WRITES) || left <= 0) continue;
        char *place = buffer->start + run->offset;
        MPI_Aint length = run->length < left ? run->length : left;
        if (buffer->copy)
            acc_memcpy_to_device(place, buffer->copy + (run->offset - buffer->lowest), length);
        else
            accscope_host_has_written(place, length, call->caller);
        left -= length;
    }
}

static void release(struct call *call) {
    EACH_BUFFER(call) {
        free(buffer->runs.all);
        free(buffer->copy);
    }
}

/* The calls that await completion. MPI may give a request's handle to another thread the moment that
 * it completes, so a call is taken out of the table first, and put back if it has not. */

enum { BUCKETS = 509 };
static struct call *pending[BUCKETS];
static size_t pending_count;
static pthread_mutex_t pending_lock = PTHREAD_MUTEX_INITIALIZER;

static int is_any_pending(void) { return __atomic_load_n(&pending_count, __ATOMIC_RELAXED) > 0; }

static void put_back(struct call *call) {
    struct call **bucket = &pending[(uintptr_t)call->request % BUCKETS];
    pthread_mutex_lock(&pending_lock);
    call->next = *bucket;
    *bucket = call;
    __atomic_add_fetch(&pending_count, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pending_lock);
}

static struct call *take(MPI_Request request) {
    struct call **link = &pending[(uintptr_t)request % BUCKETS], *call;
    pthread_mutex_lock(&pending_lock);
    while ((call = *link) && call->request != request) link = &call->next;
    if (call) {
        *link = call->next;
        __atomic_sub_fetch(&pending_count, 1, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&pending_lock);
    return call;
}

/* The ends of a blocking call, and of one that leaves a request. Both pass `error` on. */

static int conclude(struct call *call, int error, const MPI_Status *status) {
    if (error == MPI_SUCCESS) finish(call, status);
    release(call);
    return error;
}

static int defer(struct call *call, int error, const MPI_Request *request) {
    if (error != MPI_SUCCESS || !(call->buffers[0].runs.count + call->buffers[1].runs.count)) {
        release(call);
        return error;
    }
    call->request = *request;
    put_back(memcpy(needed(malloc(sizeof *call)), call, sizeof *call));
    return error;
}

/* One try at completing some requests. */
struct attempt {
    int count;
    struct call **calls;
    MPI_Status *statuses, *own;
};

/* `statuses` are as many as `answers`, or the program has no use for them. */
static struct attempt attempt(int count, const MPI_Request *requests, int answers, MPI_Status *statuses) {
    if (count <= 0 || !requests || !is_any_pending()) return (struct attempt){.statuses = statuses};
    struct attempt attempt = {count, needed(calloc(count, sizeof *attempt.calls)), statuses, NULL};
    if (statuses == MPI_STATUS_IGNORE || statuses == MPI_STATUSES_IGNORE)
        attempt.statuses = attempt.own = needed(calloc(answers, sizeof *statuses));
    for (int at = 0; at < count; at++) attempt.calls[at] = take(requests[at]);
    return attempt;
}

/* `done` requests have completed: those at `indices`, or else the first. */
static int settle(struct attempt attempt, int error, const MPI_Request *requests, int done, const int *indices) {
    for (int at = 0; attempt.count && error == MPI_SUCCESS && at < done; at++) {
        int index = indices ? indices[at] : at, is_cancelled = 0;
        struct call *call = index >= 0 ? attempt.calls[index] : NULL;
        if (!call || !call->is_active) continue;
        if (call->is_receive) PMPI_Test_cancelled(&attempt.statuses[at], &is_cancelled);
        if (!is_cancelled) finish(call, &attempt.statuses[at]);
        call->is_active = 0;
    }
    for (int at = 0; at < attempt.count; at++) {
        struct call *call = attempt.calls[at];
        if (call && requests[at] != MPI_REQUEST_NULL) {
            put_back(call);
        } else if (call) {
            release(call);
            free(call);
        }
    }
    free(attempt.calls);
    free(attempt.own);
    return error;
}
