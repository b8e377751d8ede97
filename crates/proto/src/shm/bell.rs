//! How a process learns that cells have come.
//!
//! A thread that waits for them watches the slot's bell, first spinning and then in a futex. While
//! none does, a sender rings the doorbell instead: it sends a byte to the process's socket, for a
//! thread that has to wait in `epoll`.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rustix::thread::futex::{self, Flags, Timespec};
use smpi_mpi_core::ProcessId;

use super::segment::{Segment, Slot};

const UNWATCHED: u32 = 0;
const RUNG: u32 = 1;
/// A watched bell counts, in these steps, the ordinary frames that its thread still needs.
const FRAME: u32 = 4;
const ASLEEP: u32 = 2;

/// The doorbell works once each time that it is set. It is zero in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// From the coordinator, or from a process that has run out of cells.
    Urgent = 1,
    Any = 2,
}

/// A process's own bell, which its threads use without the lock on the transport.
#[derive(Clone)]
pub struct Bell {
    pub(super) segment: Arc<Segment>,
    pub(super) process: ProcessId,
}

impl Bell {
    /// From now on senders ring the bell, and leave the doorbell alone. It rings after so many
    /// ordinary frames, or any other. A process switch costs more than several messages do.
    pub fn watch(&self, frames: u32) {
        let slot = self.segment.slot(self.process);
        slot.bell.store(frames.max(1) * FRAME, SeqCst);
        if slot.incoming.load(SeqCst) != 0 {
            slot.bell.store(RUNG, SeqCst);
        }
    }

    /// If it has rung, the caller must look for cells afterwards.
    pub fn stop_watching(&self) -> bool {
        self.word().swap(UNWATCHED, SeqCst) == RUNG
    }

    pub fn has_rung(&self) -> bool {
        self.word().load(SeqCst) == RUNG
    }

    /// A signal may end it early.
    pub fn sleep(&self, timeout: Option<Duration>) {
        let word = self.word();
        let fall_asleep = |state| (state >= FRAME).then_some(state | ASLEEP);
        if let Ok(state) = word.try_update(SeqCst, SeqCst, fall_asleep) {
            let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
            _ = futex::wait(word, Flags::empty(), state | ASLEEP, timeout.as_ref());
        }
    }

    /// False if no thread watches it.
    pub fn ring(&self) -> bool {
        ring_bell(self.word(), u32::MAX)
    }

    /// Only cells that come from now on ring it.
    pub fn set_doorbell(&self, least: Urgency) {
        let doorbell = self.segment.slot(self.process).doorbell;
        if doorbell.load(SeqCst) != least as u32 {
            doorbell.store(least as u32, SeqCst);
        }
    }

    fn word(&self) -> &AtomicU32 {
        self.segment.slot(self.process).bell
    }
}

fn ring_bell(word: &AtomicU32, frames: u32) -> bool {
    let is_enough = |state| frames >= state / FRAME;
    let count = |state| match is_enough(state) {
        true => (state >= FRAME).then_some(RUNG),
        false => Some(state - frames * FRAME),
    };
    let before = word.try_update(SeqCst, SeqCst, count);
    if before.is_ok_and(|state| is_enough(state) && state & ASLEEP != 0) {
        _ = futex::wake(word, Flags::empty(), 1);
    }
    before != Err(UNWATCHED)
}

/// `frames` are ordinary ones. True if the caller must send the datagram.
pub(super) fn ring(slot: Slot, urgency: Urgency, frames: u32) -> bool {
    let frames = match urgency {
        Urgency::Urgent => u32::MAX,
        Urgency::Any => frames,
    };
    let use_up = |least| (least >= urgency as u32).then_some(0);
    !ring_bell(slot.bell, frames) && slot.doorbell.try_update(SeqCst, SeqCst, use_up).is_ok()
}
