//! Follows a checked run, and keeps track of what each rank knows of the others.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use smpi_coordinator::timeline::{MessageKey, Observer, Origin, Purpose, Stuck, TraceEvent};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::{Choice, Class, Fact, Mistake, RemoteAccess, Schedule, Signature};
use smpi_mpi_core::journal::{Definition, Entry, Goal, Outcome, Query, RequestId, Site, SiteId};
use smpi_mpi_core::message::{Envelope, Pattern, SendMode};
use smpi_mpi_core::registry::RegistryRequest;
use smpi_mpi_core::time::Moment;

use super::accesses::Access;
use super::choices::{Choices, PointId};
use super::collectives::Collectives;
use super::knowledge::{Caller, Knowledge};
use super::messages::{self, Posted, Sent, Unmatched};
use super::windows::Windows;
use super::{Finding, Findings, RunReport, Side};
use crate::sources::Sources;

/// A deadlock lists no more different waits.
const MOST_WAITS: usize = 8;

/// Why a run has not ended well.
pub enum Stop {
    Deadlock(Vec<Stuck>),
    Other(Finding),
}

/// A request that the rank has not seen complete.
#[derive(Default)]
struct Request {
    /// What the rank will know then.
    learns: Knowledge,
    is_complete: bool,
    /// A receive without a message, or a probe's message without a receive.
    receive: Option<(Posted, Pattern)>,
    claimed: Option<Sent>,
    /// The receive's message, and the step at which the receive was posted.
    matched: Option<(Envelope, u32)>,
    point: Option<PointId>,
    access: Option<Arc<Access>>,
}

#[derive(Default)]
struct Rank {
    knowledge: Knowledge,
    sites: FxHashMap<SiteId, Arc<Site>>,
    site: Arc<Site>,
    requests: FxHashMap<RequestId, Request>,
    // What facts have said of its next entry.
    types: Option<Signature>,
    wildcard: Option<Choice>,
    access: Option<RemoteAccess>,
}

#[derive(Default)]
pub struct Checker {
    ranks: Vec<Rank>,
    findings: Findings,
    unmatched: Unmatched,
    /// What the messages of collectives carry.
    under_way: FxHashMap<MessageKey, (ProcessId, Knowledge)>,
    collectives: Collectives,
    windows: Windows,
    choices: Choices,
    has_polls: bool,
}

impl Checker {
    pub fn new(ranks: usize) -> Self {
        let mut checker = Self::default();
        checker.add_ranks(ranks, &Knowledge::default());
        checker
    }

    pub fn add_mistake(&mut self, process: ProcessId, mistake: Mistake) {
        let sides = (mistake.sides.iter()).map(|(site, role)| Side::new(process, site, role));
        (self.findings).add(Finding::new(mistake.class, mistake.text, sides.collect()));
    }

    pub fn finish(mut self, schedule: &Schedule, stop: Option<Stop>) -> RunReport {
        self.collectives.finish(stop.is_none(), &mut self.findings);
        if stop.is_none() {
            let is_awaited = |to: ProcessId, envelope| {
                let mut receives = self.ranks[to.index()]
                    .requests
                    .values()
                    .flat_map(|it| &it.receive);
                receives.any(|(_, pattern)| pattern.accepts(&envelope))
            };
            self.unmatched.report_lost(&mut self.findings, is_awaited);
        }
        let has_made_all =
            (schedule.forced.iter()).all(|(id, value)| self.choices.has_made(*id, *value));
        RunReport {
            is_impossible: self.choices.is_impossible
                || (!has_made_all && matches!(stop, Some(Stop::Deadlock(_)))),
            stop: stop.map(|stop| match stop {
                Stop::Deadlock(stuck) => describe_deadlock(stuck),
                Stop::Other(finding) => finding,
            }),
            findings: self.findings,
            choices: self.choices.list(),
            has_more_choices: self.choices.has_more,
            has_polls: self.has_polls,
        }
    }

    fn add_ranks(&mut self, count: usize, parent: &Knowledge) {
        for _ in 0..count {
            let mut knowledge = Knowledge::of(ProcessId(self.ranks.len() as u32));
            knowledge.learn(parent);
            self.ranks.push(Rank {
                knowledge,
                ..Rank::default()
            });
        }
    }

    fn entry(&mut self, process: ProcessId, entry: &Entry) {
        let rank = &mut self.ranks[process.index()];
        rank.knowledge.own +=
            u32::from(entry.may_release_others() || matches!(entry, Entry::Access { .. }));
        let caller = |rank: &Rank| Caller {
            process,
            site: rank.site.clone(),
        };
        let posted = |rank: &mut Rank| Posted {
            caller: caller(rank),
            knowledge: rank.knowledge.clone(),
            types: rank.types.take(),
        };
        match *entry {
            Entry::Site(site) => rank.site = rank.sites.get(&site).cloned().unwrap_or_default(),
            Entry::Define(ref definition) => {
                if let Definition::Site { id, site } = &**definition {
                    rank.sites.insert(*id, Arc::new(site.clone()));
                }
            }
            Entry::Fact(ref fact) => {
                let caller = caller(rank);
                self.fact(caller, (**fact).clone());
            }
            Entry::Send {
                request,
                to,
                context,
                tag,
                mode,
                ..
            } => {
                let awaiting = (mode == SendMode::Synchronous).then_some(request);
                rank.requests
                    .extend(awaiting.map(|request| (request, Request::default())));
                let (source, posted) = (process, posted(rank));
                let envelope = Envelope {
                    context,
                    source,
                    tag,
                };
                self.choices.offer_message(to, envelope, &posted.knowledge);
                self.unmatched.add(to, envelope, Sent { posted, awaiting });
            }
            Entry::Receive {
                request, pattern, ..
            } => {
                let (posted, step) = (posted(rank), rank.knowledge.own);
                let add = |choice| {
                    self.choices
                        .add(choice, posted.caller.clone(), Some(pattern), step)
                };
                let new = Request {
                    point: rank.wildcard.take().and_then(add),
                    receive: Some((posted, pattern)),
                    ..Request::default()
                };
                rank.requests.insert(request, new);
            }
            Entry::ReceiveClaimed(request) => {
                let posted = posted(rank);
                if let Some(sent) =
                    (rank.requests.get_mut(&request)).and_then(|it| it.claimed.take())
                {
                    self.pair(request, sent, &posted);
                }
            }
            Entry::Collective { request, .. } => {
                rank.requests.entry(request).or_default().learns = rank.knowledge.clone();
            }
            Entry::Access { request, to, .. } => {
                if let Some(access) = rank.access.take() {
                    let origin = (caller(rank), &rank.knowledge);
                    let (access, learns) =
                        (self.windows).access(origin, to, &access, &mut self.findings);
                    let request = rank.requests.entry(request).or_default();
                    (request.access, request.learns) = (Some(access), learns);
                }
            }
            Entry::Wait {
                ref goal,
                patience: Some(_),
                ..
            } => self.has_polls |= *goal != Goal::NOTHING,
            Entry::Ask {
                query: Query::Registry(ref request),
                ..
            } => {
                if let RegistryRequest::Unlock { window, target } = **request {
                    self.windows
                        .unlock(window, process, target, &rank.knowledge);
                }
            }
            _ => {}
        }
    }

    fn fact(&mut self, caller: Caller, fact: Fact) {
        let (process, choices) = (caller.process, &mut self.choices);
        let rank = &mut self.ranks[process.index()];
        let step = rank.knowledge.own;
        match fact {
            Fact::Typed(types) => rank.types = Some(types),
            Fact::Wildcard(choice) => rank.wildcard = Some(choice),
            Fact::Access(access) => rank.access = Some(access),
            Fact::Exposed(window, base) => self.windows.expose(window, process, base),
            Fact::OwnAccess(access) => {
                (self.windows).own_access(process, &rank.knowledge, *access, &mut self.findings)
            }
            Fact::Collective(call) => self.collectives.add(caller, call, &mut self.findings),
            Fact::Synchronised(window) => {
                self.windows
                    .synchronise(window, process, &mut rank.knowledge)
            }
            Fact::Probed(choice, pattern, source) => {
                if let Some(point) = choices.add(choice, caller, Some(pattern), step) {
                    choices.take(point, source.0, None);
                    choices.decide(point, step);
                    (self.unmatched.accepted_by(process, pattern))
                        .for_each(|it| choices.offer(point, it.caller.process.0, &it.knowledge));
                }
            }
            Fact::Picked(choice, _, others) if others.is_empty() && !choice.is_forced => {}
            Fact::Picked(choice, index, others) => {
                self.has_polls |= caller.site.function.starts_with("MPI_Test");
                rank.knowledge.own += 1;
                let Some(point) = choices.add(choice, caller, None, step) else {
                    return;
                };
                choices.take(point, index, None);
                choices.decide(point, step + 1);
                for (index, id) in others {
                    match id.and_then(|id| Some((id, rank.requests.get(&id)?))) {
                        Some((id, request)) if !request.is_complete => {
                            choices.watch(point, (process, id), index)
                        }
                        Some((_, request)) => choices.offer(point, index, &request.learns),
                        None => choices.offer(point, index, &Knowledge::default()),
                    }
                }
            }
        }
    }

    fn matched(&mut self, process: ProcessId, id: RequestId, envelope: Envelope) -> Option<()> {
        let sent = self.unmatched.take(process, envelope)?;
        let request = self.ranks[process.index()].requests.get_mut(&id)?;
        let (posted, pattern) = request.receive.take()?;
        let step = posted.knowledge.own;
        request.matched = Some((envelope, step));
        if let Some(point) = request.point {
            (self.choices).take(point, envelope.source.0, Some(&sent.posted.knowledge));
            for other in self.unmatched.accepted_by(process, pattern) {
                (self.choices).offer(point, other.caller.process.0, &other.knowledge);
            }
        }
        if sent.awaiting.is_some() {
            self.choices.decide_earlier(process, envelope, step, step);
        }
        self.pair(id, sent, &posted);
        Some(())
    }

    fn pair(
        &mut self,
        id: RequestId,
        Sent {
            posted: send,
            awaiting,
        }: Sent,
        receive: &Posted,
    ) {
        messages::compare(&send, receive, &mut self.findings);
        for (own, id, other) in [(receive, Some(id), &send), (&send, awaiting, receive)] {
            let requests = &mut self.ranks[own.caller.process.index()].requests;
            if let Some(request) = id.and_then(|id| requests.get_mut(&id)) {
                request.learns.clone_from(&other.knowledge);
            }
        }
    }

    fn end_wait(&mut self, process: ProcessId, purpose: Purpose, outcome: &Outcome) {
        let rank = &mut self.ranks[process.index()];
        rank.knowledge.own += 1;
        let step = rank.knowledge.own;
        match (purpose, outcome) {
            (Purpose::Goal(Goal::All(ids)), Outcome::Done) | (_, Outcome::Complete(ids)) => {
                for request in ids.iter().filter_map(|id| rank.requests.remove(id)) {
                    rank.knowledge.learn(&request.learns);
                    (request.access)
                        .inspect(|access| access.completed.store(step, Ordering::Relaxed));
                    (request.point).inspect(|point| self.choices.decide(*point, step));
                    if let Some((envelope, posted)) = request.matched {
                        self.choices.decide_earlier(process, envelope, posted, step);
                    }
                }
            }
            (Purpose::Goal(Goal::Probe(probe)), Outcome::Found(found)) => {
                (self.unmatched.first(process, found.envelope))
                    .inspect(|sent| rank.knowledge.learn(&sent.posted.knowledge));
                self.choices
                    .decide_earlier(process, found.envelope, step, step);
                if let Some(id) = probe.claim {
                    rank.requests.entry(id).or_default().claimed =
                        self.unmatched.take(process, found.envelope);
                }
            }
            (Purpose::RegistryReply(&RegistryRequest::Lock { window, lock }), _) => self
                .windows
                .lock(window, process, lock, &mut rank.knowledge),
            _ => {}
        }
    }
}

fn describe_deadlock(stuck: Vec<Stuck>) -> Finding {
    let mut sources = Sources::default();
    let mut side = |stuck: Stuck| {
        let mut site = stuck.site.unwrap_or_default();
        sources.locate(&mut site);
        Side::new(stuck.process, &site, format!("waits {}", stuck.purpose))
    };
    let mut finding = Finding::new(
        Class::Deadlock,
        "every rank waits",
        stuck.into_iter().map(&mut side).collect(),
    );
    // Each place is shown once, and then the first ranks, among which a short cycle shows.
    let (mut shown, mut rest) = (Vec::<Side>::new(), Vec::new());
    for side in finding.sides {
        match shown.len() < MOST_WAITS && shown.iter().all(|other| other.place() != side.place()) {
            true => shown.push(side),
            false => rest.push(side),
        }
    }
    shown.extend(rest.into_iter().take(MOST_WAITS - shown.len()));
    shown.sort_by_key(|side| side.rank);
    finding.sides = shown;
    finding
}

impl Observer for Checker {
    fn observe(&mut self, _: Moment, event: &TraceEvent) {
        match *event {
            TraceEvent::Entry(process, entry) => self.entry(process, entry),
            TraceEvent::Spawned { parent, count } => {
                self.add_ranks(count, &self.ranks[parent.index()].knowledge.clone())
            }
            TraceEvent::Matched(process, request, envelope) => {
                _ = self.matched(process, request, envelope)
            }
            TraceEvent::Cancelled(process, request) => {
                _ = self.ranks[process.index()].requests.remove(&request)
            }
            TraceEvent::Posted {
                key,
                from,
                to,
                origin: Origin::Collective(id),
                ..
            } => {
                let request = self.ranks[from.index()].requests.get(&id);
                self.under_way
                    .extend(request.map(|it| (key, (to, it.learns.clone()))));
            }
            TraceEvent::Retired(key, Some(id)) => {
                if let Some((to, knowledge)) = self.under_way.remove(&key)
                    && let Some(request) = self.ranks[to.index()].requests.get_mut(&id)
                {
                    request.learns.learn(&knowledge);
                }
            }
            TraceEvent::Completed(process, id) => {
                if let Some(request) = self.ranks[process.index()].requests.get_mut(&id) {
                    request.is_complete = true;
                    self.choices.offer_request((process, id), &request.learns);
                }
            }
            TraceEvent::WaitEnded {
                process,
                purpose,
                outcome: Some(outcome),
                ..
            } => self.end_wait(process, purpose, outcome),
            _ => {}
        }
    }
}
