//! An OpenCL program's calls.
