//! When a rank gets credit for the checkpoints in its journal.
//!
//! Normally that is when the checkpoint is played, which bounds the journals that wait here. But a
//! rank that sends much in no simulated time keeps the simulation at itself, while back-pressure
//! keeps it waiting until its messages are really received. The other ranks then get their credit
//! early, since otherwise all that data would pile up at the receivers.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::BYTES_PER_MESSAGE;
use smpi_mpi_core::journal::{MAX_OPEN_CHECKPOINTS, Notice};

use super::Timeline;

/// Each other rank may have to send or receive one message for each of the sender's. This is
/// about twice the entries that those take.
const ENTRIES_PER_MESSAGE: u64 = 16;

/// The checkpoints of one rank that are not played yet.
#[derive(Default)]
pub(super) struct Checkpoints {
    credited: u32,
    uncredited: u32,
    /// The rank is in [`Timeline::out_of_credit`].
    is_listed: bool,
}

/// One rank's messages that exist in the simulation.
#[derive(Default)]
pub(super) struct InFlight {
    messages: u64,
    bytes: u64,
}

impl InFlight {
    pub fn add(&mut self, bytes: u64) {
        self.messages += 1;
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub fn remove(&mut self, bytes: u64) {
        self.messages -= 1;
        self.bytes = self.bytes.saturating_sub(bytes);
    }

    fn may_fill(&self, send_window: u64) -> bool {
        self.bytes.saturating_add(self.messages * BYTES_PER_MESSAGE) >= send_window / 2
    }
}

impl Timeline {
    /// Call it before the ranks get their settings.
    pub fn set_send_window(&mut self, bytes: u64) {
        self.settings.send_window = bytes;
    }

    pub(super) fn submit_checkpoint(&mut self, process: ProcessId) {
        let checkpoints = &mut self.ranks[process.index()].checkpoints;
        checkpoints.uncredited += 1;
        if checkpoints.uncredited == MAX_OPEN_CHECKPOINTS {
            self.held_up += 1;
            if !std::mem::replace(&mut checkpoints.is_listed, true) {
                self.out_of_credit.push(process);
            }
        }
    }

    pub(super) fn play_checkpoint(&mut self, process: ProcessId) {
        match &mut self.ranks[process.index()].checkpoints.credited {
            0 => self.give_credit(process),
            credited => *credited -= 1,
        }
    }

    /// The simulation is held up by `sender`. The journals that wait here stay in proportion to
    /// its messages, which the simulation must hold anyway.
    pub(super) fn give_early_credit(&mut self, sender: ProcessId) {
        let in_flight = &self.ranks[sender.index()].in_flight;
        let allowed = ENTRIES_PER_MESSAGE * in_flight.messages * self.ranks.len() as u64;
        if !in_flight.may_fill(self.settings.send_window) || self.unplayed >= allowed {
            return;
        }
        while let Some(process) = self.out_of_credit.pop() {
            let checkpoints = &mut self.ranks[process.index()].checkpoints;
            let early = checkpoints.uncredited;
            checkpoints.credited += early;
            checkpoints.is_listed = false;
            (0..early).for_each(|_| self.give_credit(process));
        }
    }

    fn give_credit(&mut self, process: ProcessId) {
        let checkpoints = &mut self.ranks[process.index()].checkpoints;
        self.held_up -= usize::from(checkpoints.uncredited == MAX_OPEN_CHECKPOINTS);
        checkpoints.uncredited -= 1;
        self.notices.push_back((process, Notice::Credit));
    }
}
