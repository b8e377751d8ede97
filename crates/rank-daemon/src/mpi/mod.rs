//! The MPI objects, as a Rust API.

pub mod op;
