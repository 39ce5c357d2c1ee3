/* The table of MPI's calls, with what each reads and writes. It follows buffers.c.
 *
 * Each stands in front of the library's, through MPI's profiling interface. They are weak, so a
 * program that does so itself keeps its own. */

#define WEAK __attribute__((weak))
#define LIST(...) __VA_ARGS__
#define CALL(...) struct call call = {.caller = __builtin_return_address(0), __VA_ARGS__}

/* What a call's `uses` are written in. Each names one of the call's parameters as the buffer. */
#define USE(use, buffer, count, type) name(&call, &buffer, use, 0, 0, count, type)
#define USE_AT(use, buffer, skipped, count, type) name(&call, &buffer, use, skipped, 0, count, type)
#define USE_AT_BYTE(use, buffer, offset, count, type) name(&call, &buffer, use, 0, offset, count, type)

#define BLOCKING(Name, parameters, arguments, uses)                      \
    WEAK int MPI_##Name parameters {                                     \
        CALL();                                                          \
        uses;                                                            \
        stage(&call), begin(&call);                                      \
        return conclude(&call, PMPI_##Name arguments, NULL);             \
    }
#define WITH_STATUS(Name, parameters, arguments, uses)                                  \
    WEAK int MPI_##Name(LIST parameters, MPI_Status *status) {                          \
        MPI_Status own;                                                                 \
        CALL(.is_receive = 1);                                                          \
        uses;                                                                           \
        stage(&call), begin(&call);                                                     \
        if (status == MPI_STATUS_IGNORE) status = &own;                                 \
        return conclude(&call, PMPI_##Name(LIST arguments, status), status);            \
    }
#define WITH_REQUEST(Name, receives, persists, parameters, arguments, uses)             \
    WEAK int MPI_##Name(LIST parameters, MPI_Request *request) {                        \
        CALL(.is_receive = receives);                                                   \
        uses;                                                                           \
        stage(&call);                                                                   \
        if (!persists) begin(&call);                                                    \
        return defer(&call, PMPI_##Name(LIST arguments, request), request);             \
    }
#define BOTH(Name, name, parameters, arguments, uses)   \
    BLOCKING(Name, parameters, arguments, uses)         \
    WITH_REQUEST(I##name, 0, 0, parameters, arguments, uses)

/* Point to point. */

#define MESSAGE(qualifier) (qualifier void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm), \
                           (data, count, type, peer, tag, comm)
#define WITH_PEER(use) if (peer != MPI_PROC_NULL) USE(use, data, count, type)
#define APPLY(macro, ...) macro(__VA_ARGS__)
#define SENDS(Name, name)                                     \
    APPLY(BOTH, Name, name, MESSAGE(const), WITH_PEER(READS)) \
    APPLY(WITH_REQUEST, Name##_init, 0, 1, MESSAGE(const), WITH_PEER(READS))
SENDS(Send, send) SENDS(Bsend, bsend) SENDS(Ssend, ssend) SENDS(Rsend, rsend)

APPLY(WITH_STATUS, Recv, MESSAGE(), WITH_PEER(WRITES))
APPLY(WITH_REQUEST, Irecv, 1, 0, MESSAGE(), WITH_PEER(WRITES))
APPLY(WITH_REQUEST, Recv_init, 1, 1, MESSAGE(), WITH_PEER(WRITES))

#define MATCHED (void *data, int count, MPI_Datatype type, MPI_Message *message), (data, count, type, message)
APPLY(WITH_STATUS, Mrecv, MATCHED, USE(WRITES, data, count, type))
APPLY(WITH_REQUEST, Imrecv, 1, 0, MATCHED, USE(WRITES, data, count, type))

WITH_STATUS(Sendrecv,
    (const void *out, int sent, MPI_Datatype out_type, int to, int out_tag, void *in, int room, MPI_Datatype in_type,
     int from, int in_tag, MPI_Comm comm),
    (out, sent, out_type, to, out_tag, in, room, in_type, from, in_tag, comm),
    if (to != MPI_PROC_NULL) USE(READS, out, sent, out_type);
    if (from != MPI_PROC_NULL) USE(WRITES, in, room, in_type))

WITH_STATUS(Sendrecv_replace,
    (void *data, int count, MPI_Datatype type, int to, int out_tag, int from, int in_tag, MPI_Comm comm),
    (data, count, type, to, out_tag, from, in_tag, comm),
    if (to != MPI_PROC_NULL) USE(READS, data, count, type);
    if (from != MPI_PROC_NULL) USE(WRITES, data, count, type))

/* Completion. A receive has written nothing until the program learns that it is complete. */

#define COMPLETES(Name, parameters, arguments, count, answers, done, indices)     \
    WEAK int MPI_##Name(LIST parameters, MPI_Status *statuses) {                  \
        struct attempt own = attempt(count, requests, answers, statuses);         \
        int error = PMPI_##Name(LIST arguments, own.statuses);                    \
        return settle(own, error, requests, error ? 0 : done, indices);           \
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
    struct attempt own = attempt(1, &request, 1, status);
    int error = PMPI_Request_get_status(request, flag, own.statuses);
    return settle(own, error, &request, !error && *flag, NULL);
}

WEAK int MPI_Request_free(MPI_Request *request) {
    struct attempt own = attempt(1, request, 1, MPI_STATUS_IGNORE);
    /* Nothing will tell when MPI has done with the copy, so it is never freed. */
    if (own.count && *own.calls && (*own.calls)->is_active) EACH_BUFFER(*own.calls) buffer->copy = NULL;
    return settle(own, PMPI_Request_free(request), request, 0, NULL);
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
    restart(1, request, __builtin_return_address(0));
    return PMPI_Start(request);
}

WEAK int MPI_Startall(SEVERAL) {
    restart(count, requests, __builtin_return_address(0));
    return PMPI_Startall(count, requests);
}

/* Collectives. */

/* This process in a collective. Between two groups, the root is no member. */
struct role {
    int rank, size, peers, is_root, is_member;
};

static struct role role(MPI_Comm comm, int root) {
    struct role me = {0};
    int is_inter = 0;
    if (comm == MPI_COMM_NULL) return me;
    PMPI_Comm_rank(comm, &me.rank);
    PMPI_Comm_size(comm, &me.size);
    PMPI_Comm_test_inter(comm, &is_inter);
    (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &me.peers);
    me.is_root = root == (is_inter ? MPI_ROOT : me.rank);
    me.is_member = root >= 0;
    return me;
}

#define ROOTED(Name, name, parameters, arguments, uses)                                    \
    BOTH(Name, name, (LIST parameters, int root, MPI_Comm comm), (LIST arguments, root, comm), \
         struct role me = role(comm, root); uses)
#define UNROOTED(Name, name, parameters, arguments, uses)                  \
    BOTH(Name, name, (LIST parameters, MPI_Comm comm), (LIST arguments, comm), \
         __attribute__((unused)) struct role me = role(comm, 0); uses)
#define EACH_PEER for (MPI_Aint peer = 0; peer < me.peers; peer++)
#define IN_PLACE (out == MPI_IN_PLACE)
/* Whether this is the process's own block, and stays where it is. */
#define STAYS(other) (other == MPI_IN_PLACE && peer == me.rank)

/* A buffer's parameters, and its block for `peer`: all of one size, of their own sizes, or of their own types. */
#define EVEN(qualifier, side) qualifier void *side, int side##_count, MPI_Datatype side##_type
#define UNEVEN(qualifier, side) qualifier void *side, const int *side##_count, const int *side##_at, MPI_Datatype side##_type
#define TYPED(qualifier, side, Offset) \
    qualifier void *side, const int *side##_count, const Offset *side##_at, const MPI_Datatype *side##_type
#define EVEN_(side) side, side##_count, side##_type
#define UNEVEN_(side) side, side##_count, side##_at, side##_type
#define TYPED_ UNEVEN_
#define WHOLE(use, side) USE(use, side, side##_count, side##_type)
#define EVEN_BLOCK(use, side) USE_AT(use, side, peer * side##_count, side##_count, side##_type)
#define UNEVEN_BLOCK(use, side) USE_AT(use, side, side##_at[peer], side##_count[peer], side##_type)
#define TYPED_BLOCK(use, side) USE_AT_BYTE(use, side, side##_at[peer], side##_count[peer], side##_type[peer])

ROOTED(Bcast, bcast, (EVEN(, data)), (EVEN_(data)),
    if (me.is_root || me.is_member) WHOLE(me.is_root ? READS : WRITES, data))

#define GATHERS(v, Shape)                                                                        \
    ROOTED(Gather##v, gather##v, (EVEN(const, out), Shape(, in)), (EVEN_(out), Shape##_(in)),    \
        if (me.is_member) WHOLE(READS, out);                                                     \
        if (me.is_root) EACH_PEER if (!STAYS(out)) Shape##_BLOCK(WRITES, in))                    \
    ROOTED(Scatter##v, scatter##v, (Shape(const, out), EVEN(, in)), (Shape##_(out), EVEN_(in)),  \
        if (me.is_member) WHOLE(WRITES, in);                                                     \
        if (me.is_root) EACH_PEER if (!STAYS(in)) Shape##_BLOCK(READS, out))                     \
    UNROOTED(Allgather##v, allgather##v, (EVEN(const, out), Shape(, in)), (EVEN_(out), Shape##_(in)), \
        WHOLE(READS, out);                                                                       \
        EACH_PEER Shape##_BLOCK(STAYS(out) ? READS : WRITES, in))
GATHERS(, EVEN) GATHERS(v, UNEVEN)

#define TRANSPOSES(v, Shape, ...)                                                                \
    UNROOTED(Alltoall##v, alltoall##v, (Shape(const, out, ##__VA_ARGS__), Shape(, in, ##__VA_ARGS__)), \
        (Shape##_(out), Shape##_(in)),                                                           \
        if (!IN_PLACE) EACH_PEER Shape##_BLOCK(READS, out);                                      \
        EACH_PEER Shape##_BLOCK(IN_PLACE ? UPDATES : WRITES, in))
TRANSPOSES(, EVEN) TRANSPOSES(v, UNEVEN) TRANSPOSES(w, TYPED, int)

/* Reductions. In place, the operand is in the buffer for the result. */

#define OPERANDS(Count) (const void *out, void *in, Count count, MPI_Datatype type, MPI_Op op), (out, in, count, type, op)
#define OPERAND(count) if (IN_PLACE) USE(READS, in, count, type); else USE(READS, out, count, type)
APPLY(ROOTED, Reduce, reduce, OPERANDS(int),
    if (me.is_member) { OPERAND(count); }
    if (me.is_root) USE(WRITES, in, count, type))
APPLY(UNROOTED, Allreduce, allreduce, OPERANDS(int), OPERAND(count); USE(WRITES, in, count, type))
APPLY(UNROOTED, Scan, scan, OPERANDS(int), OPERAND(count); USE(WRITES, in, count, type))
APPLY(UNROOTED, Exscan, exscan, OPERANDS(int), OPERAND(count); if (me.rank) USE(WRITES, in, count, type))
APPLY(UNROOTED, Reduce_scatter_block, reduce_scatter_block, OPERANDS(int),
    OPERAND((MPI_Aint)count * me.size);
    USE(WRITES, in, count, type))
APPLY(UNROOTED, Reduce_scatter, reduce_scatter, OPERANDS(const int *),
    MPI_Aint total = 0;
    for (int rank = 0; rank < me.size; rank++) total += count[rank];
    OPERAND(total);
    USE(WRITES, in, count[me.rank], type))

/* Neighbours. */

static int degree(MPI_Comm comm, enum use use) {
    int topology = MPI_UNDEFINED, count = 0, other;
    if (comm != MPI_COMM_NULL) PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) PMPI_Cartdim_get(comm, &count);
    if (topology == MPI_GRAPH) PMPI_Graph_neighbors_count(comm, role(comm, 0).rank, &count);
    if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(comm, use == WRITES ? &count : &other, use == WRITES ? &other : &count, &other);
    return topology == MPI_CART ? 2 * count : count;
}

/* Past the edge of a grid there is a block, but nobody to use it. */
static int exists(MPI_Comm comm, int peer) {
    int topology, sides[2] = {0, 0};
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) PMPI_Cart_shift(comm, peer / 2, 1, &sides[0], &sides[1]);
    return sides[peer % 2] != MPI_PROC_NULL;
}

#define EACH_NEIGHBOUR(use) for (MPI_Aint peer = 0, peers = degree(comm, use); peer < peers; peer++) if (exists(comm, peer))
#define GATHERS_NEARBY(v, Shape)                                                                 \
    UNROOTED(Neighbor_allgather##v, neighbor_allgather##v, (EVEN(const, out), Shape(, in)), (EVEN_(out), Shape##_(in)), \
        WHOLE(READS, out);                                                                       \
        EACH_NEIGHBOUR(WRITES) Shape##_BLOCK(WRITES, in))
#define TRANSPOSES_NEARBY(v, Shape, ...)                                                         \
    UNROOTED(Neighbor_alltoall##v, neighbor_alltoall##v,                                         \
        (Shape(const, out, ##__VA_ARGS__), Shape(, in, ##__VA_ARGS__)), (Shape##_(out), Shape##_(in)), \
        EACH_NEIGHBOUR(READS) Shape##_BLOCK(READS, out);                                         \
        EACH_NEIGHBOUR(WRITES) Shape##_BLOCK(WRITES, in))
GATHERS_NEARBY(, EVEN) GATHERS_NEARBY(v, UNEVEN)
TRANSPOSES_NEARBY(, EVEN) TRANSPOSES_NEARBY(v, UNEVEN) TRANSPOSES_NEARBY(w, TYPED, MPI_Aint)

/* Packing. */

static int packed_size(int count, MPI_Datatype type) {
    int size = 0;
    if (type != MPI_DATATYPE_NULL) PMPI_Type_size(type, &size);
    return count * size;
}

BLOCKING(Pack, (EVEN(const, out), void *in, int room, int *position, MPI_Comm comm), (EVEN_(out), in, room, position, comm),
    WHOLE(READS, out);
    USE_AT(WRITES, in, *position, packed_size(out_count, out_type), MPI_BYTE))
BLOCKING(Unpack, (const void *out, int room, int *position, EVEN(, in), MPI_Comm comm), (out, room, position, EVEN_(in), comm),
    USE_AT(READS, out, *position, packed_size(in_count, in_type), MPI_BYTE);
    WHOLE(WRITES, in))

/* Files. */

#define FILE_ACCESS(verb, qualifier, use, how, parameters, arguments)                                              \
    WITH_STATUS(File_##verb##how, (LIST parameters, EVEN(qualifier, data)), (LIST arguments, EVEN_(data)), WHOLE(use, data)) \
    WITH_REQUEST(File_i##verb##how, use == WRITES, 0, (LIST parameters, EVEN(qualifier, data)),                    \
        (LIST arguments, EVEN_(data)), WHOLE(use, data))
#define FILE_ACCESSES(...) FILE_ACCESS(read, , WRITES, __VA_ARGS__) FILE_ACCESS(write, const, READS, __VA_ARGS__)
FILE_ACCESSES(, (MPI_File file), (file))
FILE_ACCESSES(_all, (MPI_File file), (file))
FILE_ACCESSES(_shared, (MPI_File file), (file))
FILE_ACCESSES(_at, (MPI_File file, MPI_Offset at), (file, at))
FILE_ACCESSES(_at_all, (MPI_File file, MPI_Offset at), (file, at))

/* A launcher that is asked to abort kills every rank at once, with what it has yet to report. Under
 * accscope this rank only fails, and accscope then ends the others in good order. */

static const char *own_rank(void) { return getenv("ACCSCOPE_RANK"); }

static void fail(const char *why, int status) {
    fflush(NULL);
    fprintf(stderr, "accscope: rank %s: %s\n", own_rank(), why);
    _exit(status % 256 ? status : 1);
}

WEAK int MPI_Abort(MPI_Comm comm, int code) {
    if (own_rank()) fail("MPI_Abort was called", code);
    return PMPI_Abort(comm, code);
}

static void on_error(MPI_Comm *comm, int *error, ...) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    (void)comm;
    PMPI_Error_string(*error, text, &length);
    fail(text, 1);
}

/* It takes the place of MPI_ERRORS_ARE_FATAL, and new communicators inherit it. */
static int catch_errors(int error) {
    MPI_Errhandler handler;
    if (error != MPI_SUCCESS || !own_rank()) return error;
    PMPI_Comm_create_errhandler(on_error, &handler);
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    PMPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    return PMPI_Errhandler_free(&handler);
}

WEAK int MPI_Init(int *count, char ***arguments) { return catch_errors(PMPI_Init(count, arguments)); }

WEAK int MPI_Init_thread(int *count, char ***arguments, int required, int *provided) {
    return catch_errors(PMPI_Init_thread(count, arguments, required, provided));
}
