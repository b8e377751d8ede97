//! The real clock that paces a simulation, and how well the machine keeps up with it.
//!
//! Only this clock counts, and ranks report durations, so machines need not agree on the time.

use std::time::{Duration, Instant};

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Answer, Outcome};
use smpi_mpi_core::registry::Ruling;
use smpi_mpi_core::time::{Moment, Span};

/// The kernel wakes a sleeper late, so the last of a real delay is spent awake.
const WAKE_EARLY: Duration = Duration::from_micros(1500);
/// The share of the run that late waits may add without a warning.
const TOLERATED_LAG: f64 = 0.1;

#[derive(Default)]
pub(super) struct Wall {
    start: Option<Instant>,
    last_heard: Vec<Moment>,
    waits: u64,
    /// Over all ranks, how long their waits should have lasted and how long they did.
    modelled: Span,
    blocked: Span,
}

impl Wall {
    pub fn now(&mut self) -> Moment {
        Moment::START + self.start.get_or_insert_with(Instant::now).elapsed().into()
    }

    pub fn hear_from(&mut self, process: ProcessId) -> Moment {
        let now = self.now();
        self.last_heard
            .resize(self.last_heard.len().max(process.index() + 1), now);
        self.last_heard[process.index()] = now;
        now
    }

    pub fn time_to_wake_for(&self, moment: Moment) -> Option<Instant> {
        Some(self.start? + Duration::from(moment - Moment::START).saturating_sub(WAKE_EARLY))
    }

    pub fn note_answer(&mut self, process: ProcessId, answer: &Answer) {
        if !matches!(answer.outcome, Outcome::Ruling(Ruling::Finalized)) {
            self.waits += 1;
            self.modelled += answer.now - self.last_heard[process.index()];
        }
    }

    pub fn add_blocked(&mut self, blocked: Span) {
        self.blocked += blocked;
    }

    pub fn warning(&self, end: Moment) -> Option<String> {
        let lag = self.blocked - self.modelled;
        let share = lag.seconds() / self.last_heard.len() as f64 / end.seconds();
        (self.waits > 0 && share > TOLERATED_LAG).then(|| {
            format!(
                "this machine could not keep up with the network in real time: waits ended {} late on average, \
                 which made up {:.0}% of the run. The simulated clock has no such limit",
                Span(lag.0 / self.waits),
                (100.0 * share).min(100.0),
            )
        })
    }
}
