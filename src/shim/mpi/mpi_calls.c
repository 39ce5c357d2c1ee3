/* The table of MPI's calls that take a count, with what each reads and writes.
 *
 * It follows mpi.c twice: for counts that are `int`, and then for MPI 4's large ones. */

#if !defined SIZED || MPI_VERSION >= 4

#ifndef SIZED
#define SIZED(name) name
#define Count int
#define Offset int
#define Bytes MPI_Aint
#else
#undef SIZED
#undef Count
#undef Offset
#undef Bytes
#define SIZED(name) name##_c
#define Count MPI_Count
#define Offset MPI_Aint
#define Bytes MPI_Count
#endif

/* Point to point. */

#define MESSAGE(qualifier) (qualifier void *data, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm), \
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

#define MATCHED (void *data, Count count, MPI_Datatype type, MPI_Message *message), (data, count, type, message)
APPLY(WITH_STATUS, Mrecv, MATCHED, USE(WRITES, data, count, type))
APPLY(WITH_REQUEST, Imrecv, 1, 0, MATCHED, USE(WRITES, data, count, type))

WITH_STATUS(Sendrecv,
    (const void *out, Count sent, MPI_Datatype out_type, int to, int out_tag, void *in, Count room, MPI_Datatype in_type,
     int from, int in_tag, MPI_Comm comm),
    (out, sent, out_type, to, out_tag, in, room, in_type, from, in_tag, comm),
    if (to != MPI_PROC_NULL) USE(READS, out, sent, out_type);
    if (from != MPI_PROC_NULL) USE(WRITES, in, room, in_type))

WITH_STATUS(Sendrecv_replace,
    (void *data, Count count, MPI_Datatype type, int to, int out_tag, int from, int in_tag, MPI_Comm comm),
    (data, count, type, to, out_tag, from, in_tag, comm),
    if (to != MPI_PROC_NULL) USE(READS, data, count, type);
    if (from != MPI_PROC_NULL) USE(WRITES, data, count, type))

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

/* MPICH 4.0 leaves the status of `MPI_Isendrecv` unset, and only that tells how much has arrived. So
 * the program gets a receive's request, and the message goes from a copy. */
static int SIZED(exchange)(void *caller, const void *out, Count sent, MPI_Datatype out_type, int to, int out_tag, void *in,
                           Count room, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Request *request) {
    struct call call = {.caller = caller};
    Count size = 0, position = 0;
    if (to != MPI_PROC_NULL) {
        MPI_Request send;
        int error = SIZED(PMPI_Pack_size)(sent, out_type, comm, &size);
        if (error != MPI_SUCCESS) return error;
        void *packed = or_die(malloc(size + 1));
        USE(READS, out, sent, out_type);
        stage(&call), begin(&call);
        error = conclude(&call, SIZED(PMPI_Pack)(out, sent, out_type, packed, size + 1, &position, comm), NULL);
        if (error == MPI_SUCCESS) error = SIZED(PMPI_Isend)(packed, position, MPI_PACKED, to, out_tag, comm, &send);
        if (error != MPI_SUCCESS) return free(packed), error;
        detach_send(send, packed);
    }
    call = (struct call){.caller = caller, .is_receive = 1};
    if (from != MPI_PROC_NULL) USE(WRITES, in, room, in_type);
    stage(&call), begin(&call);
    return defer_to(&call, SIZED(PMPI_Irecv)(in, room, in_type, from, in_tag, comm, request), request);
}

WEAK int SIZED(MPI_Isendrecv)(const void *out, Count sent, MPI_Datatype out_type, int to, int out_tag, void *in, Count room,
                              MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Request *request) {
    if (!accscope_is_watched() && !accscope_is_device(out) && !accscope_is_device(in))
        return SIZED(PMPI_Isendrecv)(out, sent, out_type, to, out_tag, in, room, in_type, from, in_tag, comm, request);
    return SIZED(exchange)(CALLER, out, sent, out_type, to, out_tag, in, room, in_type, from, in_tag, comm, request);
}

WEAK int SIZED(MPI_Isendrecv_replace)(void *data, Count count, MPI_Datatype type, int to, int out_tag, int from, int in_tag,
                                      MPI_Comm comm, MPI_Request *request) {
    if (!accscope_is_watched() && !accscope_is_device(data))
        return SIZED(PMPI_Isendrecv_replace)(data, count, type, to, out_tag, from, in_tag, comm, request);
    return SIZED(exchange)(CALLER, data, count, type, to, out_tag, data, count, type, from, in_tag, comm, request);
}

#endif

/* Collectives. */

#define ROOTED(Name, name, parameters, arguments, uses)                                    \
    COLLECTIVE(Name, name, (LIST parameters, int root, MPI_Comm comm), (LIST arguments, root, comm), \
         struct role me = role(comm, root); uses)
#define UNROOTED(Name, name, parameters, arguments, uses)                  \
    COLLECTIVE(Name, name, (LIST parameters, MPI_Comm comm), (LIST arguments, comm), \
         __attribute__((unused)) struct role me = role(comm, 0); uses)
#define EACH_PEER for (MPI_Aint peer = 0; peer < me.peers; peer++)
#define IN_PLACE (out == MPI_IN_PLACE)
/* Whether this is the process's own block, and stays where it is. */
#define STAYS(other) (other == MPI_IN_PLACE && peer == me.rank)

/* A buffer's parameters, and its block for `peer`: all of one size, of their own sizes, or of their own types. */
#define EVEN(qualifier, side) qualifier void *side, Count side##_count, MPI_Datatype side##_type
#define UNEVEN(qualifier, side) qualifier void *side, const Count *side##_count, const Offset *side##_at, MPI_Datatype side##_type
#define TYPED(qualifier, side, Place) \
    qualifier void *side, const Count *side##_count, const Place *side##_at, const MPI_Datatype *side##_type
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
TRANSPOSES(, EVEN) TRANSPOSES(v, UNEVEN) TRANSPOSES(w, TYPED, Offset)

/* Reductions. In place, the operand is in the buffer for the result. */

#define OPERANDS(Amount) (const void *out, void *in, Amount count, MPI_Datatype type, MPI_Op op), (out, in, count, type, op)
#define OPERAND(count) if (IN_PLACE) USE(READS, in, count, type); else USE(READS, out, count, type)
APPLY(ROOTED, Reduce, reduce, OPERANDS(Count),
    if (me.is_member) { OPERAND(count); }
    if (me.is_root) USE(WRITES, in, count, type))
APPLY(UNROOTED, Allreduce, allreduce, OPERANDS(Count), OPERAND(count); USE(WRITES, in, count, type))
APPLY(UNROOTED, Scan, scan, OPERANDS(Count), OPERAND(count); USE(WRITES, in, count, type))
APPLY(UNROOTED, Exscan, exscan, OPERANDS(Count), OPERAND(count); if (me.rank) USE(WRITES, in, count, type))
APPLY(UNROOTED, Reduce_scatter_block, reduce_scatter_block, OPERANDS(Count),
    OPERAND((MPI_Aint)count * me.size);
    USE(WRITES, in, count, type))
APPLY(UNROOTED, Reduce_scatter, reduce_scatter, OPERANDS(const Count *),
    MPI_Aint total = 0;
    for (int rank = 0; rank < me.size; rank++) total += count[rank];
    OPERAND(total);
    USE(WRITES, in, count[me.rank], type))

APPLY(BLOCKING, Reduce_local, OPERANDS(Count), USE(READS, out, count, type); USE(UPDATES, in, count, type))

/* Neighbours. */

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

BLOCKING(Pack, (EVEN(const, out), void *in, Count room, Count *position, MPI_Comm comm), (EVEN_(out), in, room, position, comm),
    WHOLE(READS, out);
    USE_AT(WRITES, in, *position, packed_size(out_count, out_type), MPI_BYTE))
BLOCKING(Unpack, (const void *out, Count room, Count *position, EVEN(, in), MPI_Comm comm), (out, room, position, EVEN_(in), comm),
    USE_AT(READS, out, *position, packed_size(in_count, in_type), MPI_BYTE);
    WHOLE(WRITES, in))

#define EXTERNAL_SIZE(side)                     \
    Bytes size = 0;                             \
    SIZED(PMPI_Pack_external_size)(form, side##_count, side##_type, &size)
BLOCKING(Pack_external, (const char *form, EVEN(const, out), void *in, Bytes room, Bytes *position),
    (form, EVEN_(out), in, room, position),
    EXTERNAL_SIZE(out);
    WHOLE(READS, out);
    USE_AT(WRITES, in, *position, size, MPI_BYTE))
BLOCKING(Unpack_external, (const char *form, const void *out, Bytes room, Bytes *position, EVEN(, in)),
    (form, out, room, position, EVEN_(in)),
    EXTERNAL_SIZE(in);
    USE_AT(READS, out, *position, size, MPI_BYTE);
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

#define BEGINS_SPLIT(verb, qualifier, use, how, parameters, arguments)                          \
    WITH_OWNER(File_##verb##how##_begin, OWNER(OPEN_FILE, file), (LIST parameters, EVEN(qualifier, data)), \
        (LIST arguments, EVEN_(data)), call.is_receive = use == WRITES; WHOLE(use, data))
#define SPLIT(...) BEGINS_SPLIT(read, , WRITES, __VA_ARGS__) BEGINS_SPLIT(write, const, READS, __VA_ARGS__)
SPLIT(_all, (MPI_File file), (file))
SPLIT(_at_all, (MPI_File file, MPI_Offset at), (file, at))
SPLIT(_ordered, (MPI_File file), (file))
WITH_STATUS(File_read_ordered, (MPI_File file, EVEN(, data)), (file, EVEN_(data)), WHOLE(WRITES, data))
WITH_STATUS(File_write_ordered, (MPI_File file, EVEN(const, data)), (file, EVEN_(data)), WHOLE(READS, data))

/* One-sided communication, on the side that makes the call. */

#define TARGET int target, MPI_Aint at, Count count, MPI_Datatype type
#define TARGET_ target, at, count, type
#define WITH_WINDOW(Name, parameters, arguments, uses)                                                   \
    WITH_OWNER(Name, OWNER(WINDOW, window), (LIST parameters, MPI_Win window), (LIST arguments, window), \
        call.target = target; if (target != MPI_PROC_NULL) { uses; })
#define ONE_SIDED(Name, name, parameters, arguments, uses)                                   \
    WITH_WINDOW(Name, parameters, arguments, uses)                                           \
    WITH_REQUEST(R##name, 0, 0, (LIST parameters, MPI_Win window), (LIST arguments, window), \
        if (target != MPI_PROC_NULL) { uses; })
ONE_SIDED(Put, put, (EVEN(const, out), TARGET), (EVEN_(out), TARGET_), WHOLE(READS, out))
ONE_SIDED(Get, get, (EVEN(, in), TARGET), (EVEN_(in), TARGET_), WHOLE(WRITES, in))
ONE_SIDED(Accumulate, accumulate, (EVEN(const, out), TARGET, MPI_Op op), (EVEN_(out), TARGET_, op), WHOLE(READS, out))
ONE_SIDED(Get_accumulate, get_accumulate, (EVEN(const, out), EVEN(, in), TARGET, MPI_Op op), (EVEN_(out), EVEN_(in), TARGET_, op),
    if (op != MPI_NO_OP) WHOLE(READS, out);
    WHOLE(WRITES, in))

/* These two have no count, and so no large form. */
#ifndef HAS_FETCHES
#define HAS_FETCHES
WITH_WINDOW(Fetch_and_op, (const void *out, void *in, MPI_Datatype type, int target, MPI_Aint at, MPI_Op op),
    (out, in, type, target, at, op),
    if (op != MPI_NO_OP) USE(READS, out, 1, type);
    USE(WRITES, in, 1, type))
WITH_WINDOW(Compare_and_swap, (const void *out, const void *expected, void *in, MPI_Datatype type, int target, MPI_Aint at),
    (out, expected, in, type, target, at),
    USE(READS, out, 1, type);
    USE(READS, expected, 1, type);
    USE(WRITES, in, 1, type))
#endif

/* Windows. The runner refuses device memory before MPI can touch it. */

WEAK int SIZED(MPI_Win_create)(void *start, MPI_Aint size, Offset unit, MPI_Info info, MPI_Comm comm, MPI_Win *window) {
    if (size > 0 && accscope_is_device(start)) EXPOSE(MPI_WIN_NULL, start, size);
    int error = SIZED(PMPI_Win_create)(start, size, unit, info, comm, window);
    if (error == MPI_SUCCESS && size > 0) EXPOSE(*window, start, size);
    return error;
}

#define ALLOCATES_WINDOW(Name)                                                                                          \
    WEAK int SIZED(MPI_##Name)(MPI_Aint size, Offset unit, MPI_Info info, MPI_Comm comm, void *start, MPI_Win *window) { \
        int error = SIZED(PMPI_##Name)(size, unit, info, comm, start, window);                                          \
        if (error == MPI_SUCCESS && size > 0) EXPOSE(*window, *(void **)start, size);                                   \
        return error;                                                                                                   \
    }
ALLOCATES_WINDOW(Win_allocate) ALLOCATES_WINDOW(Win_allocate_shared)

WEAK int SIZED(MPI_Win_shared_query)(MPI_Win window, int rank, MPI_Aint *size, Offset *unit, void *start) {
    int error = SIZED(PMPI_Win_shared_query)(window, rank, size, unit, start);
    if (error == MPI_SUCCESS && *size > 0) EXPOSE(window, *(void **)start, *size);
    return error;
}

#endif
