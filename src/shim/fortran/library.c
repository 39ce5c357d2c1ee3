/* The routines of openacc_lib.h. It follows sites.c in one translation unit.
 *
 * Arguments come as gfortran's own descriptors, since no `bind(c)` interface takes data of a type that has
 * bindings. An optional argument that is absent is null. */

#include <stdint.h>

enum { TYPE_INTEGER = 1, TYPE_CHARACTER = 6, TYPE_CLASS = 7, MAX_RANK = 15 };

/* An argument of `type(*), dimension(..)`, and one of `class(*), dimension(..)`. */
typedef const struct descriptor *Integer, *Data;

/* gfortran appends no, one or two underscores to the name, as its flags say. */
#define ROUTINE(Result, name, parameters)                                                \
    static Result fortran_##name parameters;                                             \
    WEAK Result acc_##name##_f parameters __attribute__((alias("fortran_" #name)));      \
    WEAK Result acc_##name##_f_ parameters __attribute__((alias("fortran_" #name)));     \
    WEAK Result acc_##name##_f__ parameters __attribute__((alias("fortran_" #name)));    \
    static Result fortran_##name parameters

static void refuse_argument(const char *routine, const char *why) {
    flush_output();
    fprintf(stderr, "accscope: acc_%s was given %s\n", routine, why);
    die(NULL);
}

static long integer_at(const char *routine, Integer argument, long position) {
    if (argument->type != TYPE_INTEGER) refuse_argument(routine, "another type in place of an integer");
    long stride = argument->rank ? argument->dimensions->stride * argument->element_bytes : 0;
    const void *place = (char *)argument->address + position * stride;
    switch (argument->element_bytes) {
    case 1: return *(const int8_t *)place;
    case 2: return *(const int16_t *)place;
    case 4: return *(const int32_t *)place;
    default: return *(const int64_t *)place;
    }
}

#define ROUTINE_NAME (__func__ + strlen("fortran_"))
#define VALUE(argument) integer_at(ROUTINE_NAME, argument, 0)
#define QUEUE(argument) ((argument) ? VALUE(argument) : acc_async_sync)

/* The size of the data's dynamic type, from the table that follows its descriptor. */
static long type_bytes(Data data) {
    const struct {
        int hash;
        long bytes;
    } *const *table = (const void *)&data->dimensions[MAX_RANK];
    return data->type == TYPE_CHARACTER ? data->element_bytes : (*table)->bytes;
}

/* The length of data that is given with none. */
static size_t whole_bytes(const char *routine, Data data) {
    if (!data->address) return 0;
    long bytes = type_bytes(data), is_contiguous = 1;
    for (int at = 0; at < data->rank; at++) {
        long extent = data->dimensions[at].upper - data->dimensions[at].lower + 1;
        if (extent <= 0) return 0;
        is_contiguous &= extent == 1 || data->dimensions[at].stride * data->element_bytes == bytes;
        bytes *= extent;
    }
    if (!is_contiguous) refuse_argument(routine, "an array that is not contiguous");
    return bytes;
}

#define LENGTH(data, bytes) ((bytes) ? (size_t)VALUE(bytes) : whole_bytes(ROUTINE_NAME, data))

/* The address that a `c_ptr` holds, or that of any other data. */
static void *address_in(Data data) {
    int is_c_ptr = !data->rank && data->type > TYPE_CLASS;
    return is_c_ptr ? *(void **)data->address : (void *)data->address;
}

/* Devices. */

ROUTINE(int, get_num_devices, (Integer kind)) { return acc_get_num_devices(VALUE(kind)); }
ROUTINE(int, get_device_num, (Integer kind)) { return acc_get_device_num(VALUE(kind)); }
ROUTINE(int, get_device_type, (void)) { return acc_get_device_type(); }
ROUTINE(int, on_device, (Integer kind)) { return acc_on_device(VALUE(kind)); }
ROUTINE(void, set_device_type, (Integer kind)) { acc_set_device_type(VALUE(kind)); }
ROUTINE(void, init, (Integer kind)) { acc_init(VALUE(kind)); }
ROUTINE(void, shutdown, (Integer kind)) { acc_shutdown(VALUE(kind)); }
ROUTINE(void, set_device_num, (Integer number, Integer kind)) { acc_set_device_num(VALUE(number), VALUE(kind)); }
ROUTINE(void, init_device, (Integer number, Integer kind)) { acc_init_device(VALUE(number), VALUE(kind)); }
ROUTINE(void, shutdown_device, (Integer number, Integer kind)) { acc_shutdown_device(VALUE(number), VALUE(kind)); }

ROUTINE(size_t, get_property, (Integer number, Integer kind, Integer property)) {
    return acc_get_property(VALUE(number), VALUE(kind), VALUE(property));
}

ROUTINE(void, get_property_string, (Integer number, Integer kind, Integer property, volatile char *string, size_t length)) {
    const char *text = acc_get_property_string(VALUE(number), VALUE(kind), VALUE(property));
    for (size_t at = 0; at < length; at++) string[at] = text && *text ? *text++ : ' ';
    note_stored(W(string), length);
}

/* Queues. A finding names the line that `library` and `queued` are called from. */

ROUTINE(int, get_default_async, (void)) { return acc_get_default_async(); }
ROUTINE(void, set_default_async, (Integer queue)) { library("set_default_async", VALUE(queue), 0, 0); }

/* Defines a routine for the current device, and one that also takes a device's number. */
#define ON_ANY_DEVICE(Result, name, for_device, parameters, action) \
    ROUTINE(Result, name, (LIST parameters)) { action; }            \
    ROUTINE(Result, for_device, (LIST parameters, Integer number)) { ON_DEVICE_NUMBER(VALUE(number)); action; }
#define LIST(...) __VA_ARGS__

ON_ANY_DEVICE(int, async_test, async_test_device, (Integer queue), return !!library("test", VALUE(queue), 0, 0))
ON_ANY_DEVICE(void, wait, wait_device, (Integer queue), library("wait", VALUE(queue), 0, 0))
ON_ANY_DEVICE(void, wait_async, wait_device_async, (Integer queue, Integer on), queued("wait", VALUE(queue), 0, 0, VALUE(on)))
ON_ANY_DEVICE(void, wait_all_async, wait_all_device_async, (Integer on), queued("wait_all", 0, 0, 0, VALUE(on)))

ROUTINE(int, async_test_all, (void)) { return !!library("test_all", 0, 0, 0); }
ROUTINE(void, wait_all, (void)) { library("wait_all", 0, 0, 0); }
ROUTINE(int, async_test_all_device, (Integer number)) { return !!acc_async_test_all_device(VALUE(number)); }
ROUTINE(void, wait_all_device, (Integer number)) { ON_DEVICE_NUMBER(VALUE(number)); library("wait_all", 0, 0, 0); }

/* Returns a position that counts from 1. */
static int wait_for_any(int count, Integer queues) {
    int numbers[count > 0 ? count : 1];
    for (int at = 0; at < count; at++) numbers[at] = integer_at("wait_any", queues, at);
    int position = acc_wait_any(count, numbers);
    return position < 0 ? position : position + 1;
}
ON_ANY_DEVICE(int, wait_any, wait_any_device, (Integer count, Integer queues), return wait_for_any(VALUE(count), queues))

/* Data. Of the two integers that an asynchronous routine may take, a single one is the queue. */

#define DATA_ROUTINES(name)                                                                                    \
    ROUTINE(void, name, (Data data, Integer bytes)) { library(#name, data->address, LENGTH(data, bytes), 0); } \
    ROUTINE(void, name##_async, (Data data, Integer bytes, Integer queue)) {                                   \
        if (!queue) queue = bytes, bytes = NULL;                                                               \
        queued(#name, data->address, LENGTH(data, bytes), 0, QUEUE(queue));                                    \
    }
DATA_ROUTINES(copyin) DATA_ROUTINES(create) DATA_ROUTINES(copyout) DATA_ROUTINES(copyout_finalize)
DATA_ROUTINES(delete) DATA_ROUTINES(delete_finalize) DATA_ROUTINES(update_device) DATA_ROUTINES(update_self)

ROUTINE(int, is_present, (Data data, Integer bytes)) { return !!library("is_present", data->address, LENGTH(data, bytes), 0); }

/* Addresses. */

ROUTINE(void *, malloc, (Integer bytes)) {
    return on_host() ? malloc(VALUE(bytes)) : (void *)library("malloc", VALUE(bytes), 0, 0);
}
ROUTINE(void, free, (Data data)) {
    if (!library("free", address_in(data), 0, 0) && on_host()) free(address_in(data));
}
ROUTINE(void, map_data, (Data host, Data device, Integer bytes)) {
    library("map_data", address_in(host), address_in(device), VALUE(bytes));
}
ROUTINE(void, unmap_data, (Data host)) { library("unmap_data", address_in(host), 0, 0); }
ROUTINE(void *, deviceptr, (Data host)) { return (void *)library("deviceptr", address_in(host), 0, 0); }
ROUTINE(void *, hostptr, (Data device)) { return (void *)library("hostptr", address_in(device), 0, 0); }

#define COPY_ROUTINE(name)                                                                        \
    ROUTINE(void, name, (Data to, Data from, Integer bytes, Integer queue)) {                     \
        copy_bytes(#name, address_in(to), address_in(from), VALUE(bytes), QUEUE(queue), CALLER);  \
    }
COPY_ROUTINE(memcpy_to_device) COPY_ROUTINE(memcpy_from_device) COPY_ROUTINE(memcpy_device)

ROUTINE(void, memcpy_d2d, (Data to, Data from, Integer bytes, Integer to_device, Integer from_device, Integer queue)) {
    accscope_word where = BETWEEN(VALUE(to_device), VALUE(from_device), QUEUE(queue));
    copy_bytes("memcpy_d2d", address_in(to), address_in(from), VALUE(bytes), where, CALLER);
}

#undef LENGTH
#undef LIST
#undef QUEUE
#undef VALUE
