//! Simulated time as pure logic: no sockets, threads or C.
#![forbid(unsafe_code)]

pub mod network;
pub mod timeline;
