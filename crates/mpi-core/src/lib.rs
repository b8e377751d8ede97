//! MPI as pure logic: no sockets, threads, clocks or C.
#![forbid(unsafe_code)]

pub mod collective;
pub mod datatype;
pub mod engine;
pub mod error;
pub mod group;
mod identifiers;
pub mod journal;
pub mod matching;
pub mod message;
pub mod object;
pub mod one_sided;
pub mod operator;
pub mod reducer;
pub mod registry;
pub mod time;
pub mod topology;
mod untimed;
pub mod wait_any;

pub use error::{Error, ErrorClass, Result};
pub use group::{Group, ProcessId};
