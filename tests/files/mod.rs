//! Parallel I/O.
