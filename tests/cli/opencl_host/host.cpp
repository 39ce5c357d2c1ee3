// A host program in C++. Given an argument, it sets an argument that its kernel lacks, and has
// only some work-items reach a barrier.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstdio>
#include <fstream>
#include <string>

template <class T> void set_argument(cl_kernel kernel, cl_uint position, const T &value) {
    clSetKernelArg(kernel, position, sizeof value, &value); // refused
}

int main(int argc, char **) {
    const bool is_faulty = argc > 1;
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);

    std::string source;
    std::getline(std::ifstream("mirror.cl"), source, '\0');
    const char *text = source.c_str();
    cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    clBuildProgram(program, 1, &device, "", nullptr, nullptr);
    cl_kernel kernel = clCreateKernel(program, "mirror", nullptr);

    const std::size_t size = 16;
    int numbers[size] = {};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, nullptr);
    set_argument(kernel, 0, buffer);
    set_argument(kernel, 1, is_faulty ? 8 : 16);
    if (is_faulty) set_argument(kernel, 2, 0);
    clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &size, &size, 0, nullptr, nullptr);
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof numbers, numbers, 0, nullptr, nullptr);
    std::printf("%d\n", numbers[0]);

    clReleaseMemObject(buffer);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
