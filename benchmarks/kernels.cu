// The algorithms of kernels.c in hand-written CUDA, each at the best of a sweep of
// launch shapes. Prints `name microseconds checksum`, and the shapes on standard error.
//
// Usage: kernels-cuda [SCALE]

#include <algorithm>
#include <vector>

#include "bench.h"

constexpr int WARP = 32;
constexpr int MAX_THREADS = 1024;
constexpr double SECONDS_PER_SHAPE = 0.005;

struct Sum {
    __device__ double operator()(double a, double b) const { return a + b; }
};

struct Max {
    __device__ double operator()(double a, double b) const { return fmax(a, b); }
};

template <class Op> __device__ double reduce_warp(double value, Op op) {
    for (int offset = WARP / 2; offset > 0; offset /= 2)
        value = op(value, __shfl_down_sync(0xffffffffu, value, offset));
    return value;
}

// Reduces each run of `width` consecutive threads, a multiple of the warp size, into its
// first thread. Zero must be neutral for `op`. The whole block calls it, and only once.
template <class Op> __device__ double reduce_threads(double value, int width, Op op) {
    __shared__ double partial[MAX_THREADS / WARP];
    value = reduce_warp(value, op);
    if (width == WARP)
        return value;
    int thread = threadIdx.y * blockDim.x + threadIdx.x;
    int warp = thread / WARP, lane = thread % WARP;
    if (lane == 0)
        partial[warp] = value;
    __syncthreads();
    if (thread % width < WARP)
        value = reduce_warp(lane < width / WARP ? partial[warp + lane] : 0.0, op);
    return value;
}

__device__ int global_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int global_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

__global__ void triad(int n, const double *__restrict__ a, const double *__restrict__ b,
                      double *__restrict__ out) {
    for (int i = global_x(); i < n; i += gridDim.x * blockDim.x)
        out[i] = a[i] + TRIAD_FACTOR * b[i];
}

__global__ void dot(int n, const double *__restrict__ a, const double *__restrict__ b,
                    double *__restrict__ result) {
    double sum = 0.0;
    for (int i = global_x(); i < n; i += gridDim.x * blockDim.x)
        sum += a[i] * b[i];
    sum = reduce_threads(sum, blockDim.x, Sum());
    if (threadIdx.x == 0)
        atomicAdd(result, sum);
}

// The stencils leave thread 0 idle on the boundary, which keeps each warp's row aligned.
__global__ void stencil5(int n, const double *__restrict__ a, double *__restrict__ out) {
    int i = global_x();
    if (i < 1 || i >= n - 1)
        return;
    for (int j = 1 + global_y(); j < n - 1; j += gridDim.y * blockDim.y) {
        int at = j * n + i;
        out[at] = 0.2 * (a[at] + a[at - 1] + a[at + 1] + a[at - n] + a[at + n]);
    }
}

// Each row of the block takes one row of the matrix.
__global__ void matvec(int n, const double *__restrict__ a, const double *__restrict__ x,
                       double *__restrict__ out) {
    int j = global_y();
    double sum = 0.0;
    if (j < n)
        for (int i = threadIdx.x; i < n; i += blockDim.x)
            sum += a[j * n + i] * x[i];
    sum = reduce_threads(sum, blockDim.x, Sum());
    if (j < n && threadIdx.x == 0)
        out[j] = sum;
}

__global__ void jacobi(int n, const double *__restrict__ a, double *__restrict__ out,
                       double *__restrict__ result) {
    int i = global_x();
    double change = 0.0;
    if (i >= 1 && i < n - 1)
        for (int j = 1 + global_y(); j < n - 1; j += gridDim.y * blockDim.y) {
            int at = j * n + i;
            double mean = 0.25 * (a[at - 1] + a[at + 1] + a[at - n] + a[at + n]);
            out[at] = mean;
            change = fmax(change, fabs(mean - a[at]));
        }
    change = reduce_threads(change, blockDim.x * blockDim.y, Max());
    // There is no atomic maximum of doubles, but non-negative ones sort as their bits do.
    if (threadIdx.x == 0 && threadIdx.y == 0)
        atomicMax(reinterpret_cast<long long *>(result), __double_as_longlong(change));
}

__global__ void stencil7(int n, const double *__restrict__ a, double *__restrict__ out) {
    int i = global_x(), j = global_y();
    if (i < 1 || i >= n - 1 || j < 1 || j >= n - 1)
        return;
    for (int k = 1 + blockIdx.z; k < n - 1; k += gridDim.z) {
        int at = (k * n + j) * n + i;
        out[at] = 0.4 * a[at] + 0.1 * (a[at - 1] + a[at + 1] + a[at - n] + a[at + n] +
                                       a[at - n * n] + a[at + n * n]);
    }
}

__global__ void matmul(int n, const double *__restrict__ a, const double *__restrict__ b,
                       double *__restrict__ out) {
    int i = global_x(), j = global_y();
    if (i >= n || j >= n)
        return;
    double sum = 0.0;
    for (int k = 0; k < n; k++)
        sum += a[j * n + k] * b[k * n + i];
    out[j * n + i] = sum;
}

__global__ void nbody(int n, const float *__restrict__ bodies, float *__restrict__ out) {
    int i = global_x();
    if (i >= n)
        return;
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

__global__ void tiny(const double *__restrict__ a, double *__restrict__ out) {
    int i = global_x();
    if (i < TINY)
        out[i] = 2.0 * a[i];
}

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

struct Shape {
    dim3 grid, block;
};
using Shapes = std::vector<Shape>;

static int blocks_for(int count, int each) { return (count + each - 1) / each; }

// Grids that give a thread one element or several, and grids of whole waves of blocks.
static Shapes strided_lines(int n) {
    int processors = 0;
    check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    Shapes shapes;
    for (int threads : {128, 256, 512, 1024}) {
        for (int each : {1, 2, 4, 16, 64})
            shapes.push_back({dim3(blocks_for(n, threads * each)), dim3(threads)});
        for (int waves : {1, 2, 4, 16})
            shapes.push_back({dim3(processors * waves * (2048 / threads)), dim3(threads)});
    }
    return shapes;
}

static Shapes lines(int n) {
    Shapes shapes;
    for (int threads = WARP; threads <= MAX_THREADS; threads *= 2)
        shapes.push_back({dim3(blocks_for(n, threads)), dim3(threads)});
    return shapes;
}

// One thread for each cell of a square.
static Shapes squares(int n) {
    Shapes shapes;
    for (int threads = 128; threads <= MAX_THREADS; threads *= 2)
        for (int x = WARP; x <= threads; x *= 2) {
            int y = threads / x;
            shapes.push_back({dim3(blocks_for(n, x), blocks_for(n, y)), dim3(x, y)});
        }
    return shapes;
}

static Shapes strided_squares(int n) {
    Shapes shapes;
    for (Shape shape : squares(n))
        for (int each : {1, 2, 4, 8, 32, 128})
            shapes.push_back({dim3(shape.grid.x, blocks_for(shape.grid.y, each)), shape.block});
    return shapes;
}

static Shapes strided_cubes(int n) {
    Shapes shapes;
    for (Shape shape : squares(n))
        for (int each : {1, 2, 4, 16, 64, n})
            shapes.push_back({dim3(shape.grid.x, shape.grid.y, blocks_for(n, each)), shape.block});
    return shapes;
}

static Shapes rows(int n) {
    Shapes shapes = squares(n);
    for (Shape &shape : shapes)
        shape.grid.x = 1;
    return shapes;
}

template <class T> static T *device_array(int count) {
    T *array = nullptr;
    check(cudaMalloc(&array, count * sizeof(T)));
    return array;
}

// Frees `host`.
template <class T> static const T *move_to_device(int count, T *host) {
    T *array = device_array<T>(count);
    check(cudaMemcpy(array, host, count * sizeof(T), cudaMemcpyHostToDevice));
    free(host);
    return array;
}

static double checksum(const std::vector<double> &v) { return checksum_doubles(v.size(), v.data()); }
static double checksum(const std::vector<float> &v) { return checksum_floats(v.size(), v.data()); }

// A reduction's result, with a pinned home on the host so that fetching it is one transfer.
struct Reduced {
    double *device = device_array<double>(1), *host = nullptr;

    Reduced() { check(cudaMallocHost(&host, sizeof *host)); }
    void clear() { check(cudaMemsetAsync(device, 0, sizeof *device)); }
    void fetch() { check(cudaMemcpyAsync(host, device, sizeof *host, cudaMemcpyDeviceToHost)); }
};

template <class Launch> static double time_shape(Shape shape, double seconds, Launch launch) {
    Timer timer = timer_for(seconds);
    while (timer_lap(&timer)) {
        launch(shape);
        check(cudaStreamSynchronize(0));
    }
    check(cudaGetLastError());
    return median_microseconds(&timer);
}

template <class Launch>
static Shape best_shape(const char *name, const Shapes &shapes, Launch launch) {
    std::vector<double> times;
    for (Shape shape : shapes)
        times.push_back(time_shape(shape, SECONDS_PER_SHAPE, launch));
    Shape best = shapes[std::min_element(times.begin(), times.end()) - times.begin()];
    fprintf(stderr, "%s: grid %ux%ux%u, block %ux%u, best of %zu\n", name, best.grid.x, best.grid.y,
            best.grid.z, best.block.x, best.block.y, shapes.size());
    return best;
}

// Times `launch(shape, out)`, where `out` is `count` elements on the device. The winning
// shape runs again on cleared output, so that neither its time nor its checksum owes
// anything to the sweep. `*reduced`, if given, multiplies the checksum.
template <class T, class Launch>
static void measure(const char *name, int count, const Shapes &shapes, Launch launch,
                    const double *reduced = nullptr) {
    T *out = device_array<T>(count);
    auto launch_into_out = [&](Shape shape) { launch(shape, out); };
    Shape best = best_shape(name, shapes, launch_into_out);
    check(cudaMemset(out, 0, count * sizeof(T)));
    double microseconds = time_shape(best, SECONDS_PER_KERNEL, launch_into_out);

    std::vector<T> host(count);
    check(cudaMemcpy(host.data(), out, count * sizeof(T), cudaMemcpyDeviceToHost));
    check(cudaFree(out));
    report(name, microseconds, (reduced ? *reduced : 1.0) * checksum(host));
}

int main(int argc, char **argv) {
    Sizes sizes = parse_sizes(argc, argv);
    int n = sizes.grid, cube = sizes.cube, matrix = sizes.matrix;
    int length = input_length(sizes);
    const double *a = move_to_device(length, input_doubles(length, 1));
    const double *b = move_to_device(length, input_doubles(length, 2));
    const float *bodies = move_to_device(4 * sizes.bodies, input_floats(4 * sizes.bodies, 3));
    Reduced reduced;

    measure<double>("triad", n * n, strided_lines(n * n), [&](Shape s, double *out) {
        triad<<<s.grid, s.block>>>(n * n, a, b, out);
    });

    auto launch_dot = [&](Shape s) {
        reduced.clear();
        dot<<<s.grid, s.block>>>(n * n, a, b, reduced.device);
        reduced.fetch();
    };
    Shape dot_shape = best_shape("dot", strided_lines(n * n), launch_dot);
    double dot_microseconds = time_shape(dot_shape, SECONDS_PER_KERNEL, launch_dot);
    report("dot", dot_microseconds, *reduced.host);

    measure<double>("stencil5", n * n, strided_squares(n), [&](Shape s, double *out) {
        stencil5<<<s.grid, s.block>>>(n, a, out);
    });
    measure<double>("matvec", n, rows(n), [&](Shape s, double *out) {
        matvec<<<s.grid, s.block>>>(n, a, b, out);
    });
    measure<double>("jacobi", n * n, strided_squares(n), [&](Shape s, double *out) {
        reduced.clear();
        jacobi<<<s.grid, s.block>>>(n, a, out, reduced.device);
        reduced.fetch();
    }, reduced.host);
    measure<double>("stencil7", cube * cube * cube, strided_cubes(cube), [&](Shape s, double *out) {
        stencil7<<<s.grid, s.block>>>(cube, a, out);
    });
    measure<double>("matmul", matrix * matrix, squares(matrix), [&](Shape s, double *out) {
        matmul<<<s.grid, s.block>>>(matrix, a, b, out);
    });
    measure<float>("nbody", 3 * sizes.bodies, lines(sizes.bodies), [&](Shape s, float *out) {
        nbody<<<s.grid, s.block>>>(sizes.bodies, bodies, out);
    });
    measure<double>("tiny", TINY, lines(TINY), [&](Shape s, double *out) {
        tiny<<<s.grid, s.block>>>(a, out);
    });
    return 0;
}
