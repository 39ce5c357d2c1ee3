// Nine kernels in OpenACC with no tuning clauses, so the schedule is the compiler's
// own. kernels.cu has the same algorithms in CUDA. Prints `name microseconds checksum`.
//
// Usage: kernels [SCALE]

#include "bench.h"

#ifdef IN_FORTRAN

// From kernels.f90.
void triad(int n, const double *a, const double *b, double *out);
double dot(int n, const double *a, const double *b);
void stencil5(int n, const double *a, double *out);
void matvec(int n, const double *a, const double *x, double *out);
double jacobi(int n, const double *a, double *out);
void stencil7(int n, const double *a, double *out);
void matmul(int n, const double *a, const double *b, double *out);
void nbody(int n, const float *bodies, float *out);
void tiny(const double *a, double *out);

#else

static void triad(int n, const double *restrict a, const double *restrict b, double *restrict out) {
    #pragma acc parallel loop present(a[0:n], b[0:n], out[0:n])
    for (int i = 0; i < n; i++)
        out[i] = a[i] + TRIAD_FACTOR * b[i];
}

static double dot(int n, const double *restrict a, const double *restrict b) {
    double sum = 0.0;
    #pragma acc parallel loop present(a[0:n], b[0:n]) reduction(+:sum)
    for (int i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

static void stencil5(int n, const double *restrict a, double *restrict out) {
    #pragma acc parallel loop present(a[0:n*n], out[0:n*n])
    for (int j = 1; j < n - 1; j++) {
        #pragma acc loop
        for (int i = 1; i < n - 1; i++) {
            int at = j * n + i;
            out[at] = 0.2 * (a[at] + a[at - 1] + a[at + 1] + a[at - n] + a[at + n]);
        }
    }
}

static void matvec(int n, const double *restrict a, const double *restrict x,
                   double *restrict out) {
    #pragma acc parallel loop present(a[0:n*n], x[0:n], out[0:n])
    for (int j = 0; j < n; j++) {
        double sum = 0.0;
        #pragma acc loop reduction(+:sum)
        for (int i = 0; i < n; i++)
            sum += a[j * n + i] * x[i];
        out[j] = sum;
    }
}

static double jacobi(int n, const double *restrict a, double *restrict out) {
    double change = 0.0;
    #pragma acc parallel loop present(a[0:n*n], out[0:n*n]) reduction(max:change)
    for (int j = 1; j < n - 1; j++) {
        #pragma acc loop reduction(max:change)
        for (int i = 1; i < n - 1; i++) {
            int at = j * n + i;
            double mean = 0.25 * (a[at - 1] + a[at + 1] + a[at - n] + a[at + n]);
            out[at] = mean;
            change = fmax(change, fabs(mean - a[at]));
        }
    }
    return change;
}

static void stencil7(int n, const double *restrict a, double *restrict out) {
    #pragma acc parallel loop present(a[0:n*n*n], out[0:n*n*n])
    for (int k = 1; k < n - 1; k++) {
        #pragma acc loop
        for (int j = 1; j < n - 1; j++) {
            #pragma acc loop
            for (int i = 1; i < n - 1; i++) {
                int at = (k * n + j) * n + i;
                out[at] = 0.4 * a[at] + 0.1 * (a[at - 1] + a[at + 1] + a[at - n] + a[at + n] +
                                               a[at - n * n] + a[at + n * n]);
            }
        }
    }
}

static void matmul(int n, const double *restrict a, const double *restrict b,
                   double *restrict out) {
    #pragma acc parallel loop present(a[0:n*n], b[0:n*n], out[0:n*n])
    for (int j = 0; j < n; j++) {
        #pragma acc loop
        for (int i = 0; i < n; i++) {
            double sum = 0.0;
            for (int k = 0; k < n; k++)
                sum += a[j * n + k] * b[k * n + i];
            out[j * n + i] = sum;
        }
    }
}

// `bodies` holds n values each of x, y, z and mass; `out` gets n each of x, y and z.
static void nbody(int n, const float *restrict bodies, float *restrict out) {
    #pragma acc parallel loop present(bodies[0:4*n], out[0:3*n])
    for (int i = 0; i < n; i++) {
        float x = bodies[i], y = bodies[n + i], z = bodies[2 * n + i];
        float ax = 0.0f, ay = 0.0f, az = 0.0f;
        for (int j = 0; j < n; j++) {
            float dx = bodies[j] - x, dy = bodies[n + j] - y, dz = bodies[2 * n + j] - z;
            float squared = dx * dx + dy * dy + dz * dz + SOFTENING_SQUARED;
            float pull = bodies[3 * n + j] / (squared * sqrtf(squared));
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        out[i] = ax;
        out[n + i] = ay;
        out[2 * n + i] = az;
    }
}

static void tiny(const double *restrict a, double *restrict out) {
    #pragma acc parallel loop present(a[0:TINY], out[0:TINY])
    for (int i = 0; i < TINY; i++)
        out[i] = 2.0 * a[i];
}

#endif

// Times CALL, which writes `out`: COUNT zeroed elements of TYPE, already on the device.
// CALL may also set `reduced`, which multiplies the checksum.
#define MEASURE(NAME, TYPE, COUNT, CALL)                                                           \
    do {                                                                                           \
        int count = COUNT;                                                                         \
        TYPE *out = zeroed(count, sizeof *out);                                                    \
        double reduced = 1.0;                                                                      \
        Timer timer = timer_for(SECONDS_PER_KERNEL);                                               \
        _Pragma("acc data copy(out[0:count])")                                                     \
        while (timer_lap(&timer))                                                                  \
            CALL;                                                                                  \
        report(NAME, median_microseconds(&timer), reduced * checksum_##TYPE##s(count, out));       \
        free(out);                                                                                 \
    } while (0)

int main(int argc, char **argv) {
    Sizes sizes = parse_sizes(argc, argv);
    int n = sizes.grid, cube = sizes.cube, matrix = sizes.matrix;
    int length = input_length(sizes);
    double *a = input_doubles(length, 1), *b = input_doubles(length, 2);
    float *bodies = input_floats(4 * sizes.bodies, 3);

    #pragma acc data copyin(a[0:length], b[0:length], bodies[0:4*sizes.bodies])
    {
        MEASURE("triad", double, n * n, triad(n * n, a, b, out));

        double sum = 0.0;
        Timer dot_timer = timer_for(SECONDS_PER_KERNEL);
        while (timer_lap(&dot_timer))
            sum = dot(n * n, a, b);
        report("dot", median_microseconds(&dot_timer), sum);

        MEASURE("stencil5", double, n * n, stencil5(n, a, out));
        MEASURE("matvec", double, n, matvec(n, a, b, out));
        MEASURE("jacobi", double, n * n, reduced = jacobi(n, a, out));
        MEASURE("stencil7", double, cube * cube * cube, stencil7(cube, a, out));
        MEASURE("matmul", double, matrix * matrix, matmul(matrix, a, b, out));
        MEASURE("nbody", float, 3 * sizes.bodies, nbody(sizes.bodies, bodies, out));
        MEASURE("tiny", double, TINY, tiny(a, out));
    }
    free(a);
    free(b);
    free(bodies);
    return 0;
}
