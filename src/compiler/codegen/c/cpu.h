/* What kernel text needs from a CPU. One thread of the process runs it, so every update is atomic. */

#define _GNU_SOURCE
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ACC_DEVICE __attribute__((unused)) static inline
#define ACC_COLD __attribute__((unused, noinline)) static
#define ACC_HOOK ACC_COLD
#define ACC_KERNEL static
#define ACC_ANY_SHAPE static
#define ACC_FEW_THREADS static
#define ACC_ENTRY(kernel, ...) void kernel##_entry(void **arguments) { kernel(__VA_ARGS__); }
#define ACC_ARGUMENT(T, position) (*(T *)arguments[position])
#define ACC_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define ACC_COVERS 0
#define ACC_PREFETCHES 1
#define ACC_ROLLED
#define ACC_UNROLLED
#define ACC_INFINITY __builtin_inf()
#define ACC_NAN __builtin_nan("")

typedef _Bool acc_bool;

#define acc_popcount __builtin_popcountll
#define acc_prefetch(place) ((void)*(const volatile char *)(place))
#define acc_await_prefetches() ((void)0)
#define acc_fence() ((void)0)
#define acc_maybe_yield() ((void)0)
#define acc_yield_while_waiting() ((void)0)
#define acc_is_near_frame(place) ((size_t)((char *)(place) - (char *)__builtin_frame_address(0) + (64 << 20)) < 128 << 20)

#define ACC_FETCH(name, T, op)                        \
    ACC_DEVICE T acc_fetch_##name(T *place, T value) { \
        T old = *place;                                \
        *place = old op value;                         \
        return old;                                    \
    }
#define ACC_FETCH_INTEGER(suffix, T) \
    ACC_FETCH(add_##suffix, T, +)    \
    ACC_FETCH(and_##suffix, T, &)    \
    ACC_FETCH(or_##suffix, T, |)     \
    ACC_FETCH(xor_##suffix, T, ^)
ACC_FETCH_INTEGER(i32, int)
ACC_FETCH_INTEGER(u32, unsigned)
ACC_FETCH_INTEGER(i64, long long)
ACC_FETCH_INTEGER(u64, unsigned long long)
ACC_FETCH(add_f32, float, +)
ACC_FETCH(add_f64, double, +)

ACC_DEVICE unsigned long long acc_exchange(unsigned long long *place, unsigned long long value) {
    unsigned long long old = *place;
    *place = value;
    return old;
}

ACC_DEVICE void acc_peek(const void *place, void *value, unsigned size) { memcpy(value, place, size); }

ACC_DEVICE acc_bool acc_swap(void *place, void *expected, const void *desired, unsigned size) {
    acc_bool same = memcmp(place, expected, size) == 0;
    memcpy(same ? place : expected, same ? desired : place, size);
    return same;
}
