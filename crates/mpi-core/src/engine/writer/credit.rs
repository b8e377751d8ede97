//! Limits how far a rank's journal gets ahead of the simulation.

use crate::journal::MAX_OPEN_CHECKPOINTS;

#[derive(Default)]
pub(super) struct Credit {
    /// Entries written and KiB sent since the last checkpoint.
    spent: u64,
    open_checkpoints: u32,
}

impl Credit {
    pub fn is_used_up(&self) -> bool {
        self.open_checkpoints >= MAX_OPEN_CHECKPOINTS
    }

    pub fn spend_on_bytes(&mut self, bytes: u64) {
        self.spent += bytes >> 10;
    }

    /// True if a checkpoint must follow the entry.
    pub fn spend_on_entry(&mut self, checkpoint_interval: u64) -> bool {
        self.spent += 1;
        let is_due = self.spent >= checkpoint_interval;
        if is_due {
            self.spent = 0;
            self.open_checkpoints += 1;
        }
        is_due
    }

    pub fn close_checkpoint(&mut self) {
        self.open_checkpoints = self.open_checkpoints.saturating_sub(1);
    }
}
