//! Decides whether a call's small messages may wait a moment, to share a datagram with the next ones.

use std::time::Duration;

use smpi_mpi_core::engine::{Outgoing, PeerMessage};

const SMALL_PAYLOAD: usize = 1024;
const MAX_BATCH: usize = 64;
/// After so many sends in a row, more are likely to follow.
const LEAST_BURST: u32 = 64;
/// A longer time between two calls ends a burst.
const MAX_PAUSE: Duration = Duration::from_micros(20);

#[derive(Default)]
pub struct Batching {
    /// Calls in a row that each added a message.
    burst: u32,
    waiting: usize,
}

impl Batching {
    pub fn note_pause(&mut self, between_calls: Duration) {
        if between_calls > MAX_PAUSE {
            self.burst = 0;
        }
    }

    /// If not, there is no need to time the next pause.
    pub fn may_be_in_burst(&self) -> bool {
        self.burst > LEAST_BURST / 2
    }

    pub fn note_flush(&mut self) {
        self.waiting = 0;
    }

    /// Asked at the end of each call. One-sided operations may always wait, since their target cannot
    /// rely on them before the next synchronisation. A send may be awaited, so it waits only in a burst.
    pub fn may_wait<'a>(
        &mut self,
        mut outbox: impl ExactSizeIterator<Item = &'a Outgoing>,
    ) -> bool {
        let has_grown = outbox.len() > self.waiting;
        self.burst = if has_grown {
            self.burst.saturating_add(1)
        } else {
            0
        };
        self.waiting = outbox.len();
        let may_wait = |sent: &Outgoing| match sent.message {
            _ if sent.payload.len() >= SMALL_PAYLOAD => false,
            PeerMessage::Access { .. } => true,
            PeerMessage::Data { .. } => self.burst > LEAST_BURST,
            _ => false,
        };
        (1..MAX_BATCH).contains(&self.waiting) && outbox.all(may_wait)
    }
}
