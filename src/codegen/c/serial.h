/* Hooks for running a region's IR in source order, to learn about a difference in its results. */

enum { ACC_WATCHES = 16, ACC_DEPTH = 8 };

/* `Noise` in runtime/reference.rs. */
enum { ACC_EXACT, ACC_UPWARD, ACC_DOWNWARD, ACC_RANDOM };

/* An address, and the last store that reached it. */
struct acc_watch {
    unsigned long long address, store, loop;
    long long iteration[ACC_DEPTH];
};

typedef struct {
    unsigned long long noise, seed, watch_count;
    struct acc_watch watches[ACC_WATCHES];
} acc_state;

#define ACC_STORE(place, value) place = value

static unsigned long long acc_loop;
static long long acc_iteration[ACC_DEPTH];

/* The other work-items of a group run while one waits at a barrier. */
#define ACC_KEEPING_ITERATION(wait)                               \
    do {                                                          \
        long long acc_kept[3];                                    \
        memcpy(acc_kept, acc_iteration, sizeof acc_kept);         \
        wait;                                                     \
        memcpy(acc_iteration, acc_kept, sizeof acc_kept);         \
    } while (0)

ACC_DEVICE void acc_stored(acc_state *state, const void *place, size_t size, unsigned store) {
    for (struct acc_watch *watch = state->watches; watch < state->watches + state->watch_count; watch++) {
        if (watch->address - (unsigned long long)place >= size) continue;
        watch->store = store;
        watch->loop = acc_loop;
        memcpy(watch->iteration, acc_iteration, sizeof acc_iteration);
    }
}

/* An error for one operation, in units of its rounding. All pushed one way, they add up to the
 * worst case of a long sum. Random ones also get through cancellation, and are made larger so that
 * a sample or two exceeds whatever a device did. */
ACC_DEVICE double acc_error(acc_state *state) {
    if (state->noise != ACC_RANDOM) return state->noise == ACC_UPWARD ? 1 : -1;
    state->seed = state->seed * 6364136223846793005ull + 1442695040888963407ull;
    return (int)(state->seed >> 32) * 0x1p-27;
}

#define ACC_BLUR(real, T, complex, C, epsilon)                                                \
    ACC_DEVICE T acc_nudge_##real(acc_state *state, T x, double size) {                        \
        return size < ACC_INFINITY && size != 0 ? (T)(x + size * (epsilon * acc_error(state))) : x; \
    }                                                                                          \
    ACC_DEVICE T acc_blur_##real(acc_state *state, T x) {                                      \
        return state->noise ? acc_nudge_##real(state, x, fabs(x)) : x;                         \
    }                                                                                          \
    ACC_DEVICE C acc_blur_##complex(acc_state *state, C z) {                                   \
        double size = fmax(fabs(z.re), fabs(z.im));                                            \
        if (state->noise) z.re = acc_nudge_##real(state, z.re, size);                          \
        if (state->noise) z.im = acc_nudge_##real(state, z.im, size);                          \
        return z;                                                                              \
    }
ACC_BLUR(f32, float, c32, acc_c32, 0x1p-23)
ACC_BLUR(f64, double, c64, acc_c64, 0x1p-52)

#undef acc_within
#define acc_within(value, error) \
    (acc->noise ? (__typeof__(value))((value) + (error) * acc_error(acc) / (acc->noise == ACC_RANDOM ? 16 : 1)) : (value))
