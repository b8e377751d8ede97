//! Keeps a sender from getting far ahead of its receiver in real time. The journal knows nothing of
//! this, so it changes no simulated time.
//!
//! A sender may have one window of unreceived messages at each peer. Past that it is stalled: its
//! call does not return until the peer sends credit, which the peer does as its program receives.
//!
//! The program may need the sender to go on before it receives anything, so a receiver that makes
//! no progress sends credit too. Stalls therefore cause no deadlock. What then arrives beyond the
//! window goes to an [`Overflow`] store.

mod inflow;
mod outflow;
mod store;

use std::time::Duration;

use smallvec::SmallVec;

pub(super) use self::inflow::Inflow;
pub(super) use self::outflow::Outflow;
pub(super) use self::store::Held;
pub use self::store::{Lent, Overflow, Payload};
use super::Engine;
use crate::ProcessId;

/// How often to call [`Engine::review_stalled_senders`].
pub const STALL_REVIEW_INTERVAL: Duration = Duration::from_millis(2);

/// About the memory that a message takes beside its payload.
pub const BYTES_PER_MESSAGE: u64 = 256;

/// How much of a window a message takes up. Two always fit, however large they are.
fn charge(bytes: usize, window: u64) -> u64 {
    (bytes as u64 + BYTES_PER_MESSAGE).min(window / 2)
}

/// A call that is about to return, with the peers whose windows it has overfilled.
pub struct Returning(SmallVec<[ProcessId; 2]>);

impl Engine {
    /// Without this store, all messages stay in memory.
    pub fn set_overflow(&mut self, overflow: Box<dyn Overflow>) {
        self.inflow.set_overflow(overflow);
    }

    pub fn begin_return(&mut self) -> Returning {
        Returning(self.outflow.take_overfilled())
    }

    /// `None` while the rank is too far ahead of the simulation or of a receiver.
    pub fn poll_return(&self, returning: &Returning) -> Option<()> {
        let is_stalled = returning.0.iter().any(|to| self.outflow.is_overfull(*to));
        (!is_stalled && !self.journal.is_out_of_credit()).then_some(())
    }

    /// Whether some sender may be waiting for this rank's credit.
    pub fn has_stalled_senders(&self) -> bool {
        self.inflow.has_stalled_senders()
    }

    /// Lets stalled senders go on if the program is not receiving their messages. `is_blocked`
    /// says that a thread of the program is blocked in an MPI call.
    pub fn review_stalled_senders(&mut self, is_blocked: bool) {
        let is_waiting = std::mem::take(&mut self.has_failed_poll) || is_blocked;
        self.inflow.review(is_waiting, &mut self.outbox);
    }

    /// The rank has finalized, so no more credit will come.
    pub fn close(&mut self) {
        self.journal.close();
        self.outflow.forget();
    }
}
