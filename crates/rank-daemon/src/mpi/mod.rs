//! The MPI objects, as a safe Rust API. The C library is a binding over it.
//!
//! ```no_run
//! use smpi_rank_daemon::mpi::{self, Buffer, Comm, Op, ThreadLevel};
//!
//! # fn main() -> mpi::Result<()> {
//! mpi::init(ThreadLevel::Single)?;
//! let world = Comm::world()?;
//! let (own, mut sum) = ([world.rank() as u64], [0_u64]);
//! world.allreduce(Some(Buffer::from(&own)), &mut sum, &Op::SUM)?.run()?;
//! mpi::finalize()
//! # }
//! ```
//!
//! Objects are cheap to clone, and live until their last user, a pending request included, is gone.
//! A call returns its error: it is for the caller to pass that to an [`ErrhandlerSlot`].

mod buffer;
mod cache;
pub mod check;
mod collective;
mod comm;
mod datatype;
mod dynamic;
pub mod environment;
mod errhandler;
mod file;
mod lifecycle;
mod local_work;
mod op;
mod partitioned;
mod point_to_point;
mod rank;
mod request;
mod session;
mod status;
pub mod tool;
mod topology;
mod window;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use smpi_mpi_core::group::Comparison;
pub use smpi_mpi_core::info::Info;
pub use smpi_mpi_core::keyval::Keyval;
pub use smpi_mpi_core::message::SendMode;
pub use smpi_mpi_core::{Error, ErrorClass, Group, Result};

pub use self::buffer::{Buffer, BufferMut, OwnedBuffer, Scalar, Section};
pub use self::cache::{Cache, Caching, ForeignId};
pub use self::collective::{Blocks, Collective, Role};
pub use self::comm::{Bridge, Comm, SplitType};
pub use self::datatype::{Datatype, TypeClass};
pub use self::dynamic::{
    Command, close_port, lookup_name, open_port, publish_name, unpublish_name,
};
pub use self::errhandler::{
    Errhandler, ErrhandlerKind, ErrhandlerSlot, Failure, UserErrhandler, error_codes,
};
pub use self::file::{Amode, Datarep, File, FileAccess, FileView, Position, Whence};
pub use self::lifecycle::{
    ThreadLevel, ensure_active, finalize, finalize_after, init, is_finalized, is_initialized,
    is_main_thread, thread_level,
};
pub use self::op::Op;
pub use self::partitioned::{PartitionedReceive, PartitionedSend};
pub use self::point_to_point::{BufferOwner, Message, SendBuffer};
pub use self::rank::{Rank, Tag};
pub use self::request::{
    Completed, GeneralizedRequest, Outcome, Outcomes, Request, RequestCallbacks, RequestList,
    WaitMode,
};
pub use self::session::Session;
pub use self::status::Status;
pub use self::topology::Neighborhood;
pub use self::window::{
    Assertions, CompleteAt, Extent, Flavor, LockType, RmaOperation, TargetBuffer, Window,
};
pub use crate::abort;

/// A panic is reported as an MPI error, after which the program may go on, so poison is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
