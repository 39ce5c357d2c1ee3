/* Uses each kind of argument that has to cross a link, and checks what comes back. */

#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(truth) ((truth) ? (void)0 : (printf("line %d: %s\n", __LINE__, #truth), exit(1)))
#define OK(call) EXPECT((call) == CL_SUCCESS)

enum { N = 64, BYTES = N * sizeof(int) };

static const char *source =
    "#include <step.h>\n"
    "kernel void add(global int *a, int amount) { a[get_global_id(0)] += STEP * amount; }\n"
    "kernel void say(global int *a) { printf(\"the kernel has %d\\n\", a[5]); }\n";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel add;
static cl_int error;
static int counted[N], got[N];
static sem_t called;

static void built(cl_program which, void *place) { *(cl_program *)place = which; }

static void ended(cl_event event, cl_int status, void *data) {
    EXPECT(event && status == CL_COMPLETE && got[1] == 1);
    sem_post(data);
}

static cl_mem counting(void) { return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, counted, &error); }

static void launch(cl_mem buffer, int amount, size_t items, cl_event *event) {
    OK(clSetKernelArg(add, 0, sizeof buffer, &buffer));
    OK(clSetKernelArg(add, 1, sizeof amount, &amount));
    OK(clEnqueueNDRangeKernel(queue, add, 1, NULL, &items, NULL, 0, NULL, event));
}

static int element(cl_mem buffer, int index) {
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, BYTES, got, 0, NULL, NULL));
    return got[index];
}

static void launches(int count) {
    cl_mem buffer = counting();
    cl_event event;
    cl_ulong start, end;
    for (int i = 0; i < count; i++) {
        launch(buffer, i, N, &event);
        if (i < count - 1) OK(clReleaseEvent(event));
    }
    EXPECT(element(buffer, 3) == 3 + count * (count - 1));
    OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
    OK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    EXPECT(start && start <= end);
    OK(clReleaseEvent(event));
    OK(clReleaseMemObject(buffer));
}

static void refusals(void) {
    cl_mem buffer = counting();
    cl_uint units[2] = {0, 7};
    size_t items = N, group = 7;
    launch(buffer, 1, N, NULL);
    EXPECT(clEnqueueNDRangeKernel(queue, add, 1, NULL, &items, &group, 0, NULL, NULL) == CL_INVALID_WORK_GROUP_SIZE);
    EXPECT(clSetKernelArg(add, 2, sizeof buffer, &buffer) == CL_INVALID_ARG_INDEX);
    EXPECT(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 1 << 30, got, 0, NULL, NULL) == CL_INVALID_VALUE);
    EXPECT(!clCreateKernel(program, "lost", &error) && error == CL_INVALID_KERNEL_NAME);
    OK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, units, NULL));
    EXPECT(units[0] > 0 && units[1] == 7);
}

static void mappings(void) {
    static _Alignas(4096) int home[N];
    cl_mem buffer = counting(), housed = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, home, &error);
    int *part = clEnqueueMapBuffer(queue, buffer, CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 8, 16, 0, NULL, NULL, &error);
    OK(clFinish(queue));
    EXPECT(part[0] == 2 && part[3] == 5);
    part[1] = -1;
    OK(clEnqueueUnmapMemObject(queue, buffer, part, 0, NULL, NULL));
    EXPECT(element(buffer, 3) == -1 && got[4] == 4);
    launch(housed, 4, N, NULL);
    part = clEnqueueMapBuffer(queue, housed, CL_TRUE, CL_MAP_READ, 8, 16, 0, NULL, NULL, &error);
    EXPECT(part == home + 2 && home[2] == 8);
    OK(clEnqueueUnmapMemObject(queue, housed, part, 0, NULL, NULL));
}

static void copies(void) {
    cl_mem from = counting(), to = counting();
    int grid[4][3] = {{0}}, relay[N];
    for (size_t x = 0; x < 3; x += 2)
        OK(clEnqueueReadBufferRect(queue, from, CL_FALSE, (size_t[]){4 * x, 1, 0}, (size_t[]){4 * x, 1, 0},
                                   (size_t[]){4, 3, 1}, 32, 0, sizeof *grid, 0, grid, 0, NULL, NULL));
    OK(clFinish(queue));
    EXPECT(grid[0][0] == 0 && grid[1][0] == 8 && grid[1][1] == 0 && grid[3][2] == 26);
    launch(from, 5, N, NULL);
    OK(clEnqueueReadBuffer(queue, from, CL_FALSE, 0, BYTES, relay, 0, NULL, NULL));
    OK(clEnqueueWriteBuffer(queue, to, CL_FALSE, 0, BYTES, relay, 0, NULL, NULL));
    EXPECT(element(to, 9) == 19);
}

/* It is longer than a frame. */
static void long_copy(void) {
    size_t count = 17 << 20, size = count * sizeof(int);
    int *values = calloc(count, sizeof *values);
    for (size_t i = 0; i < count; i += 1000) values[i] = i;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, values, &error);
    memset(values, 1, size);
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, values, 0, NULL, NULL));
    EXPECT(values[17000000] == 17000000 && values[count - 1] == 0);
}

static void images(void) {
    cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 2, .image_height = 4, .image_row_pitch = 64};
    cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, counted, &error);
    OK(error);
    OK(clEnqueueReadImage(queue, image, CL_TRUE, (size_t[]){1, 2, 0}, (size_t[]){1, 2, 1}, 32, 0, got, 0, NULL, NULL));
    EXPECT(got[0] == 36 && got[11] == 55);
}

static void *open_gate(void *gate) {
    usleep(20000);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

static void gates(void) {
    cl_event gate = clCreateUserEvent(context, &error), read;
    pthread_t thread;
    memset(got, 0, BYTES);
    OK(clEnqueueReadBuffer(queue, counting(), CL_FALSE, 0, BYTES, got, 1, &gate, &read));
    OK(clSetEventCallback(read, CL_COMPLETE, ended, &called));
    pthread_create(&thread, NULL, open_gate, gate);
    OK(clFinish(queue));
    EXPECT(got[63] == 63);
    sem_wait(&called);
    pthread_join(thread, NULL);
}

static void binaries(void) {
    size_t size;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program copy = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &error);
    OK(clBuildProgram(copy, 0, NULL, NULL, NULL, NULL));
    cl_kernel say = clCreateKernel(copy, "say", &error);
    cl_mem buffer = counting();
    OK(clSetKernelArg(say, 0, sizeof buffer, &buffer));
    OK(clEnqueueTask(queue, say, 0, NULL, NULL));
    OK(clFinish(queue));
}

/* The second write looks like the first, and is refused. */
static void stray_event(void) {
    cl_event stray = clCreateUserEvent(clCreateContext(NULL, 1, &device, NULL, NULL, &error), &error);
    cl_mem buffer = counting();
    OK(clSetUserEventStatus(stray, CL_COMPLETE));
    for (int waits = 0; waits < 2; waits++)
        clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, BYTES, got, waits, waits ? &stray : NULL, NULL);
    clFinish(queue);
}

int main(int count, char **arguments) {
    cl_platform_id platforms[8];
    cl_uint found = 0;
    clGetPlatformIDs(8, platforms, &found);
    for (cl_uint i = 0; i < found && !device; i++) clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    EXPECT(found);
    if (!device) OK(clGetDeviceIDs(*platforms, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    if (count > 1 && !strcmp(arguments[1], "svm")) clSVMAlloc(context, CL_MEM_READ_WRITE, 64, 0);
    queue = clCreateCommandQueueWithProperties(context, device, (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0}, &error);
    cl_program unbuilt = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    OK(clBuildProgram(unbuilt, 1, &device, "-I headers", built, &program));
    add = clCreateKernel(program, "add", &error);
    OK(error);
    for (int i = 0; i < N; i++) counted[i] = i;
    sem_init(&called, 0, 0);
    if (count > 1 && !strcmp(arguments[1], "stray")) stray_event();
    launches(count > 1 ? atoi(arguments[1]) : 3);
    if (count == 1) refusals(), mappings(), copies(), long_copy(), images(), gates(), binaries();
    return 0;
}
