//! The sender's side: how full its window is at each peer.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::charge;
use crate::ProcessId;

pub struct Outflow {
    window: u64,
    uncredited: FxHashMap<ProcessId, u64>,
    /// The peers whose windows have been overfilled since the last call returned.
    overfilled: SmallVec<[ProcessId; 2]>,
}

impl Outflow {
    pub fn new(window: u64) -> Self {
        Self {
            window,
            uncredited: FxHashMap::default(),
            overfilled: SmallVec::new(),
        }
    }

    pub fn note_sent(&mut self, to: ProcessId, bytes: usize) {
        let uncredited = self.uncredited.entry(to).or_default();
        *uncredited += charge(bytes, self.window);
        if *uncredited > self.window {
            self.overfilled.push(to);
        }
    }

    pub fn handle_credit(&mut self, from: ProcessId, amount: u64) {
        if let Some(uncredited) = self.uncredited.get_mut(&from) {
            *uncredited = uncredited.saturating_sub(amount);
        }
    }

    pub fn is_overfull(&self, to: ProcessId) -> bool {
        let uncredited = self.uncredited.get(&to);
        uncredited.is_some_and(|uncredited| *uncredited > self.window)
    }

    pub(super) fn take_overfilled(&mut self) -> SmallVec<[ProcessId; 2]> {
        std::mem::take(&mut self.overfilled)
    }

    pub(super) fn forget(&mut self) {
        self.uncredited.clear();
    }
}
