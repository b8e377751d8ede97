//! The C and Fortran binding of [`smpi_rank_daemon::mpi`]: handles, ABIs, decoding and headers.
//!
//! An exported function hands its arguments to `dispatch`, which finds the function in the `table`
//! and runs its handler from `api`. The handler's parameter types, from `param`, decode the
//! arguments. It makes one call of the Rust API, and encodes the result. It sees only the standard
//! ABI's values, whatever the caller's `abi`.

mod abi;
mod api;
mod dispatch;
pub mod fortran;
mod handle;
mod param;
mod simgrid;
mod table;

/// The standard ABI's constants, without their `MPI_` prefix.
pub mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

/// The file name and contents of each library that stands in for another MPI's, and of the
/// loader's auditor that puts them in place.
pub const SHIMS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/shims.rs"));

pub mod header {
    pub const MPI_H: &str = include_str!(concat!(env!("OUT_DIR"), "/mpi.h"));
}
