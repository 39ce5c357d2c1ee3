//! CUDA's libraries, and managed memory.
