// remote.c in OpenCL, with the same arguments and output. `sums` reads one value after each sweep.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WIDTH = 8192 };

static const char *source =
    "kernel void sweep(global const double *a, global double *b, long width) {\n"
    "    long i = width + get_global_id(0);\n"
    "    b[i] = 0.25 * (a[i - 1] + a[i + 1] + a[i - width] + a[i + width]);\n"
    "}\n";

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void need(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "a call of OpenCL gave %d\n", status);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    cl_long rows = atol(argv[2]), count = argc > 3 ? atol(argv[3]) : 0, width = WIDTH;
    size_t items = (rows - 2) * WIDTH, bytes = rows * WIDTH * sizeof(double);
    double *host = malloc(bytes), one = 1;

    cl_platform_id platform;
    cl_device_id device;
    need(clGetPlatformIDs(1, &platform, NULL));
    need(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    need(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    cl_kernel sweep = clCreateKernel(program, "sweep", NULL);
    need(clSetKernelArg(sweep, 2, sizeof width, &width));
    cl_mem grids[2];
    for (int i = 0; i < 2; i++) {
        grids[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
        need(clEnqueueFillBuffer(queue, grids[i], &one, sizeof one, 0, bytes, 0, NULL, NULL));
    }

    // The first round is not timed.
    double times[2] = {0};
    for (int round = 0; round < 2; round++) {
        double start = now();
        if (!strcmp(argv[1], "copies")) {
            need(clEnqueueReadBuffer(queue, grids[0], CL_TRUE, 0, bytes, host, 0, NULL, NULL));
            times[1] = now() - start, start = now();
            need(clEnqueueWriteBuffer(queue, grids[0], CL_TRUE, 0, bytes, host, 0, NULL, NULL));
        }
        for (long step = 0; step < (round ? count : count > 0); step++) {
            cl_mem from = grids[step % 2], to = grids[1 - step % 2];
            need(clSetKernelArg(sweep, 0, sizeof from, &from));
            need(clSetKernelArg(sweep, 1, sizeof to, &to));
            need(clEnqueueNDRangeKernel(queue, sweep, 1, NULL, &items, NULL, 0, NULL, NULL));
            if (!strcmp(argv[1], "sums"))
                need(clEnqueueReadBuffer(queue, to, CL_TRUE, 0, sizeof *host, host, 0, NULL, NULL));
        }
        need(clFinish(queue));
        times[0] = now() - start;
    }
    printf("%f %f\n", times[0], times[1]);
}
