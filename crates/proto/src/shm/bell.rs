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
const ASLEEP: u32 = 2;
const WATCHED: u32 = 4;
const FOR_ANYONE: u32 = 8;
/// Each of the other bits stands for the senders whose numbers leave one remainder.
const SENDERS: u32 = !0 << 4;

fn bit_of(sender: ProcessId) -> u32 {
    1 << (SENDERS.trailing_zeros() + sender.0 % SENDERS.count_ones())
}

/// How soon the receiver must see a frame. The doorbell is zero, or the least that rings it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Even while its background thread naps.
    Urgent = 1,
    /// Somebody may be waiting for its reaction.
    Awaited = 2,
    /// Only when its program needs the frame.
    #[default]
    Ordinary = 3,
}

/// A process's own bell, which its threads use without the lock on the transport.
#[derive(Clone)]
pub struct Bell {
    pub(super) segment: Arc<Segment>,
    pub(super) process: ProcessId,
}

impl Bell {
    /// From now on senders ring the bell, and leave the doorbell alone. With `senders`, ordinary
    /// frames ring it only once each of them has sent one: waking costs more than a message.
    pub fn watch(&self, senders: Option<&[ProcessId]>) {
        let slot = self.segment.slot(self.process);
        let bits = |senders: &[ProcessId]| senders.iter().fold(0, |bits, one| bits | bit_of(*one));
        (slot.bell).store(WATCHED | senders.map_or(FOR_ANYONE, bits), SeqCst);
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
        let fall_asleep = |state| (state & WATCHED != 0).then_some(state | ASLEEP);
        if let Ok(state) = word.try_update(SeqCst, SeqCst, fall_asleep) {
            let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
            _ = futex::wait(word, Flags::empty(), state | ASLEEP, timeout.as_ref());
        }
    }

    /// False if no thread watches it.
    pub fn ring(&self) -> bool {
        ring_bell(self.word(), None)
    }

    /// It rings once, for a cell that comes from now on.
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

fn ring_bell(word: &AtomicU32, ordinary_from: Option<ProcessId>) -> bool {
    let after = |state: u32| match ordinary_from.map(bit_of) {
        _ if state & WATCHED == 0 => state,
        Some(bit) if state & FOR_ANYONE == 0 && state & SENDERS != bit => state & !bit,
        _ => RUNG,
    };
    let change = |state| Some(after(state)).filter(|after| *after != state);
    let before = word.try_update(SeqCst, SeqCst, change);
    if before.is_ok_and(|state| after(state) == RUNG && state & ASLEEP != 0) {
        _ = futex::wake(word, Flags::empty(), 1);
    }
    before != Err(UNWATCHED)
}

/// True if the caller must send the datagram.
pub(super) fn ring(slot: Slot, from: ProcessId, urgency: Urgency) -> bool {
    let ordinary_from = (urgency == Urgency::Ordinary).then_some(from);
    let use_up = |least| (least >= urgency as u32).then_some(0);
    !ring_bell(slot.bell, ordinary_from) && slot.doorbell.try_update(SeqCst, SeqCst, use_up).is_ok()
}
