//! Threads and MPI ranks.
