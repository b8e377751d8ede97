//! What the rank daemon and the coordinator need from a way of carrying frames.

use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::time::Instant;

use bytes::Bytes;
use serde::Serialize;
use smpi_mpi_core::ProcessId;

use crate::directory::Directory;

#[derive(Debug, PartialEq)]
pub enum Event<In> {
    Frame {
        from: ProcessId,
        message: In,
        payload: Bytes,
    },
    Lost {
        peer: ProcessId,
        cause: String,
    },
}

/// Carries frames between the processes of a job, reliably and in order for each pair.
///
/// It has no thread and never waits for a peer. The owner waits until the file descriptor is
/// readable or [`Self::deadline`] has come, and calls [`Self::flush`] after anything else.
pub trait Transport: AsFd {
    /// The frames that this side receives.
    type Incoming;

    /// Queues a frame. Without an address it waits until the peer connects.
    fn send(
        &mut self,
        to: ProcessId,
        address: Option<SocketAddr>,
        message: &impl Serialize,
        payload: Bytes,
    );

    /// Reads what has come. True if more may be waiting.
    fn receive(&mut self, now: Instant) -> bool;

    fn poll_event(&mut self) -> Option<Event<Self::Incoming>>;

    /// When to call [`Self::handle_timeouts`].
    fn deadline(&self) -> Option<Instant>;

    fn handle_timeouts(&mut self, now: Instant);

    fn needs_flush(&self) -> bool;

    /// Sends all that can be sent.
    fn flush(&mut self, now: Instant);

    /// The job has gained processes. Every process calls this with the same directory.
    fn adapt_to(&mut self, directory: &Directory);
}
