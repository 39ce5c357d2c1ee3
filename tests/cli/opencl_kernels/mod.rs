//! The checks on OpenCL kernels.
