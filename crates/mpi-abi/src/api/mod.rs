//! The handlers: one module for each chapter of the table.
//!
//! A handler decodes its arguments, makes one call of the Rust API, and encodes the result.

pub mod abi;
pub mod attribute;
pub mod collective;
pub mod communicator;
pub mod datatype;
pub mod dynamic;
pub mod environment;
pub mod error;
pub mod file;
pub mod group;
pub mod info;
pub mod one_sided;
pub mod operator;
pub mod partitioned;
pub mod point_to_point;
pub mod request;
pub mod session;
pub mod tool;
pub mod topology;
pub mod window;

use smpi_rank_daemon::mpi::Failure;

use crate::param::{Args, Handler};
use crate::table::FUNCTIONS;

type ErasedHandler = fn(Args<'_>) -> Result<i64, Failure>;

/// In the order of [`FUNCTIONS`]. `None` for a function that is not supported.
pub static HANDLERS: &[Option<ErasedHandler>] = &include!(concat!(env!("OUT_DIR"), "/handlers.rs"));

/// What most handlers need.
mod prelude {
    pub use smpi_mpi_core::ensure;
    pub use smpi_rank_daemon::mpi::{
        self, Comm, CompleteAt, Datatype, Errhandler, ErrhandlerSlot, Error, ErrorClass, Failure,
        File, Group, Info, Op, Position, Rank, Result, SendMode, Session, Status, Tag, WaitMode,
        Window, lock,
    };

    pub use crate::abi::Abi;
    pub use crate::constants;
    pub use crate::handle::{Handle, HandleKind, Object};
    pub use crate::param::{
        Address, Args, Array, Callback, Decode, Encode, Ending, Equal, Form, Ignored, OpenArray,
        Out, Param, PerPeer, Single, StatusPlace, TextArray, TextOut, Typed, Varied,
    };
    pub use crate::table::{Kind, Parameter};

    // A C program's memory has no lifetime that Rust could check.
    pub type Buffer = mpi::Buffer<'static>;
    pub type BufferMut = mpi::BufferMut<'static>;
    pub type Request = mpi::Request<'static>;
}
