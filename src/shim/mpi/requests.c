/* The MPI calls that outlive their return, and the calls that complete them. It follows buffers.c.
 *
 * A receive has written nothing until the program learns that it is complete. MPI may give a request's
 * handle to another thread the moment that it completes, so a call is taken out of the table first, and
 * put back if it has not. */

#define OWNER(kind, handle) ((struct owner){kind, (uintptr_t)(handle)})

enum { BUCKETS = 509, EVERY_TARGET = INT32_MIN };
static struct call *pending[BUCKETS];
static size_t pending_count;
static pthread_mutex_t pending_lock = PTHREAD_MUTEX_INITIALIZER;

static int is_any_pending(void) { return __atomic_load_n(&pending_count, __ATOMIC_RELAXED) > 0; }

static void put_back(struct call *call) {
    struct call **bucket = &pending[call->owner.handle % BUCKETS];
    pthread_mutex_lock(&pending_lock);
    call->next = *bucket;
    *bucket = call;
    __atomic_add_fetch(&pending_count, 1, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&pending_lock);
}

/* The link to the first of an owner's calls from `link` on, or to none. The caller holds the lock. */
static struct call **seek(struct call **link, struct owner owner) {
    while (*link && ((*link)->owner.handle != owner.handle || (*link)->owner.kind != owner.kind)) link = &(*link)->next;
    return link;
}

/* Takes an owner's calls for one target or for every one, as a list with the oldest first. */
static struct call *take_calls(struct owner owner, int target) {
    struct call **link = &pending[owner.handle % BUCKETS], *taken = NULL, *call;
    if (!is_any_pending()) return NULL;
    pthread_mutex_lock(&pending_lock);
    while ((call = *(link = seek(link, owner)))) {
        if (target != EVERY_TARGET && target != call->target) {
            link = &call->next;
            continue;
        }
        *link = call->next;
        call->next = taken, taken = call;
        __atomic_sub_fetch(&pending_count, 1, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&pending_lock);
    return taken;
}

static struct call *take(MPI_Request request) { return take_calls(OWNER(REQUEST, request), EVERY_TARGET); }

/* The end of a call that its owner will complete. Like the next two, it passes `error` on. */
static int defer(struct call *call, int error, struct owner owner) {
    if (error != MPI_SUCCESS || !has_runs(call)) {
        release(call);
        return error;
    }
    call->owner = owner;
    put_back(memcpy(or_die(malloc(sizeof *call)), call, sizeof *call));
    return error;
}

static int complete(struct call *calls, int error, const MPI_Status *status) {
    for (struct call *call; (call = calls); free(call)) {
        calls = call->next;
        conclude(call, error, status);
    }
    return error;
}

/* MPI may give one handle to all the requests that are complete from the start. Such a request is
 * exchanged for a generalized one with the same status, whose handle is its own. */

static int give_status(void *kept, MPI_Status *status) {
    *status = *(MPI_Status *)kept;
    status->MPI_ERROR = MPI_SUCCESS;
    return MPI_SUCCESS;
}

static int drop_status(void *kept) {
    free(kept);
    return MPI_SUCCESS;
}

static int cancel_nothing(void *kept, int is_complete) {
    (void)kept, (void)is_complete;
    return MPI_SUCCESS;
}

static int make_unique(MPI_Request *request) {
    int is_complete = 0;
    PMPI_Request_get_status(*request, &is_complete, MPI_STATUS_IGNORE);
    if (!is_complete) return MPI_SUCCESS;
    MPI_Status *kept = or_die(calloc(1, sizeof *kept));
    int error = PMPI_Wait(request, kept);
    PMPI_Grequest_start(give_status, drop_status, cancel_nothing, kept, request);
    PMPI_Grequest_complete(*request);
    return error;
}

/* The end of a call that leaves a request. A persistent one is not active yet. */
static int defer_to(struct call *call, int error, MPI_Request *request) {
    if (error == MPI_SUCCESS && call->is_active && has_runs(call)) error = make_unique(request);
    return defer(call, error, OWNER(REQUEST, error == MPI_SUCCESS ? *request : MPI_REQUEST_NULL));
}

/* Requests. */

/* One try at completing some requests. */
struct attempt {
    int count;
    struct call **calls;
    MPI_Status *statuses, *allocated;
};

/* `statuses` are as many as `answers`, or the program has no use for them. */
static struct attempt attempt(int count, const MPI_Request *requests, int answers, MPI_Status *statuses) {
    if (count <= 0 || !requests || !is_any_pending()) return (struct attempt){.statuses = statuses};
    struct attempt attempt = {count, or_die(calloc(count, sizeof *attempt.calls)), statuses, NULL};
    if (statuses == MPI_STATUS_IGNORE || statuses == MPI_STATUSES_IGNORE)
        attempt.statuses = attempt.allocated = or_die(calloc(answers, sizeof *statuses));
    for (int at = 0; at < count; at++) attempt.calls[at] = take(requests[at]);
    return attempt;
}

/* `done` requests have completed: those at `indices`, or else the first. */
static int end_attempt(struct attempt attempt, int error, const MPI_Request *requests, int done, const int *indices) {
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
    free(attempt.allocated);
    return error;
}

#define COMPLETES(Name, parameters, arguments, count, answers, done, indices)     \
    WEAK int MPI_##Name(LIST parameters, MPI_Status *statuses) {                  \
        struct attempt tried = attempt(count, requests, answers, statuses);       \
        int error = PMPI_##Name(LIST arguments, tried.statuses);                  \
        return end_attempt(tried, error, requests, error ? 0 : done, indices);    \
    }
#define SEVERAL int count, MPI_Request *requests
COMPLETES(Wait, (MPI_Request *requests), (requests), 1, 1, 1, NULL)
COMPLETES(Test, (MPI_Request *requests, int *flag), (requests, flag), 1, 1, !!*flag, NULL)
COMPLETES(Waitall, (SEVERAL), (count, requests), count, count, count, NULL)
COMPLETES(Testall, (SEVERAL, int *flag), (count, requests, flag), count, count, *flag ? count : 0, NULL)
COMPLETES(Waitany, (SEVERAL, int *index), (count, requests, index), count, 1, 1, index)
COMPLETES(Testany, (SEVERAL, int *index, int *flag), (count, requests, index, flag), count, 1, !!*flag, index)
COMPLETES(Waitsome, (SEVERAL, int *done, int *indices), (count, requests, done, indices), count, count, *done, indices)
COMPLETES(Testsome, (SEVERAL, int *done, int *indices), (count, requests, done, indices), count, count, *done, indices)

WEAK int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status) {
    struct attempt tried = attempt(1, &request, 1, status);
    int error = PMPI_Request_get_status(request, flag, tried.statuses);
    return end_attempt(tried, error, &request, !error && *flag, NULL);
}

WEAK int MPI_Request_free(MPI_Request *request) {
    struct attempt tried = attempt(1, request, 1, MPI_STATUS_IGNORE);
    /* Nothing will tell when MPI has done with the copy, so it is never freed. */
    if (tried.count && *tried.calls && (*tried.calls)->is_active) EACH_BUFFER(*tried.calls) buffer->copy = NULL;
    return end_attempt(tried, PMPI_Request_free(request), request, 0, NULL);
}

static void restart(int count, const MPI_Request *requests, void *caller) {
    for (int at = 0; at < count && is_any_pending(); at++) {
        struct call *call = take(requests[at]);
        if (!call) continue;
        call->caller = caller;
        begin(call);
        put_back(call);
    }
}

WEAK int MPI_Start(MPI_Request *request) {
    restart(1, request, CALLER);
    return PMPI_Start(request);
}

WEAK int MPI_Startall(SEVERAL) {
    restart(count, requests, CALLER);
    return PMPI_Startall(count, requests);
}

/* Partitions. Several threads may use one request at once, so its call stays in the table. */

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

/* A copy of the call, which has this caller, if the request is active and has the partition. */
static int find_partition(MPI_Request request, int partition, void *caller, struct call *found) {
    struct owner owner = OWNER(REQUEST, request);
    pthread_mutex_lock(&pending_lock);
    struct call *call = *seek(&pending[owner.handle % BUCKETS], owner);
    *found = call ? *call : (struct call){0};
    pthread_mutex_unlock(&pending_lock);
    found->caller = caller;
    return found->is_active && partition >= 0 && partition < found->partitions;
}

static void make_ready(MPI_Request request, int partition, void *caller) {
    struct call call;
    if (find_partition(request, partition, caller, &call))
        begin_part(&call, partition * call.partition_bytes, call.partition_bytes);
}

WEAK int MPI_Pready(int partition, MPI_Request request) {
    make_ready(request, partition, CALLER);
    return PMPI_Pready(partition, request);
}

WEAK int MPI_Pready_range(int low, int high, MPI_Request request) {
    for (int partition = low; partition <= high; partition++) make_ready(request, partition, CALLER);
    return PMPI_Pready_range(low, high, request);
}

/* Headers differ on whether the list is `const`. */
WEAK int accscope_pready_list(int count, int *partitions, MPI_Request request) __asm__("MPI_Pready_list");
int accscope_pready_list(int count, int *partitions, MPI_Request request) {
    for (int at = 0; at < count; at++) make_ready(request, partitions[at], CALLER);
    return PMPI_Pready_list(count, partitions, request);
}

WEAK int MPI_Parrived(MPI_Request request, int partition, int *flag) {
    struct call call;
    int error = PMPI_Parrived(request, partition, flag);
    if (!error && *flag && find_partition(request, partition, CALLER, &call) && call.has_arrived)
        finish_partition(&call, partition);
    return error;
}

/* The sends of `MPI_Isendrecv`, each from a packed copy, for which the program has no request. */

static struct detached_send {
    MPI_Request request;
    void *packed;
    struct detached_send *next;
} *detached_sends;

static pthread_mutex_t detached_lock = PTHREAD_MUTEX_INITIALIZER;

/* Frees those that are complete, or waits for all. */
static void reap_sends(int waits) {
    pthread_mutex_lock(&detached_lock);
    for (struct detached_send **link = &detached_sends, *send; (send = *link);) {
        int is_complete = waits;
        if (waits) PMPI_Wait(&send->request, MPI_STATUS_IGNORE);
        else PMPI_Test(&send->request, &is_complete, MPI_STATUS_IGNORE);
        if (!is_complete) link = &send->next;
        else *link = send->next, free(send->packed), free(send);
    }
    pthread_mutex_unlock(&detached_lock);
}

static void detach_send(MPI_Request request, void *packed) {
    struct detached_send *send = or_die(malloc(sizeof *send));
    pthread_mutex_lock(&detached_lock);
    *send = (struct detached_send){request, packed, detached_sends};
    detached_sends = send;
    pthread_mutex_unlock(&detached_lock);
    reap_sends(0);
}

WEAK int MPI_Finalize(void) {
    reap_sends(1);
    return PMPI_Finalize();
}

#endif

/* Windows. */

#define SYNCHRONIZES(Name, parameters, arguments, target)                  \
    WEAK int MPI_Win_##Name parameters {                                   \
        struct call *calls = take_calls(OWNER(WINDOW, window), target);    \
        return complete(calls, PMPI_Win_##Name arguments, NULL);           \
    }
#define FOR_ONE(Name) SYNCHRONIZES(Name, (int rank, MPI_Win window), (rank, window), rank)
#define FOR_ALL(Name) SYNCHRONIZES(Name, (MPI_Win window), (window), EVERY_TARGET)
SYNCHRONIZES(fence, (int assertions, MPI_Win window), (assertions, window), EVERY_TARGET)
FOR_ONE(unlock) FOR_ONE(flush) FOR_ONE(flush_local)
FOR_ALL(unlock_all) FOR_ALL(flush_all) FOR_ALL(flush_local_all) FOR_ALL(complete)

/* Files' split collectives. */

#define ENDS_SPLIT(Name, qualifier)                                                          \
    WEAK int MPI_File_##Name##_end(MPI_File file, qualifier void *data, MPI_Status *status) { \
        MPI_Status local;                                                                    \
        struct call *call = take_calls(OWNER(OPEN_FILE, file), EVERY_TARGET);                \
        if (call && call->buffers->copy) data = call->buffers->copy - call->buffers->lowest; \
        if (status == MPI_STATUS_IGNORE) status = &local;                                    \
        return complete(call, PMPI_File_##Name##_end(file, data, status), status);           \
    }
#define ENDS_SPLITS(how) ENDS_SPLIT(read##how, ) ENDS_SPLIT(write##how, const)
ENDS_SPLITS(_all) ENDS_SPLITS(_at_all) ENDS_SPLITS(_ordered)
