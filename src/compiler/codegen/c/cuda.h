/* What kernel text needs from a GPU. NVRTC compiles it, as C++ and with no system headers. */

#define ACC_DEVICE static __device__ inline
#define ACC_HOOK static __device__ __forceinline__
#define ACC_COLD static __device__ __noinline__
#define ACC_KERNEL extern "C" __global__
#define ACC_ANY_SHAPE extern "C" __global__ __launch_bounds__(1024)
#define ACC_FEW_THREADS extern "C" __global__ __launch_bounds__(256, 1)
#define ACC_QUIT() asm volatile("exit;")
#define ACC_ENTRY(kernel, ...)
#define ACC_COVERS 1
#define ACC_ROLLED _Pragma("unroll 1")
#define ACC_UNROLLED _Pragma("unroll 4")
#define ACC_ALIGNED(bytes) __align__(bytes)
#define ACC_STORE(place, value) place = value
#define ACC_INFINITY __longlong_as_double(0x7ff0000000000000ll)
#define ACC_NAN __longlong_as_double(0x7ff8000000000000ll)

typedef bool acc_bool;

#define acc_lane threadIdx.x
#define acc_worker threadIdx.y
#define acc_lanes blockDim.x
#define acc_workers blockDim.y
#define acc_gang_in(d) ((d) == 0 ? blockIdx.x : (d) == 1 ? blockIdx.y : blockIdx.z)
#define acc_gangs_in(d) ((d) == 0 ? gridDim.x : (d) == 1 ? gridDim.y : gridDim.z)
#define acc_popcount __popcll
#define acc_exchange atomicExch
#define acc_is_private(place) (!__isGlobal(place))
#define acc_fence __threadfence
#define acc_maybe_yield() ((void)0)
#define acc_yield_while_waiting() ((void)0)
/* Unlike `__syncthreads`, this lets the threads of a warp come to it by different ways. */
#define acc_rendezvous() asm volatile("barrier.sync 0;" ::: "memory")

/* Room for one value of each warp, shared by the gang. */
ACC_DEVICE char *acc_slots(void) {
    __shared__ __align__(16) char slots[32 * 32];
    return slots;
}

/* More threads hide each other's waits, and their prefetches would overflow the cache. */
#define ACC_PREFETCHES (gridDim.x * gridDim.y * gridDim.z * blockDim.x * blockDim.y <= 32768)

/* Brings a valid address into the cache. PTX's `prefetch` reaches only L2, but a copy to shared memory passes through L1. */
ACC_DEVICE void acc_prefetch(const void *place) {
#if __CUDA_ARCH__ >= 800
    __shared__ unsigned unused[32];
    unsigned target = __cvta_generic_to_shared(unused + (acc_lane + acc_worker * acc_lanes) % 32);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(target), "l"(__cvta_generic_to_global(place) & ~3ull));
#else
    asm volatile("prefetch.L2 [%0];" ::"l"(place));
#endif
}

ACC_DEVICE void acc_await_prefetches(void) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;");
#endif
}

ACC_DEVICE unsigned acc_warp_mask(unsigned first, unsigned count) {
    return (0xffffffffu >> (32 - count)) << (first % 32);
}

/* Waits for the `count` threads from number `first` on: the whole gang, or part of one warp. */
ACC_DEVICE void acc_wait(unsigned first, unsigned count) {
    if (count <= 32)
        __syncwarp(acc_warp_mask(first, count));
    else
        __syncthreads();
}

/* Exchanges values among the `count` threads from number `first` on, which are in one warp. Each gets the `size` bytes
 * at `mine` of the thread `source`, counting from `first`. */
ACC_DEVICE void acc_shuffle(unsigned first, unsigned count, void *result, const void *mine, unsigned size, unsigned source) {
    for (unsigned at = 0; at < size; at += 4) {
        unsigned word = 0, part = size - at < 4 ? size - at : 4;
        memcpy(&word, (const char *)mine + at, part);
        word = __shfl_sync(acc_warp_mask(first, count), word, first % 32 + source);
        memcpy((char *)result + at, &word, part);
    }
}

#define ACC_FETCH(name, T, builtin, Bits) \
    ACC_DEVICE T acc_fetch_##name(T *place, T value) { return (T)builtin((Bits *)place, (Bits)value); }
#define ACC_FETCH_INTEGER(suffix, T, Bits)       \
    ACC_FETCH(add_##suffix, T, atomicAdd, Bits) \
    ACC_FETCH(and_##suffix, T, atomicAnd, Bits) \
    ACC_FETCH(or_##suffix, T, atomicOr, Bits)   \
    ACC_FETCH(xor_##suffix, T, atomicXor, Bits)
ACC_FETCH_INTEGER(i32, int, unsigned)
ACC_FETCH_INTEGER(u32, unsigned, unsigned)
ACC_FETCH_INTEGER(i64, long long, unsigned long long)
ACC_FETCH_INTEGER(u64, unsigned long long, unsigned long long)
ACC_FETCH(add_f32, float, atomicAdd, float)
ACC_FETCH(add_f64, double, atomicAdd, double)

ACC_DEVICE void acc_peek(const void *place, void *value, unsigned size) {
    unsigned long long bits = size == 8   ? *(const volatile unsigned long long *)place
                              : size == 4 ? *(const volatile unsigned *)place
                              : size == 2 ? *(const volatile unsigned short *)place
                                          : *(const volatile unsigned char *)place;
    memcpy(value, &bits, size);
}

/* Stores `desired` if the place holds `expected`, and otherwise updates `expected`. */
ACC_DEVICE bool acc_swap(void *place, void *expected, const void *desired, unsigned size) {
    unsigned long long old = 0, next = 0, seen;
    memcpy(&old, expected, size);
    memcpy(&next, desired, size);
    if (size == 8) {
        seen = atomicCAS((unsigned long long *)place, old, next);
    } else if (size == 4) {
        seen = atomicCAS((unsigned *)place, (unsigned)old, (unsigned)next);
    } else {
        unsigned *word = (unsigned *)((unsigned long long)place & ~3ull);
        unsigned shift = ((unsigned long long)place & 3) * 8, mask = ((1u << size * 8) - 1) << shift;
        unsigned whole = *(volatile unsigned *)word, before;
        do {
            before = (whole & ~mask) | (unsigned)old << shift;
            whole = atomicCAS(word, before, (before & ~mask) | (unsigned)next << shift);
            seen = (whole & mask) >> shift;
        } while (seen == old && whole != before);
    }
    memcpy(expected, &seen, size);
    return seen == old;
}
