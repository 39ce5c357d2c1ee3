/* What the table of MPI's calls in mpi_calls.c is written in, and the calls that need no table. It
 * follows requests.c.
 *
 * Each call stands in front of the library's, through MPI's profiling interface. They are weak, so a
 * program that does so itself keeps its own. */

#define CALL(...) struct call call = {.caller = CALLER, __VA_ARGS__}

/* What a call's `uses` are written in. Each names one of the call's parameters as the buffer. */
#define USE(use, buffer, count, type) name(&call, &buffer, use, 0, 0, count, type)
#define USE_AT(use, buffer, skipped, count, type) name(&call, &buffer, use, skipped, 0, count, type)
#define USE_AT_BYTE(use, buffer, offset, count, type) name(&call, &buffer, use, 0, offset, count, type)

#define BLOCKING(Name, parameters, arguments, uses)                      \
    WEAK int SIZED(MPI_##Name) parameters {                              \
        CALL();                                                          \
        uses;                                                            \
        stage(&call), begin(&call);                                      \
        return conclude(&call, SIZED(PMPI_##Name) arguments, NULL);      \
    }
#define WITH_STATUS(Name, parameters, arguments, uses)                                  \
    WEAK int SIZED(MPI_##Name)(LIST parameters, MPI_Status *status) {                   \
        MPI_Status local;                                                               \
        CALL(.is_receive = 1);                                                          \
        uses;                                                                           \
        stage(&call), begin(&call);                                                     \
        if (status == MPI_STATUS_IGNORE) status = &local;                               \
        return conclude(&call, SIZED(PMPI_##Name)(LIST arguments, status), status);     \
    }
#define WITH_REQUEST(Name, receives, persists, parameters, arguments, uses)             \
    WEAK int SIZED(MPI_##Name)(LIST parameters, MPI_Request *request) {                 \
        CALL(.is_receive = receives);                                                   \
        uses;                                                                           \
        stage(&call);                                                                   \
        if (!persists) begin(&call);                                                    \
        return defer_to(&call, SIZED(PMPI_##Name)(LIST arguments, request), request);   \
    }
/* For a call that a later one on its window or file completes. */
#define WITH_OWNER(Name, owner, parameters, arguments, uses)       \
    WEAK int SIZED(MPI_##Name) parameters {                        \
        CALL();                                                    \
        uses;                                                      \
        stage(&call), begin(&call);                                \
        return defer(&call, SIZED(PMPI_##Name) arguments, owner);  \
    }
#define BOTH(Name, name, parameters, arguments, uses)   \
    BLOCKING(Name, parameters, arguments, uses)         \
    WITH_REQUEST(I##name, 0, 0, parameters, arguments, uses)
#define COLLECTIVE(Name, name, parameters, arguments, uses) \
    BOTH(Name, name, parameters, arguments, uses)           \
    IN_MPI_4(WITH_REQUEST(Name##_init, 0, 1, (LIST parameters, MPI_Info info), (LIST arguments, info), uses))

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

static MPI_Count packed_size(MPI_Count count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
    return count * size;
}

/* Partitioned communication. Headers differ on whether a send's buffer is `const`. */

#define PARTITIONED(Name, use)                                                                                   \
    WEAK int accscope_##Name(void *data, int partitions, MPI_Count count, MPI_Datatype type, int peer, int tag,  \
                             MPI_Comm comm, MPI_Info info, MPI_Request *request) __asm__("MPI_" #Name);          \
    int accscope_##Name(void *data, int partitions, MPI_Count count, MPI_Datatype type, int peer, int tag,       \
                        MPI_Comm comm, MPI_Info info, MPI_Request *request) {                                    \
        CALL(.is_receive = use == WRITES, .partitions = partitions, .partition_bytes = packed_size(count, type)); \
        if (peer != MPI_PROC_NULL) USE(use, data, partitions * count, type);                                     \
        if (call.is_receive && has_runs(&call)) call.has_arrived = or_die(malloc(partitions));                   \
        stage(&call);                                                                                            \
        return defer_to(&call, PMPI_##Name(data, partitions, count, type, peer, tag, comm, info, request), request); \
    }
IN_MPI_4(PARTITIONED(Psend_init, READS) PARTITIONED(Precv_init, WRITES))

/* Other ranks use a window's memory with no call here, so runtime/watch/windows.rs is told where it is. A
 * size of 0 withdraws the range at `start`, and with a null `start` all of the window's. */

#define EXPOSE(window, start, size)                                                          \
    if (accscope_is_watched() || accscope_is_device(start))                                  \
    accscope_expose((uintptr_t)(window), start, size, CALLER)

WEAK int MPI_Win_attach(MPI_Win window, void *start, MPI_Aint size) {
    if (size > 0) EXPOSE(window, start, size);
    return PMPI_Win_attach(window, start, size);
}

WEAK int MPI_Win_detach(MPI_Win window, const void *start) {
    EXPOSE(window, start, 0);
    return PMPI_Win_detach(window, start);
}

WEAK int MPI_Win_free(MPI_Win *window) {
    if (window) EXPOSE(*window, NULL, 0);
    return PMPI_Win_free(window);
}

/* A launcher that is asked to abort kills every rank at once, with what it has yet to report. Under
 * accscope this rank only fails, and accscope then ends the others in good order. */

static const char *rank_text(void) { return getenv("ACCSCOPE_RANK"); }

static void fail(const char *why, int status) {
    fflush(NULL);
    fprintf(stderr, "accscope: rank %s: %s\n", rank_text(), why);
    _exit(status % 256 ? status : 1);
}

WEAK int MPI_Abort(MPI_Comm comm, int code) {
    if (rank_text()) fail("MPI_Abort was called", code);
    return PMPI_Abort(comm, code);
}

static void on_error(MPI_Comm *comm, int *error, ...) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    (void)comm;
    PMPI_Error_string(*error, text, &length);
    fail(text, 1);
}

/* Installs a handler in place of MPI_ERRORS_ARE_FATAL, which new communicators inherit. */
static int catch_errors(int error) {
    MPI_Errhandler handler;
    if (error != MPI_SUCCESS || !rank_text()) return error;
    PMPI_Comm_create_errhandler(on_error, &handler);
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    PMPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    return PMPI_Errhandler_free(&handler);
}

WEAK int MPI_Init(int *count, char ***arguments) { return catch_errors(PMPI_Init(count, arguments)); }

WEAK int MPI_Init_thread(int *count, char ***arguments, int required, int *provided) {
    return catch_errors(PMPI_Init_thread(count, arguments, required, provided));
}
