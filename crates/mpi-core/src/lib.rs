//! MPI as pure logic: no sockets, threads, clocks or C.
#![forbid(unsafe_code)]

pub mod allocation;
pub mod check;
pub mod collective;
pub mod comm;
pub mod contents;
pub mod datatype;
pub mod engine;
pub mod error;
pub mod error_codes;
pub mod group;
mod identifiers;
pub mod info;
pub mod journal;
pub mod keyval;
pub mod matching;
pub mod message;
pub mod one_sided;
pub mod operator;
pub mod reducer;
pub mod registry;
pub mod samples;
mod site;
pub mod time;
pub mod topology;
mod untimed;
pub mod wait_any;

pub use error::{Error, ErrorClass, Result};
pub use group::{Group, ProcessId};
