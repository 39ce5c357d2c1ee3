//! OpenCL kernels as regions of the plan, and their NDRanges as launches.
