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
const WATCHED: u32 = 1;
const ASLEEP: u32 = 2;
const RUNG: u32 = 3;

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
    /// From now on senders ring the bell, and leave the doorbell alone.
    pub fn watch(&self) {
        let slot = self.segment.slot(self.process);
        slot.bell.store(WATCHED, SeqCst);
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
        if word.compare_exchange(WATCHED, ASLEEP, SeqCst, SeqCst) != Err(RUNG) {
            let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
            _ = futex::wait(word, Flags::empty(), ASLEEP, timeout.as_ref());
        }
    }

    /// False if no thread watches it.
    pub fn ring(&self) -> bool {
        ring_bell(self.word())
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

fn ring_bell(word: &AtomicU32) -> bool {
    let ring = |state| matches!(state, WATCHED | ASLEEP).then_some(RUNG);
    let before = word.try_update(SeqCst, SeqCst, ring);
    if before == Ok(ASLEEP) {
        _ = futex::wake(word, Flags::empty(), 1);
    }
    before != Err(UNWATCHED)
}

/// True if the caller must send the datagram.
pub(super) fn ring(slot: Slot, urgency: Urgency) -> bool {
    let use_up = |least| (least >= urgency as u32).then_some(0);
    !ring_bell(slot.bell) && slot.doorbell.try_update(SeqCst, SeqCst, use_up).is_ok()
}
