//! Feeds records to a timeline, and holds it to the recorded choices.

use std::iter::Peekable;
use std::vec;

use rustc_hash::FxHashMap;
use smpi_coordinator::timeline::{Status, Stuck, Timeline, TimelineError};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::group::MAX_PROCESSES;
use smpi_mpi_core::journal::{Entry, Query, QuestionId, RequestId};
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::registry::{Lock, RegistryRequest};
use smpi_mpi_core::time::ClockReadings;

use super::choices::{BindingChoices, NO_TAG};
use super::locks::Releases;
use super::{ReceiveResult, Record};

const AT_PORT: &str = "for its recorded partner at a port";

pub trait Source {
    type Error;

    /// The next records of a rank, with the results of their receives. `None` at its journal's end.
    fn next_block(&mut self, process: ProcessId) -> Result<Option<Vec<Record>>, Self::Error>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Finished,
    /// The journal of some rank ends before its `MPI_Finalize`.
    CutShort,
    Deadlock(Vec<Stuck>),
    /// Every rank waits, but a recorded choice binds one of them, which a live run would not.
    OrderNotKept(Vec<Stuck>),
    Failed(PlayError),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PlayError {
    #[error(transparent)]
    Timeline(TimelineError),
    #[error("rank {0} spawns processes that cannot exist")]
    ImpossibleSpawn(ProcessId),
}

#[derive(Default)]
struct Cursor {
    records: Option<Peekable<vec::IntoIter<Record>>>,
    readings: ClockReadings,
    choices: BindingChoices,
    has_threads: bool,
}

/// What must have happened before a rank may go on.
#[derive(Clone, Copy)]
enum Gate {
    Lock(ContextId, Lock, u64),
    /// Processes are numbered in the order of their spawning.
    Processes(usize),
}

pub struct Player {
    pub timeline: Timeline,
    /// How many records have been played, and how many of them were choices.
    pub records: u64,
    pub choices: u64,
    /// Whether some rank had computing to do, whether or not it counted.
    pub computed: bool,
    cursors: Vec<Cursor>,
    releases: Releases,
    gated: Vec<(ProcessId, Gate)>,
    connections: FxHashMap<u64, ProcessId>,
    cut_short: bool,
    batch: Vec<Entry>,
}

impl Player {
    /// The timeline must be new.
    pub fn new(timeline: Timeline) -> Self {
        Self {
            timeline,
            records: 0,
            choices: 0,
            computed: false,
            cursors: Vec::new(),
            releases: Releases::default(),
            gated: Vec::new(),
            connections: FxHashMap::default(),
            cut_short: false,
            batch: Vec::new(),
        }
    }

    /// Plays until some rank needs more records, and gives it those. `None` if there is more to play.
    pub fn step<S: Source + ?Sized>(&mut self, source: &mut S) -> Result<Option<Ending>, S::Error> {
        let status = self.timeline.run(None);
        while self.timeline.poll_notice().is_some() {}
        Ok(match status {
            Status::HeldUpBy(process) => self.feed(process, source)?,
            Status::Failed(cause) => Some(Ending::Failed(PlayError::Timeline(cause))),
            _ if self.cut_short => Some(Ending::CutShort),
            Status::Deadlock(stuck) => Some(self.explain_standstill(stuck, source)?),
            Status::Finished | Status::Quiet | Status::Until(_) => Some(Ending::Finished),
        })
    }

    fn feed<S: Source + ?Sized>(
        &mut self,
        process: ProcessId,
        source: &mut S,
    ) -> Result<Option<Ending>, S::Error> {
        let processes = self.timeline.processes();
        self.cursors.resize_with(processes, Cursor::default);
        let cursor = &mut self.cursors[process.index()];
        let Some(records) = cursor.records.as_mut().filter(|records| records.len() > 0) else {
            cursor.records = source.next_block(process)?.map(pin_receives);
            if cursor.records.is_none() {
                self.cut_short = true;
                self.timeline.halt(process);
            }
            return Ok(None);
        };

        // Plain entries go in a batch. The others need the simulation to have got to them.
        let (before, computes) = (records.len(), self.timeline.measures_compute());
        let is_plain = |record: &Record| {
            matches!(
                record,
                Record::Entry(_) | Record::ReceiveResult(..) | Record::Choice | Record::Concurrent
            )
        };
        (cursor.choices).forget_complete(|request| self.timeline.is_pending(process, request));
        while let Some(record) = records.next_if(is_plain) {
            // A chosen wait goes alone, so that a standstill in it can be told from one in another.
            let ends_batch = record == Record::Choice || cursor.choices.is_announced();
            cursor.choices.note(&record);
            match record {
                Record::Entry(entry @ Entry::Compute(_)) => {
                    self.computed = true;
                    self.batch.extend(computes.then_some(entry));
                }
                Record::Entry(entry) => self.batch.push(entry),
                Record::Concurrent => cursor.has_threads = true,
                other => self.choices += u64::from(other == Record::Choice),
            }
            if ends_batch {
                break;
            }
        }
        if records.len() < before {
            self.records += (before - records.len()) as u64;
            self.timeline.submit(process, self.batch.drain(..));
            return Ok(None);
        }
        let gate = match records.peek() {
            Some(&Record::Lock { window, lock, turn }) => Some(Gate::Lock(window, lock, turn)),
            Some(&Record::Spawn { first, count }) => {
                if first.index() < processes || count > MAX_PROCESSES.saturating_sub(first.index())
                {
                    return Ok(Some(Ending::Failed(PlayError::ImpossibleSpawn(process))));
                }
                Some(Gate::Processes(first.index()))
            }
            _ => None,
        };
        match gate.filter(|gate| !gate.is_open(&self.releases, processes)) {
            Some(gate) => {
                self.gated.push((process, gate));
                self.timeline.hold(process, gate.request());
            }
            None => {
                self.records += 1;
                if let Some(record) = records.next() {
                    cursor.choices.note(&record);
                    self.act(process, record);
                }
            }
        }
        Ok(None)
    }

    fn act(&mut self, process: ProcessId, record: Record) {
        let ask = |query| {
            let question = QuestionId::default();
            [Entry::Ask { query, question }]
        };
        match record {
            Record::Reading => {
                let (_, cost) = self.cursors[process.index()]
                    .readings
                    .read(self.timeline.now(), self.timeline.clock_tick());
                self.timeline.submit(process, [Entry::Reading(cost)]);
            }
            Record::Polled(goal, span) => self.timeline.poll_for(process, goal, span, false),
            Record::Probed(goal, span) => self.timeline.poll_for(process, goal, span, true),
            Record::Cancel(request) => self.timeline.submit(process, ask(Query::Cancel(request))),
            Record::Finalize => {
                let request = Box::new(RegistryRequest::Finalize);
                self.timeline.submit(process, ask(Query::Registry(request)));
            }
            Record::Unlock { window, lock } => {
                self.releases.add(window, lock);
                self.open_gates(process);
            }
            Record::Spawn { count, .. } => {
                self.timeline.spawn(process, count);
                self.open_gates(process);
            }
            Record::Connection(connection) => match self.connections.remove(&connection) {
                Some(other) => self.timeline.release(other, process),
                None => {
                    self.connections.insert(connection, process);
                    self.timeline.hold(process, nameless_request());
                }
            },
            Record::Lock { .. }
            | Record::Entry(_)
            | Record::ReceiveResult(..)
            | Record::Choice
            | Record::Concurrent => {}
        }
    }

    fn explain_standstill<S: Source + ?Sized>(
        &mut self,
        mut stuck: Vec<Stuck>,
        source: &mut S,
    ) -> Result<Ending, S::Error> {
        let gated = self
            .gated
            .iter()
            .map(|(process, gate)| (*process, gate.purpose()));
        let at_ports = self.connections.values().map(|process| (*process, AT_PORT));
        let held: FxHashMap<_, _> = gated.chain(at_ports).collect();
        for stuck in &mut stuck {
            if let Some(purpose) = held.get(&stuck.process) {
                stuck.purpose = (*purpose).into();
            }
        }
        let is_bound = |(process, cursor): (ProcessId, &Cursor)| {
            (cursor.choices).any(|request| self.timeline.is_pending(process, request))
        };
        let mut is_bound =
            !held.is_empty() || (0..).map(ProcessId).zip(&self.cursors).any(is_bound);
        for stuck in &stuck {
            is_bound = is_bound || self.has_threads(stuck.process, source)?;
        }
        Ok(match is_bound {
            true => Ending::OrderNotKept(stuck),
            false => Ending::Deadlock(stuck),
        })
    }

    /// Whether several of the rank's threads call MPI, by now or later. It uses up the journal.
    fn has_threads<S: Source + ?Sized>(
        &mut self,
        process: ProcessId,
        source: &mut S,
    ) -> Result<bool, S::Error> {
        let cursor = &mut self.cursors[process.index()];
        let mut unplayed = cursor.records.take().into_iter().flatten();
        let mut found = cursor.has_threads || unplayed.any(|record| record == Record::Concurrent);
        while !found && let Some(records) = source.next_block(process)? {
            found = records.contains(&Record::Concurrent);
        }
        Ok(found)
    }

    fn open_gates(&mut self, by: ProcessId) {
        let processes = self.timeline.processes();
        let opens = |(_, gate): &mut (ProcessId, Gate)| gate.is_open(&self.releases, processes);
        for (process, _) in self.gated.extract_if(.., opens) {
            self.timeline.release(process, by);
        }
    }
}

impl Gate {
    fn is_open(self, releases: &Releases, processes: usize) -> bool {
        match self {
            Self::Lock(window, lock, turn) => releases.conflicting(window, lock) >= turn,
            Self::Processes(wanted) => processes >= wanted,
        }
    }

    fn purpose(self) -> &'static str {
        match self {
            Self::Lock(..) => "for its recorded turn at a window lock",
            Self::Processes(_) => "for the spawns that were recorded before its own",
        }
    }

    /// What observers are told that the rank waits for.
    fn request(self) -> RegistryRequest {
        match self {
            Self::Lock(window, lock, _) => RegistryRequest::Lock { window, lock },
            Self::Processes(_) => nameless_request(),
        }
    }
}

fn nameless_request() -> RegistryRequest {
    let name = String::new();
    RegistryRequest::Lookup { name }
}

/// Gives each receive the envelope that it matched. That decides the message too, since messages
/// with the same envelope never overtake each other.
fn pin_receives(mut records: Vec<Record>) -> Peekable<vec::IntoIter<Record>> {
    let mut results: FxHashMap<RequestId, ReceiveResult> = FxHashMap::default();
    for record in records.iter_mut().rev() {
        match record {
            Record::ReceiveResult(request, result) => drop(results.insert(*request, *result)),
            Record::Entry(Entry::Receive {
                request, pattern, ..
            }) if !results.is_empty() => match results.remove(request) {
                Some(ReceiveResult::Matched(source, tag)) => {
                    (pattern.source, pattern.tag) = (Some(source), Some(tag));
                }
                Some(ReceiveResult::Cancelled) => pattern.tag = Some(NO_TAG),
                Some(ReceiveResult::Later) | None => {}
            },
            _ => {}
        }
    }
    records.into_iter().peekable()
}
