//! The messages that no receive has taken yet.

use slab::Slab;

use super::patterns::{PatternQueues, Wildcards};
use crate::message::{Envelope, Pattern};

#[derive(Debug)]
struct Arrival<M> {
    envelope: Envelope,
    serial: u64,
    message: M,
}

/// A message is queued under each pattern that accepts it, but only for the kinds of pattern that
/// have been asked for. Most programs use one kind, and so pay for one index.
#[derive(Debug)]
pub(super) struct Unexpected<M> {
    arrivals: Slab<Arrival<M>>,
    index: PatternQueues<usize>,
    indexed: [bool; Wildcards::KINDS],
    serial: u64,
}

impl<M> Default for Unexpected<M> {
    fn default() -> Self {
        Self {
            arrivals: Slab::new(),
            index: PatternQueues::default(),
            indexed: [false; Wildcards::KINDS],
            serial: 0,
        }
    }
}

impl<M> Unexpected<M> {
    pub fn insert(&mut self, envelope: Envelope, message: M) {
        self.serial += 1;
        let serial = self.serial;
        let key = self.arrivals.insert(Arrival {
            envelope,
            serial,
            message,
        });
        for pattern in indexed_patterns(self.indexed, envelope) {
            self.index.insert(pattern, serial, key);
        }
    }

    /// The messages that the pattern accepts, oldest first, each with its key for [`Self::remove`].
    pub fn accepted_by(&mut self, pattern: Pattern) -> impl Iterator<Item = (usize, &M)> {
        let wildcards = Wildcards::of(&pattern);
        if !std::mem::replace(&mut self.indexed[wildcards.index()], true) {
            for (key, arrival) in &self.arrivals {
                let pattern = wildcards.pattern_for(&arrival.envelope);
                self.index.insert(pattern, arrival.serial, key);
            }
        }
        let keys = self.index.queue(pattern);
        keys.map(|(_, key)| (*key, &self.arrivals[*key].message))
    }

    pub fn is_empty(&self) -> bool {
        self.arrivals.is_empty()
    }

    pub fn remove(&mut self, key: usize) -> M {
        let arrival = self.arrivals.remove(key);
        for pattern in indexed_patterns(self.indexed, arrival.envelope) {
            self.index.remove(pattern, arrival.serial);
        }
        if self.arrivals.is_empty() {
            // Building an index visits vacant slots too.
            self.arrivals.clear();
            self.indexed = [false; Wildcards::KINDS];
        }
        arrival.message
    }
}

fn indexed_patterns(
    indexed: [bool; Wildcards::KINDS],
    envelope: Envelope,
) -> impl Iterator<Item = Pattern> {
    let kinds = Wildcards::ALL.into_iter();
    kinds
        .filter(move |wildcards| indexed[wildcards.index()])
        .map(move |wildcards| wildcards.pattern_for(&envelope))
}
