//! The messages that waited for a rank at its last answer, less those that it has received since.
//!
//! A receive that accepts one of them needs no question, even with a wildcard source.

use crate::message::{Envelope, Pattern};

/// Each with its sequence number, in the order of their simulated arrival.
#[derive(Default)]
pub(super) struct WildcardBacklog(Vec<(Envelope, u64)>);

impl WildcardBacklog {
    pub fn replace(&mut self, messages: Vec<(Envelope, u64)>) {
        self.0 = messages;
    }

    pub fn take(&mut self, pattern: &Pattern) -> Option<(Envelope, u64)> {
        let mut envelopes = self.0.iter().map(|(envelope, _)| envelope);
        let position = envelopes.position(|envelope| pattern.accepts(envelope))?;
        Some(self.0.remove(position))
    }

    pub fn forget(&mut self) {
        self.0.clear();
    }
}
