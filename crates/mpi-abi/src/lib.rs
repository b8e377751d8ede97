//! The C boundary: handles, argument checks and headers.
//!
//! An exported function hands its arguments to [`dispatch`], which finds the function in the
//! [`table`] and runs its handler from [`api`]. A handler is safe Rust whose parameter types, from
//! [`param`], decode the arguments. It sees only the standard ABI's values, whatever the caller's
//! [`dialect`].

pub mod api;
pub mod blame;
pub mod buffer;
pub mod cache;
pub mod comm;
pub mod dialect;
pub mod dispatch;
pub mod fortran;
pub mod handle;
pub mod lifecycle;
pub mod param;
pub mod status;
pub mod table;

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

/// What most handlers need.
pub mod prelude {
    pub use smpi_mpi_core::object::Info;
    pub use smpi_mpi_core::{Error, ErrorClass, Group, Result, ensure};
    pub use smpi_rank_daemon::Daemon;

    pub use crate::blame::{Blame, Errhandler, Failure};
    pub use crate::comm::Comm;
    pub use crate::constants;
    pub use crate::handle::{Handle, HandleKind, Object, Registry};
    pub use crate::param::{
        Address, Args, Array, Callback, Decode, Encode, Ignored, Out, Param, Rank, Tag, TextArray,
        TextOut,
    };
    pub use crate::status::{Status, StatusPlace};
}
