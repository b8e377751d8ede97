//! Plays the journals of all ranks through one discrete-event simulation.
//!
//! The simulation is sequential. When it gets to a rank whose journal has run out, it stops until
//! that rank says more, so the order in which journals really arrive changes nothing.

mod activity;
mod agreement;
mod collectives;
mod credit;
mod deadlock;
mod entries;
mod error;
mod event_queue;
mod freed;
mod lookahead;
mod messages;
mod noise;
mod observer;
mod overlap;
mod progress;
mod protocol;
mod rank;
mod skips;
mod steering;
mod waits;

use std::collections::VecDeque;

use slab::Slab;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::collective::Algorithms;
use smpi_mpi_core::journal::{Entry, Notice, Pacing, Query, Settings};
use smpi_mpi_core::registry::{Registry, RegistryRequest, SpawnedWorld};
use smpi_mpi_core::time::Moment;

use self::agreement::Agreement;
pub use self::agreement::Participant;
pub use self::deadlock::Stuck;
pub use self::error::{EntryError, TimelineError};
use self::event_queue::{Event, EventQueue};
use self::messages::{Message, Pairs};
use self::observer::ObserverSlot;
pub use self::observer::{Absence, Delayed, MessageKey, Observer, Origin, Purpose, TraceEvent};
use self::rank::Rank;
use self::skips::Skips;
use crate::network::{Network, Scenario};

/// Tokens for the network's computations have this bit; the others name messages.
const COMPUTATION: u64 = 1 << 63;
/// Journal entries that all ranks together may write between checkpoints.
const CHECKPOINT_BUDGET: u64 = 1 << 19;

/// Why [`Timeline::run`] stopped.
#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// Nothing can happen until this rank says more.
    HeldUpBy(ProcessId),
    /// The next event is past the limit.
    Until(Moment),
    /// Nothing is left to play, but a rank that is idle may yet go on.
    Quiet,
    Finished,
    Deadlock(Vec<Stuck>),
    Failed(TimelineError),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    pub messages: u64,
    pub bytes: u64,
}

impl Traffic {
    pub fn add(&mut self, bytes: u64) {
        self.messages += 1;
        self.bytes = self.bytes.saturating_add(bytes);
    }
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            messages: sum.messages + part.messages,
            bytes: sum.bytes.saturating_add(part.bytes),
        })
    }
}

pub struct Timeline {
    network: Network,
    algorithms: Algorithms,
    settings: Settings,
    now: Moment,
    event_queue: EventQueue,
    /// The network's next event, unless flows have changed since it was asked.
    next_flow_event: Option<Option<Moment>>,
    finished_flows: Vec<u64>,
    ranks: Vec<Rank>,
    /// The rank at which the simulation stands.
    playing: Option<ProcessId>,
    messages: Slab<Message>,
    pairs: Pairs,
    registry: Registry,
    skips: Skips,
    agreement: Agreement,
    /// The ranks that may have a poll that is not answered yet.
    pollers: VecDeque<ProcessId>,
    notices: VecDeque<(ProcessId, Notice)>,
    /// Questions that are not answered yet, and ranks that are out of credit.
    held_up: usize,
    /// The ranks that have run out of credit since they last got some early.
    out_of_credit: Vec<ProcessId>,
    /// The entries in all journals.
    unplayed: u64,
    idle_ranks: usize,
    finished_ranks: usize,
    traffic: Traffic,
    first_stall: Option<ProcessId>,
    has_threads: bool,
    failure: Option<TimelineError>,
    observer: ObserverSlot,
}

impl Timeline {
    pub fn new(scenario: Scenario, pacing: Pacing, ranks: usize) -> Self {
        let settings = Settings {
            pacing: Some(pacing),
            algorithms: scenario.algorithms.clone(),
            eager_limit: scenario.network.eager_limit(),
            measure_compute: scenario.measure_compute && pacing != Pacing::Wall,
            charges_local_work: scenario.network.model().cluster.is_some(),
            compute_floor: scenario.compute_floor,
            clock_tick: scenario.clock_tick,
            poll_cost: scenario.network.model().poll_cost,
            polls_before_skip: Settings::polls_before_skip_for(ranks),
            sends_are_free: scenario.network.model().sends_are_free(),
            steady_pace: None,
            cores: None,
            checkpoint_interval: (CHECKPOINT_BUDGET / ranks.max(1) as u64).clamp(256, 4096),
            send_window: Settings::send_window_for(ranks),
            observed: false,
            schedule: None,
        };
        let mut timeline = Self {
            network: scenario.network,
            algorithms: scenario.algorithms,
            settings,
            now: Moment::START,
            event_queue: EventQueue::default(),
            next_flow_event: None,
            finished_flows: Vec::new(),
            ranks: Vec::new(),
            playing: None,
            messages: Slab::new(),
            pairs: Pairs::default(),
            registry: Registry::new(ranks),
            skips: Skips::default(),
            agreement: Agreement::default(),
            pollers: VecDeque::new(),
            notices: VecDeque::new(),
            held_up: 0,
            out_of_credit: Vec::new(),
            unplayed: 0,
            idle_ranks: 0,
            finished_ranks: 0,
            traffic: Traffic::default(),
            first_stall: None,
            has_threads: false,
            failure: None,
            observer: ObserverSlot::default(),
        };
        timeline.add_ranks(ranks);
        timeline
    }

    pub fn settings(&self, process: ProcessId) -> Settings {
        Settings {
            steady_pace: self.network.steady_pace(process),
            cores: self.network.cores_of(process),
            ..self.settings.clone()
        }
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    pub fn now(&self) -> Moment {
        self.now
    }

    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    /// The first rank without which the simulation went on, because it used no CPU outside MPI.
    pub fn first_stall(&self) -> Option<ProcessId> {
        self.first_stall
    }

    pub fn has_threads(&self) -> bool {
        self.has_threads
    }

    /// Whether some rank waits for the simulation to get further.
    pub fn is_awaited(&self) -> bool {
        self.held_up > 0
    }

    /// Asks a rank for the rest of its journal.
    pub fn prompt(&self, process: ProcessId) -> Notice {
        Notice::Prompt {
            entries: self.ranks[process.index()].submitted,
        }
    }

    pub fn poll_notice(&mut self) -> Option<(ProcessId, Notice)> {
        self.notices.pop_front()
    }

    pub fn poll_spawned_world(&mut self) -> Option<SpawnedWorld> {
        self.registry.poll_spawned_world()
    }

    /// Appends to a rank's journal.
    pub fn submit(&mut self, process: ProcessId, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            if matches!(entry, Entry::Checkpoint) {
                self.submit_checkpoint(process);
            }
            self.held_up += usize::from(match &entry {
                Entry::Wait { question, .. } => question.is_some(),
                Entry::Ask {
                    query: Query::Registry(request),
                    ..
                } => **request != RegistryRequest::Finalize,
                Entry::Ask { .. } | Entry::Skip { .. } | Entry::Overlap { .. } => true,
                _ => false,
            });
            self.unplayed += 1;
            let rank = &mut self.ranks[process.index()];
            rank.submitted += 1;
            rank.journal.push_back(entry);
        }
        let rank = &mut self.ranks[process.index()];
        let runs_ahead = self.settings.pacing == Some(Pacing::RunAhead);
        if runs_ahead && !rank.is_listed_as_poller && rank.has_open_poll() {
            rank.is_listed_as_poller = true;
            self.pollers.push_back(process);
        }
        self.wake(process);
    }

    /// Plays as far as it can. With a `limit`, it plays up to that moment and no further.
    pub fn run(&mut self, limit: Option<Moment>) -> Status {
        self.run_while(limit, || true)
    }

    /// The same, but it asks `go_on` before each event, and stops at the present if told to.
    pub fn run_while(&mut self, limit: Option<Moment>, go_on: impl Fn() -> bool) -> Status {
        loop {
            if let Some(cause) = self.failure.take() {
                return Status::Failed(cause);
            }
            if let Some(process) = self.playing {
                match self.ranks[process.index()].journal.pop_front() {
                    Some(entry) => self.play(process, entry),
                    None if self.settings.pacing == Some(Pacing::Wall) => {
                        self.go_idle(process, false)
                    }
                    None => {
                        self.give_early_credit(process);
                        self.answer_polls_early();
                        return Status::HeldUpBy(process);
                    }
                }
                continue;
            }
            if !go_on() {
                return Status::Until(self.now);
            }
            let planned = self.event_queue.next_time();
            // Links are shared out anew only once everything in this instant has happened.
            let flow = if planned == Some(self.now) {
                None
            } else {
                *self
                    .next_flow_event
                    .get_or_insert_with(|| self.network.next_event())
            };
            // A link that never comes back must end the job now: a rank that polls for its
            // message would otherwise keep time going for ever.
            if planned != Some(self.now)
                && flow.is_none()
                && let Some(cause) = self.network.failure()
            {
                return Status::Failed(TimelineError::Network(cause));
            }
            if planned.is_none() && flow.is_none() && self.end_futile_skips() {
                continue;
            }
            let skip = self.skips.next_limit();
            let next = planned.into_iter().chain(flow).chain(skip).min();
            let Some(next) = next.filter(|next| limit.is_none_or(|limit| *next <= limit)) else {
                return next
                    .filter(|_| self.finished_ranks < self.ranks.len())
                    .map_or_else(|| self.status_without_events(), Status::Until);
            };
            if self.finished_ranks == self.ranks.len() {
                return Status::Finished;
            }
            if next == Moment::END {
                return Status::Failed(TimelineError::EndOfTime);
            }
            assert!(
                next >= self.now,
                "time went back from {} to {next}",
                self.now
            );
            self.now = next;
            if flow == Some(next) {
                self.finish_flows();
            } else if skip == Some(next) {
                self.end_skip_at_limit();
            } else if let Some(event) = self.event_queue.pop() {
                self.handle(event);
            }
        }
    }

    /// Plays up to a moment, and makes that the present.
    pub fn move_on_to(&mut self, moment: Moment) {
        match self.run(Some(moment)) {
            Status::Finished => {}
            Status::Failed(cause) => self.failure = Some(cause),
            _ => self.now = self.now.max(moment),
        }
    }

    fn add_ranks(&mut self, count: usize) {
        for _ in 0..count {
            self.event_queue
                .add(self.now, Event::Resume(ProcessId(self.ranks.len() as u32)));
            self.ranks.push(Rank {
                resumes_at: Some(self.now),
                ..Rank::default()
            });
        }
    }

    fn admit_spawned(&mut self, parent: ProcessId) {
        let count = self.registry.processes() - self.ranks.len();
        if count > 0 {
            self.notify(TraceEvent::Spawned { parent, count });
            self.add_ranks(count);
        }
    }

    fn status_without_events(&self) -> Status {
        if self.finished_ranks == self.ranks.len() {
            Status::Finished
        } else if self.ranks.iter().any(Rank::may_wake) {
            Status::Quiet
        } else {
            Status::Deadlock(self.describe_deadlock())
        }
    }

    fn note_new_flow(&mut self) {
        self.next_flow_event = None;
    }

    fn finish_flows(&mut self) {
        let mut tokens = std::mem::take(&mut self.finished_flows);
        self.network.advance(self.now, &mut tokens);
        self.next_flow_event = None;
        for token in tokens.drain(..) {
            match token & COMPUTATION {
                0 => self.end_flow(token as usize),
                _ => self
                    .event_queue
                    .add(self.now, Event::Resume(ProcessId(token as u32))),
            }
        }
        self.finished_flows = tokens;
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Envelope(message) => self.envelope_arrives(message),
            Event::Flow(message) => self.start_flow(message),
            Event::HandOver(message) => self.hand_over(message),
            Event::Packet(message, packet) => self.packet_arrives(message, packet),
            Event::Acknowledgement(process, request) => self.retire_request(process, request),
            Event::Round(process, request) => self.start_rounds(process, request),
            Event::Review(process) => self.review(process),
            Event::Resume(process) => {
                if std::mem::take(&mut self.ranks[process.index()].is_working) {
                    self.note_activity(process);
                }
                self.resume(process)
            }
        }
    }

    fn fail(&mut self, process: ProcessId, cause: EntryError) {
        self.failure
            .get_or_insert(TimelineError::Entry { process, cause });
    }
}
