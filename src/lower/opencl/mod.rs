//! OpenCL C.

/// What the lowerer keeps while it is in an OpenCL kernel.
pub(super) struct Dialect;
