//! Follows a simulation, and writes each rank's journal with the choices that were made.
//!
//! A wait is written when it ends. That gives its outcome, and puts the calls of a rank's threads
//! in one order, in which they can be played by a single thread.

use rustc_hash::FxHashMap;
use smpi_coordinator::timeline::{Absence, Observer, Purpose, TraceEvent};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Entry, Goal, Outcome, Probe, Query, RequestId, SiteId};
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::registry::{Lock, RegistryRequest};
use smpi_mpi_core::time::{Moment, Span};

use super::encoding::Encoder;
use super::locks::Releases;
use super::{ReceiveResult, Record};

/// A replay holds one block of each rank.
const BYTES_FOR_ALL_RANKS: usize = 4 << 20;

pub struct Block {
    pub process: ProcessId,
    pub kind: BlockKind,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlockKind {
    Journal,
    /// The results of receives that were still open when their block was written.
    LateResults,
}

#[derive(Default)]
struct Page {
    journal: Encoder,
    late_results: Encoder,
    /// This block's receives that have no result yet, and whether each has a wildcard.
    open: FxHashMap<RequestId, bool>,
    site: SiteId,
    written_site: SiteId,
    /// Since when the rank has done nothing that an entry accounts for.
    held_since: Option<Moment>,
    computes_unmeasured: bool,
    /// The last entry waited for the rank's turn.
    took_turn: bool,
    polls: bool,
    /// Several threads call MPI, so the order of the waits depends on time.
    threaded: bool,
    /// A poll that is known to fail while the rank's count of changes is this.
    failed_poll: Option<(Goal, u64)>,
    locks: Vec<(ContextId, Lock)>,
    /// The rank asks to connect. If that ends a wait at the port, the two ranks get a `connection`.
    connects: bool,
    connection: Option<u64>,
}

pub struct Recorder {
    pages: Vec<Page>,
    block_bytes: usize,
    releases: Releases,
    connections: u64,
    full: Vec<Block>,
}

impl Recorder {
    pub fn new(ranks: usize) -> Self {
        Self {
            pages: std::iter::repeat_with(Page::default).take(ranks).collect(),
            block_bytes: (BYTES_FOR_ALL_RANKS / ranks.max(1)).clamp(1 << 10, 32 << 10),
            releases: Releases::default(),
            connections: 0,
            full: Vec::new(),
        }
    }

    /// The blocks that are ready to be stored, in order.
    pub fn blocks(&mut self) -> impl Iterator<Item = Block> {
        self.full.drain(..)
    }

    /// Makes all that has been played ready to be stored.
    pub fn flush(&mut self) {
        (0..self.pages.len() as u32).for_each(|rank| self.turn_page(ProcessId(rank)));
    }

    fn turn_page(&mut self, process: ProcessId) {
        let page = &mut self.pages[process.index()];
        for (request, _) in page.open.drain() {
            page.journal
                .push(&Record::ReceiveResult(request, ReceiveResult::Later));
        }
        for (kind, encoder) in [
            (BlockKind::LateResults, &mut page.late_results),
            (BlockKind::Journal, &mut page.journal),
        ] {
            let bytes = std::mem::take(encoder).bytes;
            if !bytes.is_empty() {
                self.full.push(Block {
                    process,
                    kind,
                    bytes,
                });
            }
        }
    }

    fn entry(&mut self, now: Moment, process: ProcessId, entry: &Entry) {
        if self.pages[process.index()].journal.bytes.len() >= self.block_bytes {
            self.turn_page(process);
        }
        let page = &mut self.pages[process.index()];
        if let Some(since) = page.held_since.take().filter(|since| *since < now) {
            page.push(Record::Entry(match page.computes_unmeasured {
                true => Entry::Compute(now - since),
                false => Entry::Sleep(now - since),
            }));
        }
        if entry.is_call() {
            page.write_site(page.site);
            // Atomic operations take effect in the order of their turns.
            if std::mem::take(&mut page.took_turn) && matches!(entry, Entry::Access { .. }) {
                page.push(Record::Choice);
            }
        }
        match entry {
            Entry::Compute(_)
            | Entry::Declared(_)
            | Entry::Sleep(_)
            | Entry::LocalWork(_)
            | Entry::Profiling(_)
            | Entry::Define(_)
            | Entry::Send { .. }
            | Entry::ReceiveClaimed(_)
            | Entry::Collective { .. }
            | Entry::Access { .. } => page.push(Record::Entry(entry.clone())),
            Entry::Site(site) => page.site = *site,
            &Entry::Receive {
                request, pattern, ..
            } => {
                let wildcard = pattern.source.is_none() || pattern.tag.is_none();
                page.open.insert(request, wildcard);
                if pattern.source.is_none() {
                    page.push(Record::Choice);
                }
                page.push(Record::Entry(Entry::Receive {
                    request,
                    pattern,
                    open: false,
                }));
            }
            Entry::Reading(_) => page.push(Record::Reading),
            Entry::Delay(span) => page.push(match page.failed_poll.clone() {
                Some((goal, _)) => Record::polled(goal, *span),
                None => Record::Entry(Entry::Sleep(*span)),
            }),
            Entry::Wait { patience, .. } => {
                (page.held_since, page.polls) = (Some(now), patience.is_some());
            }
            Entry::Skip { .. } => (page.held_since, page.polls) = (Some(now), true),
            Entry::Ask { query, .. } => match query {
                Query::Clock => page.took_turn = true,
                Query::Cancel(_) => page.push(Record::Choice),
                Query::Freed(_) => {}
                Query::Registry(request) => {
                    page.held_since = Some(now);
                    page.connects = matches!(**request, RegistryRequest::Connect { .. });
                    if let RegistryRequest::Unlock { window, target } = **request {
                        let released = |held: &mut (ContextId, Lock)| {
                            (held.0, held.1.target) == (window, target)
                        };
                        for (window, lock) in page.locks.extract_if(.., released) {
                            self.releases.add(window, lock);
                            page.journal.push(&Record::Unlock { window, lock });
                        }
                    }
                }
            },
            Entry::Threaded { .. } => {
                page.threaded = true;
                page.push(Record::Concurrent);
            }
            Entry::Checkpoint
            | Entry::Fact(_)
            | Entry::Overlap { .. }
            | Entry::SkipsEnded { .. }
            | Entry::Windows(_)
            | Entry::ThreadsAllowed
            | Entry::OthersParked
            | Entry::Idle { .. } => {}
        }
    }

    fn registry_replied(
        &mut self,
        process: ProcessId,
        request: &RegistryRequest,
        outcome: Option<&Outcome>,
    ) {
        let page = &mut self.pages[process.index()];
        match *request {
            RegistryRequest::Finalize => page.push(Record::Finalize),
            RegistryRequest::Lock { window, lock } => {
                let turn = outcome.map_or(u64::MAX, |_| self.releases.conflicting(window, lock));
                if lock.exclusive || turn > 0 {
                    page.push(Record::Choice);
                }
                page.locks.push((window, lock));
                page.push(Record::Lock { window, lock, turn });
            }
            RegistryRequest::Accept { .. } | RegistryRequest::Connect { .. } => {
                let connection = page.connection.take();
                page.push(connection.map_or(Record::Choice, Record::Connection));
            }
            RegistryRequest::Unlock { .. }
            | RegistryRequest::Spawn(_)
            | RegistryRequest::OpenPort { .. }
            | RegistryRequest::ClosePort { .. } => {}
            _ => page.push(Record::Choice),
        }
    }
}

impl Page {
    fn push(&mut self, record: Record) {
        self.journal.push(&record);
    }

    fn write_site(&mut self, site: SiteId) {
        if std::mem::replace(&mut self.written_site, site) != site {
            self.push(Record::Entry(Entry::Site(site)));
        }
    }

    fn decide(&mut self, request: RequestId, result: ReceiveResult) {
        match self.open.remove(&request) {
            Some(false) if result != ReceiveResult::Cancelled => {}
            Some(_) => self.push(Record::ReceiveResult(request, result)),
            None => self
                .late_results
                .push(&Record::ReceiveResult(request, result)),
        }
    }

    /// A real goal is kept if possible, so that a faster network can shorten the loop.
    fn note_failure(&mut self, goal: &Goal, changes: u64) {
        let still_fails = (self.failed_poll.as_ref()).is_some_and(|(_, then)| *then == changes);
        if *goal != Goal::NOTHING || !still_fails {
            self.failed_poll = Some((goal.clone(), changes));
        }
    }

    fn waited(&mut self, goal: &Goal, outcome: Option<&Outcome>, span: Span) {
        let had_choice = match goal {
            Goal::All(_) => false,
            Goal::Any(requests) => requests.len() > 1,
            Goal::Probe(probe) => probe.pattern.source.is_none(),
        };
        if had_choice || self.polls || self.threaded {
            self.push(Record::Choice);
        }
        let probe = |pattern, claim| Goal::Probe(Box::new(Probe { pattern, claim }));
        let goal = match (outcome, goal) {
            (Some(Outcome::Failed(lookahead)), _) => {
                let goal = goal.without_claim().into_owned();
                self.note_failure(&goal, lookahead.changes);
                return self.push(Record::polled(goal, span));
            }
            // A skip lasts only while nothing changes, so the last poll's goal is not met in it.
            (Some(Outcome::Skipped(_, lookahead)), _) => {
                let polled = self.failed_poll.as_ref().map_or(goal, |(polled, _)| polled);
                self.push(Record::polled(polled.clone(), span));
                return self.note_failure(goal, lookahead.changes);
            }
            (None, _) if self.polls => return,
            (Some(Outcome::Complete(requests)), _) => Goal::All(requests.clone()),
            (Some(Outcome::Found(found)), Goal::Probe(asked)) => {
                let pattern = found.envelope.into();
                if self.polls && span > Span::ZERO {
                    self.push(Record::polled(probe(pattern, None), span));
                }
                probe(pattern, asked.claim)
            }
            _ => goal.clone(),
        };
        self.push(Record::Entry(Entry::Wait {
            goal,
            patience: None,
            question: None,
        }));
    }
}

impl Observer for Recorder {
    fn observe(&mut self, now: Moment, event: &TraceEvent) {
        match *event {
            TraceEvent::Entry(process, entry) => self.entry(now, process, entry),
            TraceEvent::Absent(process, absence) => {
                let page = &mut self.pages[process.index()];
                page.held_since.get_or_insert(now);
                page.computes_unmeasured = absence == Absence::Computing;
            }
            TraceEvent::Overlapped(process, span) if span > Span::ZERO => {
                self.pages[process.index()].push(Record::Entry(Entry::Compute(span)))
            }
            TraceEvent::Spawned { parent, count } => {
                let first = ProcessId(self.pages.len() as u32);
                self.pages[parent.index()].push(Record::Spawn { first, count });
                self.pages.resize_with(first.index() + count, Page::default);
            }
            TraceEvent::Matched(process, request, envelope) => self.pages[process.index()].decide(
                request,
                ReceiveResult::Matched(envelope.source, envelope.tag),
            ),
            TraceEvent::Released { process, by } if self.pages[by.index()].connects => {
                self.connections += 1;
                for rank in [process, by] {
                    self.pages[rank.index()].connection = Some(self.connections);
                }
            }
            TraceEvent::Cancelled(process, request) => {
                let page = &mut self.pages[process.index()];
                page.decide(request, ReceiveResult::Cancelled);
                page.push(Record::Cancel(request));
            }
            TraceEvent::WaitEnded {
                process,
                site,
                purpose,
                outcome,
            } => {
                let page = &mut self.pages[process.index()];
                let span = now - page.held_since.take().unwrap_or(now);
                page.write_site(site);
                match purpose {
                    Purpose::Goal(goal) => page.waited(goal, outcome, span),
                    Purpose::RegistryReply(request) => {
                        self.registry_replied(process, request, outcome)
                    }
                }
            }
            _ => {}
        }
    }
}
