//! Programs that were built for another MPI.
