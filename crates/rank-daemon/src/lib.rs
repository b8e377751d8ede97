//! One rank at run time, inside the program's process.
//!
//! [`mpi`] has the MPI objects, as a safe Rust API. They send their messages through the [`Daemon`].

mod daemon;
mod guest;
pub mod mpi;

pub use smpi_mpi_core::engine::{Completion, Patience, Quorum, Target};
pub use smpi_mpi_core::journal::{Found, Lane, RequestId};
pub use smpi_proto::observation::Nondeterminism;

pub use self::daemon::{
    CallGuard, DEBUGGER_VARIABLE, Daemon, Identity, REAL_CLOCKS_VARIABLE, SampledLoop, Team, abort,
    is_in_call, with_blame,
};
pub use self::guest::observation::note as note_nondeterminism;
pub use self::guest::preload::PRELOADED_LIBRARY;
pub use self::guest::recycler::Recycler;
pub use self::guest::{environment, folding};
