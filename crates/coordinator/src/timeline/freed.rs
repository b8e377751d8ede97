//! The requests that a rank's program has freed before they completed.

use rustc_hash::FxHashSet;
use smpi_mpi_core::journal::{RequestId, Requests};

#[derive(Default)]
pub(super) struct Freed {
    pending: FxHashSet<RequestId>,
    /// The rank has not been told of these yet.
    complete: Requests,
}

impl Freed {
    pub fn add(&mut self, request: RequestId, is_pending: bool) {
        match is_pending {
            true => drop(self.pending.insert(request)),
            false => self.complete.push(request),
        }
    }

    pub fn note_complete(&mut self, request: RequestId) {
        if !self.pending.is_empty() && self.pending.remove(&request) {
            self.complete.push(request);
        }
    }

    /// Oldest first.
    pub fn take_complete(&mut self) -> Requests {
        self.complete.sort_unstable();
        std::mem::take(&mut self.complete)
    }
}
