//! Plays the journals of all ranks through one discrete-event simulation.
//!
//! The simulation is sequential. When it gets to a rank whose journal has run out, it stops until
//! that rank says more, so the order in which journals really arrive changes nothing.

mod agenda;
mod collectives;
mod credit;
mod deadlock;
mod foresight;
mod freed;
mod messages;
mod observer;
mod rank;
mod steering;
mod waits;

use std::collections::VecDeque;

use slab::Slab;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::collective::Algorithms;
use smpi_mpi_core::journal::{Entry, Notice, Pacing, Query, Settings, Threading};
use smpi_mpi_core::message::Envelope;
use smpi_mpi_core::registry::{Brood, Petition, Registry};
use smpi_mpi_core::time::{Moment, Span};

use self::agenda::{Agenda, Event};
pub use self::deadlock::Stuck;
use self::messages::{Message, Pairs};
use self::observer::Onlooker;
pub use self::observer::{Absence, Happening, MessageKey, Observer, Origin, Purpose};
use self::rank::{Activity, Rank};
use self::waits::Deadline;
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
    Failed(String),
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
    agenda: Agenda,
    /// The network's next event, unless flows have changed since it was asked.
    next_flow_event: Option<Option<Moment>>,
    open_flows: usize,
    finished_flows: Vec<u64>,
    ranks: Vec<Rank>,
    playing: Option<ProcessId>,
    messages: Slab<Message>,
    pairs: Pairs,
    registry: Registry,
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
    failure: Option<String>,
    onlooker: Onlooker,
}

impl Timeline {
    pub fn new(scenario: Scenario, pacing: Pacing, ranks: usize) -> Self {
        let settings = Settings {
            pacing: Some(pacing),
            algorithms: scenario.algorithms.clone(),
            eager_limit: scenario.network.eager_limit(),
            measure_compute: scenario.measure_compute && pacing != Pacing::Wall,
            compute_floor: scenario.compute_floor,
            clock_tick: scenario.clock_tick,
            steady_pace: None,
            checkpoint_interval: (CHECKPOINT_BUDGET / ranks.max(1) as u64).clamp(256, 4096),
            send_window: Settings::send_window_for(ranks),
            observed: false,
        };
        let mut timeline = Self {
            network: scenario.network,
            algorithms: scenario.algorithms,
            settings,
            now: Moment::START,
            agenda: Agenda::default(),
            next_flow_event: None,
            open_flows: 0,
            finished_flows: Vec::new(),
            ranks: Vec::new(),
            playing: None,
            messages: Slab::new(),
            pairs: Pairs::default(),
            registry: Registry::new(ranks),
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
            onlooker: Onlooker::default(),
        };
        timeline.add_ranks(ranks);
        timeline
    }

    pub fn settings(&self, process: ProcessId) -> Settings {
        Settings {
            steady_pace: self.network.steady_pace(process),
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

    pub fn poll_brood(&mut self) -> Option<Brood> {
        self.registry.poll_brood()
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
                    query: Query::Registry(petition),
                    ..
                } => **petition != Petition::Finalize,
                Entry::Ask { .. } => true,
                _ => false,
            });
            self.unplayed += 1;
            let rank = &mut self.ranks[process.index()];
            rank.submitted += 1;
            rank.journal.push_back(entry);
        }
        self.rouse(process);
    }

    /// Plays as far as it can. With a `limit`, it plays up to that moment and no further.
    pub fn run(&mut self, limit: Option<Moment>) -> Status {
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
                        return Status::HeldUpBy(process);
                    }
                }
                continue;
            }
            let planned = self.agenda.next_time();
            // Links are shared out anew only once everything in this instant has happened.
            let flow = if planned == Some(self.now) {
                None
            } else {
                *self
                    .next_flow_event
                    .get_or_insert_with(|| self.network.next_event())
            };
            // A rank that polls for a message behind a lasting cut would keep time going for ever.
            if planned != Some(self.now)
                && flow.is_none()
                && let Some(cause) = self.network.stuck()
            {
                return Status::Failed(cause);
            }
            let next = planned.into_iter().chain(flow).min();
            let Some(next) = next.filter(|next| limit.is_none_or(|limit| *next <= limit)) else {
                return next
                    .filter(|_| self.finished_ranks < self.ranks.len())
                    .map_or_else(|| self.standstill(), Status::Until);
            };
            if self.finished_ranks == self.ranks.len() {
                return Status::Finished;
            }
            if next == Moment::END {
                return Status::Failed(format!(
                    "the simulated clock has run out, at {next}: does a rank poll for ever?"
                ));
            }
            assert!(
                next >= self.now,
                "time went back from {} to {next}",
                self.now
            );
            self.now = next;
            if flow == Some(next) {
                self.finish_flows();
            } else if let Some(event) = self.agenda.pop() {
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
            self.agenda
                .add(self.now, Event::Resume(ProcessId(self.ranks.len() as u32)));
            self.ranks.push(Rank::default());
        }
    }

    fn admit_spawned(&mut self, parent: ProcessId) {
        let count = self.registry.processes() - self.ranks.len();
        if count > 0 {
            self.tell(Happening::Spawned { parent, count });
            self.add_ranks(count);
        }
    }

    fn standstill(&self) -> Status {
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
        self.open_flows += 1;
    }

    fn finish_flows(&mut self) {
        let mut tokens = std::mem::take(&mut self.finished_flows);
        self.network.advance(self.now, &mut tokens);
        self.next_flow_event = None;
        self.open_flows -= tokens.len();
        for token in tokens.drain(..) {
            match token & COMPUTATION {
                0 => self.end_flow(token as usize),
                _ => self
                    .agenda
                    .add(self.now, Event::Resume(ProcessId(token as u32))),
            }
        }
        self.finished_flows = tokens;
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Envelope(message) => self.envelope_arrives(message),
            Event::Flow(message) => self.start_flow(message),
            Event::Round(process, request) => self.start_rounds(process, request),
            Event::Review(process) => self.review(process),
            Event::Resume(process) => self.resume(process),
        }
    }

    fn play(&mut self, process: ProcessId, entry: Entry) {
        let rank = &mut self.ranks[process.index()];
        if !rank.overhead_paid {
            self.unplayed -= 1;
            self.onlooker
                .tell(self.now, Happening::Entry(process, &entry));
        }
        match entry {
            Entry::Reading(Span::ZERO) => {}
            Entry::Compute(measured) => self.compute(process, measured),
            Entry::Sleep(span) | Entry::Delay(span) | Entry::Reading(span) => {
                self.pause(process, span)
            }
            Entry::Site(site) => rank.site = site,
            Entry::Define(definition) => rank.define(*definition),
            Entry::Send {
                request,
                to,
                context,
                tag,
                bytes,
                mode,
                blocking,
            } => {
                let overhead = self.network.send_overhead(process, bytes, mode, blocking);
                if overhead > Span::ZERO && !std::mem::replace(&mut rank.overhead_paid, true) {
                    rank.journal.push_front(entry);
                    return self.pause(process, overhead);
                }
                rank.overhead_paid = false;
                self.send(
                    Envelope {
                        context,
                        source: process,
                        tag,
                    },
                    to,
                    request,
                    bytes,
                    mode,
                );
            }
            Entry::Receive {
                request,
                pattern,
                open,
            } => self.receive(process, request, pattern, open),
            Entry::ReceiveClaimed(request) => self.receive_claimed(process, request),
            Entry::Collective {
                request,
                team,
                lane,
                blocking,
                call,
            } => {
                self.start_collective(process, request, team, lane, blocking, &call);
            }
            Entry::Access {
                request,
                to,
                bytes,
                reply_bytes,
            } => self.access(process, request, to, bytes, reply_bytes),
            Entry::Wait {
                goal,
                patience,
                question,
            } => {
                let deadline = patience.map(|patience| Deadline::Soft(self.now + patience));
                self.wait(process, goal, deadline, question);
            }
            Entry::Ask { query, question } => self.ask(process, query, question),
            Entry::Checkpoint => self.play_checkpoint(process),
            Entry::ThreadsAllowed => rank.threading = rank.threading.max(Threading::Allowed),
            Entry::OthersParked => {}
            Entry::Threaded { .. } => {
                (rank.threading, self.has_threads) = (Threading::Concurrent, true)
            }
            Entry::Idle {
                answers_seen,
                all_waiting,
            } => {
                if answers_seen == rank.answers && rank.journal.is_empty() {
                    if rank.threading.has_one_call_order() {
                        self.first_stall.get_or_insert(process);
                    }
                    self.go_idle(process, all_waiting);
                }
            }
        }
    }

    fn compute(&mut self, process: ProcessId, measured: Span) {
        match self.network.compute(
            self.now,
            process,
            measured,
            COMPUTATION | u64::from(process.0),
        ) {
            Some(span) => self.pause(process, span),
            None => {
                self.note_new_flow();
                self.stop(process, Activity::Busy);
            }
        }
    }

    fn pause(&mut self, process: ProcessId, span: Span) {
        self.agenda.add(self.now + span, Event::Resume(process));
        self.stop(process, Activity::Busy);
    }

    fn go_idle(&mut self, process: ProcessId, all_waiting: bool) {
        let absence = match self.settings.pacing {
            _ if !self.ranks[process.index()].waits.is_empty() => Absence::Waiting,
            Some(Pacing::Wall) => Absence::Computing,
            _ => Absence::Elsewhere,
        };
        self.tell(Happening::Absent(process, absence));
        self.idle_ranks += 1;
        self.stop(process, Activity::Idle { all_waiting });
    }

    /// Brings back, at the present time, a rank that was idle or whose second thread has spoken.
    fn rouse(&mut self, process: ProcessId) {
        let rank = &mut self.ranks[process.index()];
        let idle = matches!(rank.activity, Activity::Idle { .. });
        if idle || rank.is_interrupted() {
            self.idle_ranks -= usize::from(idle);
            if !idle {
                rank.threading = Threading::Concurrent;
            }
            rank.activity = Activity::Busy;
            self.agenda.add(self.now, Event::Resume(process));
        }
    }

    fn stop(&mut self, process: ProcessId, activity: Activity) {
        self.ranks[process.index()].activity = activity;
        self.playing = None;
    }

    fn resume(&mut self, process: ProcessId) {
        self.ranks[process.index()].activity = Activity::Busy;
        self.playing = Some(process);
    }

    fn fail(&mut self, process: ProcessId, cause: impl std::fmt::Display) {
        self.failure
            .get_or_insert_with(|| format!("rank {process}: {cause}"));
    }
}
