"""A PyOpenCL script whose kernel writes one element too many, and which then makes a call that fails."""

import numpy
import pyopencl

context = pyopencl.create_some_context(interactive=False)
queue = pyopencl.CommandQueue(context)
source = """
__kernel void number(__global int *a) {
    a[get_global_id(0) + 1] = 1;
}
"""
kernel = pyopencl.Program(context, source).build().number
array = numpy.zeros(64, numpy.int32)
flags = pyopencl.mem_flags.COPY_HOST_PTR
buffer = pyopencl.Buffer(context, flags, hostbuf=array)
kernel(queue, array.shape, None, buffer)
pyopencl.enqueue_copy(queue, array, buffer)
print(array.sum())
kernel(queue, array.shape, (7,), buffer)  # refused
