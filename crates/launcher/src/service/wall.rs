//! The real clock that paces a simulation, and how well the machine keeps up with it.
//!
//! Only this clock counts, and ranks report durations, so machines need not agree on the time.

use std::time::{Duration, Instant};

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Answer, Outcome};
use smpi_mpi_core::registry::RegistryReply;
use smpi_mpi_core::time::{Moment, Span};

/// The kernel wakes a sleeper late, so the last of a real delay is spent awake.
const WAKE_EARLY: Duration = Duration::from_micros(300);
/// A rank wakes late, and its journal takes time to come. So that this does not add up from message
/// to message, most of it is taken off the next delay, up to a limit.
const MADE_UP_SHARE: f64 = 0.9;
const MOST_MADE_UP: Span = Span::from_micros(2000);
/// The share of the run that late waits may add without a warning.
const TOLERATED_LAG: f64 = 0.1;

#[derive(Default)]
pub(super) struct Wall {
    start: Option<Instant>,
    /// For each rank, the moment of its last batch or answer.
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

    /// The moment at which a batch that has just come takes effect, no earlier than `played`.
    pub fn hear_from(&mut self, process: ProcessId, outside: Span, played: Moment) -> Moment {
        let now = self.now();
        self.last_heard
            .resize(self.last_heard.len().max(process.index() + 1), now);
        let late = now - (self.last_heard[process.index()] + outside);
        let moment = played.max(Moment(
            now.0 - late.scaled(MADE_UP_SHARE).min(MOST_MADE_UP).0,
        ));
        self.last_heard[process.index()] = moment;
        moment
    }

    pub fn time_to_wake_for(&self, moment: Moment) -> Option<Instant> {
        Some(self.start? + Duration::from(moment - Moment::START).saturating_sub(WAKE_EARLY))
    }

    pub fn note_answer(&mut self, process: ProcessId, answer: &Answer) {
        if !matches!(
            answer.outcome,
            Outcome::RegistryReply(RegistryReply::Finalized)
        ) {
            self.waits += 1;
            self.modelled +=
                answer.now - std::mem::replace(&mut self.last_heard[process.index()], answer.now);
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
