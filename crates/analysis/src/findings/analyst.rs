//! Follows a simulation, and accounts for every moment of every rank.

use std::cmp::Reverse;

use smpi_coordinator::timeline::{
    Absence, Delayed, MessageKey, Observer, Origin, Purpose, TraceEvent,
};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Definition, Entry, Goal, Outcome, Query, RequestId};
use smpi_mpi_core::time::{Moment, Span};

use super::calls::CallIds;
use super::chain::{Chain, Message, Rank, own_step};
use super::path::Path;
use super::{Activity, Call, CallUsage, Cost, Findings, History, Mark, Sizes, Usage};
use crate::region::Region;

/// Slots of history, for all ranks together.
const SLOTS: u64 = 1 << 21;

pub struct Analyst {
    findings: Findings,
    ranks: Vec<Rank>,
    call_ids: CallIds,
    /// All moments here are on its clock.
    pub region: Region,
    ignores_regions: bool,
    messages: Vec<Message>,
    last_retired: MessageKey,
    slots: u64,
    marks: Option<Vec<Mark>>,
}

impl Analyst {
    pub fn new(ranks: usize, with_marks: bool) -> Self {
        let mut analyst = Self {
            findings: Findings {
                calls: vec![CallUsage::default()],
                ..Findings::default()
            },
            ranks: Vec::new(),
            call_ids: CallIds::default(),
            region: Region::default(),
            ignores_regions: false,
            messages: Vec::new(),
            last_retired: 0,
            slots: (SLOTS / ranks.max(1) as u64).clamp(32, 512),
            marks: with_marks.then(Vec::new),
        };
        analyst.add_ranks(ranks, &Path::default());
        analyst
    }

    pub fn within(self, region: Region) -> Self {
        Self { region, ..self }
    }

    pub fn ignoring_regions(self) -> Self {
        Self {
            ignores_regions: true,
            ..self
        }
    }

    /// Hands out the marks made so far, each with its call.
    pub fn drain_marks(&mut self, mut draw: impl FnMut(Mark, &Call)) {
        for mark in self.marks.iter_mut().flat_map(|marks| marks.drain(..)) {
            let call = match mark {
                Mark::Stretch { call, .. } | Mark::Message { call, .. } => call.0 as usize,
                Mark::StartOver => 0,
            };
            draw(mark, &self.findings.calls[call].call);
        }
    }

    /// Accounts for the time up to the end of the simulation. Only marks are left to take.
    pub fn finish(&mut self, end: Moment) -> Findings {
        let whole = self.region.is_partial.then(|| end - Moment::START);
        let end = self.region.clock_at(end);
        let latest = |process: &usize| {
            let rank = &self.ranks[*process];
            (rank.path.end, rank.doing != Cost::Polling)
        };
        let last = (0..self.ranks.len()).max_by_key(latest);
        (0..self.ranks.len() as u32).for_each(|rank| self.settle(ProcessId(rank), end));
        let steps = last.map(|last| self.ranks[last].path.totals());
        let mut critical_path: Vec<_> = steps.into_iter().flatten().collect();
        critical_path.sort_unstable_by_key(|&(step, span)| (Reverse(span), step));
        Findings {
            total: end - Moment::START,
            noise: Span::ZERO,
            whole,
            usage: self.ranks.iter().map(|rank| rank.usage.clone()).collect(),
            work: (self.ranks.iter_mut())
                .map(|rank| std::mem::take(&mut rank.work))
                .collect(),
            ranks: self.ranks.drain(..).map(|rank| rank.history).collect(),
            calls: self.findings.calls.clone(),
            critical_path,
            pairs: std::mem::take(&mut self.findings.pairs),
            sizes: std::mem::take(&mut self.findings.sizes),
        }
    }

    fn add_ranks(&mut self, count: usize, path: &Path) {
        for _ in 0..count {
            let mut history = History::new(self.slots);
            if path.end > Moment::START {
                history.add(Activity::Elsewhere, Moment::START, path.end);
            }
            self.ranks.push(Rank::new(path.clone(), history));
        }
    }

    fn start_over(&mut self) {
        (self.ranks.iter_mut()).for_each(|rank| rank.start_over(History::new(self.slots)));
        for message in &mut self.messages {
            (message.chain, message.sent, message.counts) = Default::default();
        }
        (self.findings.calls.iter_mut()).for_each(|call| call.usage = Usage::default());
        (self.findings.pairs, self.findings.sizes) = (Default::default(), Sizes::default());
        self.mark(Mark::StartOver);
    }

    fn entry(&mut self, now: Moment, process: ProcessId, entry: &Entry) {
        let rank = &mut self.ranks[process.index()];
        if (self.call_ids).begins_call(rank.next_call, entry, &mut rank.seen)
            && self.region.is_open()
        {
            rank.usage.calls += 1;
            self.findings.calls[rank.next_call.0 as usize].usage.calls += 1;
        }
        let (cost, request) = match entry {
            Entry::Site(site) => {
                rank.next_call = rank.calls.get(site).copied().unwrap_or_default();
                return;
            }
            Entry::Define(definition) => return self.define(process, definition),
            // Programs read the clock in the middle of their work.
            Entry::Compute(_) | Entry::Declared(_) | Entry::Overlap { .. } | Entry::Reading(_) => {
                return self.turn_to_unless_doing(process, Cost::Computing, now);
            }
            Entry::Sleep(_) => (Cost::Elsewhere, None),
            Entry::Send { .. } | Entry::LocalWork(_) => (Cost::Overhead, None),
            Entry::Receive { request, .. }
            | Entry::ReceiveClaimed(request)
            | Entry::Collective { request, .. }
            | Entry::Access { request, .. } => (Cost::Overhead, Some(*request)),
            Entry::Wait { .. }
            | Entry::Skip { .. }
            | Entry::Delay(_)
            | Entry::Ask {
                query: Query::Registry(_),
                ..
            } => (Cost::Polling, None),
            _ => return,
        };
        // Polls that follow each other are one wait.
        let polls = matches!(
            entry,
            Entry::Delay(_)
                | Entry::Skip { .. }
                | Entry::Wait {
                    patience: Some(_),
                    ..
                }
        );
        let same_stretch = cost == Cost::Polling && (polls || rank.call == rank.next_call);
        if !(same_stretch && rank.doing == cost) {
            self.turn_to(process, cost, now);
        }
        let rank = &mut self.ranks[process.index()];
        if rank.call != rank.next_call {
            rank.work.entry((rank.call, rank.next_call)).or_default();
        }
        rank.call = rank.next_call;
        if let Some(request) = request {
            rank.requests.insert(request, (rank.call, rank.chain()));
        }
    }

    fn define(&mut self, process: ProcessId, definition: &Definition) {
        if let Definition::Site { id, site } = definition {
            let call = self.call_ids.of(site, &mut self.findings.calls);
            self.ranks[process.index()].calls.insert(*id, call);
        }
    }

    fn turn_to_unless_doing(&mut self, process: ProcessId, cost: Cost, now: Moment) {
        if self.ranks[process.index()].doing != cost {
            self.turn_to(process, cost, now);
        }
    }

    fn turn_to(&mut self, process: ProcessId, cost: Cost, now: Moment) {
        self.settle(process, now);
        self.ranks[process.index()].doing = cost;
    }

    /// Ends the rank's present stretch, which nothing from outside has decided.
    fn settle(&mut self, process: ProcessId, now: Moment) {
        let rank = &mut self.ranks[process.index()];
        let (since, cost) = (rank.path.end, rank.doing);
        let mut step = own_step(cost, process, rank.call);
        let activity = match cost {
            Cost::Computing => {
                step.until = rank.next_call;
                Activity::Computing
            }
            Cost::Latency | Cost::Bandwidth | Cost::Overhead => Activity::Transferring,
            Cost::Polling => Activity::Waiting,
            Cost::Elsewhere => Activity::Elsewhere,
        };
        if matches!(cost, Cost::Computing | Cost::Elsewhere) && since < now {
            *rank.work.entry((step.call, step.until)).or_default() += now - since;
        }
        rank.path.extend(step, now);
        rank.path.tidy();
        self.account(process, activity, since, now);
    }

    fn account(&mut self, process: ProcessId, activity: Activity, from: Moment, to: Moment) {
        if to <= from {
            return;
        }
        let rank = &mut self.ranks[process.index()];
        let call = rank.call;
        rank.history.add(activity, from, to);
        if activity != Activity::Computing {
            self.findings.calls[call.0 as usize].usage.time[activity] += to - from;
        }
        self.mark(Mark::Stretch {
            process,
            activity,
            call,
            from,
            to,
        });
    }

    fn mark(&mut self, mark: Mark) {
        if let Some(marks) = &mut self.marks {
            marks.push(mark);
        }
    }

    fn end_wait(&mut self, now: Moment, process: ProcessId, purpose: Purpose) {
        let rank = &mut self.ranks[process.index()];
        // Another thread of the rank is at work.
        if rank.doing != Cost::Polling {
            return;
        }
        let awaited = |request: Option<RequestId>| match (purpose, request) {
            (Purpose::Goal(Goal::All(requests) | Goal::Any(requests)), Some(request)) => {
                requests.contains(&request)
            }
            (Purpose::Goal(Goal::Probe(_)) | Purpose::RegistryReply(_), None) => true,
            _ => false,
        };
        let since = rank.path.end;
        let mut causes = rank.ended.iter().rev();
        let cause = (since < now)
            .then(|| causes.find(|(request, chain)| chain.path.end == now && awaited(*request)));
        if let Some((_, chain)) = cause.flatten() {
            let ready = chain.ready.clamp(since, now);
            rank.path = chain.path.awaited_in(rank.call, chain.ready);
            self.account(process, Activity::Waiting, since, ready);
            self.account(process, Activity::Transferring, ready, now);
        }
        self.turn_to(process, Cost::Overhead, now);
    }

    fn post(&mut self, key: MessageKey, mut message: Message, origin: Origin, now: Moment) {
        let sender = message.from;
        (message.call, message.chain) = match origin {
            Origin::Program => {
                self.settle(sender, now);
                let rank = &self.ranks[sender.index()];
                (rank.call, rank.chain())
            }
            Origin::Collective(request) => self.ranks[sender.index()].request(request),
            Origin::Reply => {
                let asked = &self.messages[self.last_retired];
                (asked.call, asked.chain.clone())
            }
        };
        let overhead = own_step(Cost::Overhead, sender, message.call);
        message.chain.path.extend(overhead, message.sent);

        message.counts = self.region.is_open();
        if message.counts {
            let findings = &mut self.findings;
            let pair = findings.pairs.entry((sender, message.to));
            pair.or_default().add(message.bytes);
            for sizes in [
                &mut findings.calls[message.call.0 as usize].usage.sent,
                &mut self.ranks[sender.index()].usage.sent,
                &mut findings.sizes,
            ] {
                sizes.add(message.bytes);
            }
        }
        if key >= self.messages.len() {
            self.messages.resize_with(key + 1, Message::default);
        }
        self.messages[key] = message;
    }

    fn count_arrival(&mut self, key: MessageKey, receiver: Option<RequestId>, now: Moment) {
        let message = &self.messages[key];
        if !message.counts {
            return;
        }
        let rank = &mut self.ranks[message.to.index()];
        let request = receiver.and_then(|request| rank.requests.get(&request));
        let call = request.map_or(message.call, |(call, _)| *call);
        rank.usage.received.add(message.bytes);
        (self.findings.calls[call.0 as usize].usage.received).add(message.bytes);
        self.mark(Mark::Message {
            from: message.from,
            to: message.to,
            bytes: message.bytes,
            call: message.call,
            sent: message.sent,
            received: now.max(message.sent),
        });
    }

    /// A message has done its part for a request, which follows it unless another one was later.
    fn serve(&mut self, key: MessageKey, process: ProcessId, request: RequestId) {
        let (message, rank) = (&self.messages[key], &mut self.ranks[process.index()]);
        let new = || (message.call, Chain::default());
        let (_, chain) = rank.requests.entry(request).or_insert_with(new);
        if message.chain.path.end >= chain.path.end {
            *chain = message.chain.clone();
        }
    }
}

impl Observer for Analyst {
    fn observe(&mut self, now: Moment, event: &TraceEvent) {
        let is_switch = matches!(event, TraceEvent::Entry(_, Entry::Profiling(_)));
        if !(is_switch && self.ignores_regions) && self.region.follow(now, event) {
            self.start_over();
        }
        let now = self.region.clock_at(now);
        match *event {
            TraceEvent::Entry(process, entry) => self.entry(now, process, entry),
            TraceEvent::Absent(process, absence) => {
                let cost = match absence {
                    Absence::Waiting => Cost::Polling,
                    Absence::Computing => Cost::Computing,
                    Absence::Elsewhere => Cost::Elsewhere,
                };
                self.turn_to_unless_doing(process, cost, now);
            }
            TraceEvent::Spawned { parent, count } => {
                self.settle(parent, now);
                self.add_ranks(count, &self.ranks[parent.index()].path.clone());
            }
            TraceEvent::Posted {
                key,
                from,
                to,
                bytes,
                at,
                origin,
            } => {
                let message = Message {
                    from,
                    to,
                    bytes,
                    sent: self.region.clock_at(at),
                    ..Message::default()
                };
                self.post(key, message, origin, now);
            }
            TraceEvent::HeldBack { key, at, receiver } => {
                let message = &mut self.messages[key];
                let (call, mut chain) = self.ranks[message.to.index()].request(receiver);
                let overhead = own_step(Cost::Overhead, message.to, call);
                chain.path.extend(overhead, self.region.clock_at(at));
                message.chain = chain;
            }
            TraceEvent::LatencyPassed(key) => self.messages[key].travel(Cost::Latency, now),
            TraceEvent::Progressed(process, delayed) => {
                self.settle(process, now);
                let rank = &mut self.ranks[process.index()];
                let chain = rank.chain();
                match delayed {
                    Delayed::Message(key) => self.messages[key].chain = chain,
                    Delayed::Collective(request) => {
                        rank.requests.entry(request).or_default().1 = chain;
                    }
                }
            }
            TraceEvent::Departed(key, sender) | TraceEvent::Delivered(key, sender) => {
                self.messages[key].travel(Cost::Bandwidth, now);
                if let Some(request) = sender {
                    self.serve(key, self.messages[key].from, request);
                }
            }
            TraceEvent::Retired(key, receiver) => {
                let to = self.messages[key].to;
                self.count_arrival(key, receiver, now);
                self.last_retired = key;
                if let Some(request) = receiver {
                    self.serve(key, to, request);
                    self.messages[key].chain = Chain::default();
                }
            }
            TraceEvent::Completed(process, request) => {
                let rank = &mut self.ranks[process.index()];
                if let Some((call, mut chain)) = rank.requests.remove(&request) {
                    let overhead = own_step(Cost::Overhead, process, call);
                    chain.path.extend(overhead, now);
                    rank.note_end(Some(request), chain);
                }
            }
            TraceEvent::Found(key) => {
                let mut message = self.messages[key].clone();
                message.travel(Cost::Latency, now);
                self.ranks[message.to.index()].note_end(None, message.chain);
            }
            TraceEvent::Released { process, by } => {
                self.settle(by, now);
                let chain = self.ranks[by.index()].chain();
                self.ranks[process.index()].note_end(None, chain);
            }
            TraceEvent::WaitEnded {
                outcome: None | Some(Outcome::Failed(_) | Outcome::Skipped(..)),
                ..
            } => {}
            TraceEvent::WaitEnded {
                process, purpose, ..
            } => self.end_wait(now, process, purpose),
            TraceEvent::Matched(..) | TraceEvent::Cancelled(..) | TraceEvent::Overlapped(..) => {}
        }
    }
}
