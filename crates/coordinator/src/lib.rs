//! Simulated time as pure logic: no sockets, threads or C.
#![forbid(unsafe_code)]

pub mod analysis;
pub mod network;
pub mod recording;
pub mod timeline;
