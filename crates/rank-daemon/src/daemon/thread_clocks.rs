//! Gives each thread its own clock, where several call MPI.
//!
//! The journal follows the thread that is furthest behind. One that is ahead when it calls MPI
//! waits until the journal has caught up, and meanwhile the others' calls take place.

use std::cell::Cell;
use std::time::Duration;

use smpi_mpi_core::time::Span;
use smpi_proto::frames::ThreadUse;

use super::Daemon;
use super::blocking::Locked;
use super::state::State;
use crate::guest::ledger::Doing;
use crate::guest::{thread_states, threads};

/// A thread that is ahead by less takes the others with it, which saves a question.
const TOLERATED_LEAD: Duration = Duration::from_micros(20);
const SHORTEST_OVERLAP: Duration = Duration::from_micros(1);

thread_local! {
    static SLEEPS_AT_RETURN: Cell<Option<i64>> = const { Cell::new(None) };
}

/// Whether this thread has slept since its last call. Ask before taking the daemon's lock.
pub(super) fn has_slept() -> bool {
    (SLEEPS_AT_RETURN.take()).is_some_and(|sleeps| sleeps != threads::own_sleeps())
}

pub(super) fn note_return() {
    SLEEPS_AT_RETURN.set(Some(threads::own_sleeps()));
}

impl Daemon {
    /// This thread has entered a call, which takes place once its computing has.
    pub(super) fn await_own_clock<'a>(&'a self, mut state: Locked<'a>, has_slept: bool) {
        let entry = threads::with_own_entry(|ledger, entry| {
            ledger.turn_to(entry, Doing::InCall);
            if has_slept {
                ledger.count_all(threads::cpu_time);
                ledger.follow_all(entry);
            }
            ledger.wait_for_cores(entry);
            entry
        });
        state.watch.ahead.push(entry);
        let (mut state, lead) = self.block_on(state, |_| {
            Some(threads::ledger().lead_of(entry)).filter(|lead| *lead <= TOLERATED_LEAD)
        });
        state.watch.ahead.retain(|other| *other != entry);
        threads::ledger().charge(lead);
        state.engine.journal.add_compute(lead.into());
    }
}

impl State {
    pub fn has_thread_clocks(&self) -> bool {
        let journal = &self.engine.journal;
        journal.is_concurrent() && journal.settings().measure_compute
    }

    /// Lets the simulation advance as far as every thread has got. False if all threads wait, and
    /// have no computing left to account for.
    pub fn overlap_computing(&mut self) -> bool {
        let journal = &mut self.engine.journal;
        if journal.is_overlapping() {
            return true;
        }
        let mut ledger = threads::ledger();
        ledger.count_all(threads::cpu_time);
        let ahead = self.watch.ahead.iter().map(|entry| ledger.lead_of(*entry));
        let least = ahead
            .chain(ledger.least_lead(thread_states::is_runnable))
            .min();
        if threads::one_waits_for_a_lock_of_ours() {
            return true;
        }
        let span = least.unwrap_or(ledger.latest() - ledger.charged);
        if span >= SHORTEST_OVERLAP {
            journal.overlap(span.into());
        }
        least.is_some() || span >= SHORTEST_OVERLAP
    }

    pub fn thread_use(&self) -> ThreadUse {
        let ledger = threads::ledger();
        let team = ledger.sums.widest_team as u32;
        let is_crowded = team * self.directory.most_on_one_machine() > threads::real_cores();
        let saved = ledger.sums.work.saturating_sub(ledger.charged).into();
        ThreadUse {
            saved,
            saved_by_crowded_team: if is_crowded { saved } else { Span::ZERO },
            unfollowed: ledger.sums.unfollowed.into(),
            team,
        }
    }
}
