//! The life of a message: posted, announced by its envelope, matched, carried and delivered.

use rustc_hash::FxHashMap;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Match, RequestId};
use smpi_mpi_core::message::{ContextId, Envelope, Pattern, SendMode};
use smpi_mpi_core::time::{Moment, Span};

use super::event_queue::Event;
use super::progress::Step;
use super::rank::Pending;
use super::{EntryError, Origin, Timeline, TraceEvent};
use crate::network::Transfer;

/// The least time of a one-sided operation, so that a loop of them moves the clock on any route.
const QUICKEST_ACCESS: Span = Span::from_nanos(100);

pub(super) struct Message {
    pub envelope: Envelope,
    pub to: ProcessId,
    pub bytes: u64,
    pub sequence: u64,
    pub kind: MessageKind,
    pub transfer: Transfer,
    pub posted: Moment,
    /// A probe has found it.
    pub was_found: bool,
    /// The sender's request, if it completes only with the transfer.
    pub sender: Option<RequestId>,
    /// It waits in its rank's send buffer.
    pub is_buffered: bool,
    pub receiver: Option<RequestId>,
    /// For a one-sided operation: the origin's request, and the size of the reply that ends it.
    reply: Option<(RequestId, u64)>,
    pub stage: Stage,
}

impl Message {
    pub fn ends(&self) -> [ProcessId; 2] {
        [self.envelope.source, self.to]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MessageKind {
    PointToPoint,
    Collective,
    OneSided,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    Held,
    /// Its request to send has arrived.
    Announced,
    Underway,
    Delivered,
}

#[derive(Default)]
pub(super) struct Pair {
    sent: u64,
    last_envelope: Moment,
}

pub(super) type Pairs = FxHashMap<(ProcessId, ProcessId), Pair>;

impl Timeline {
    pub(super) fn send(
        &mut self,
        envelope: Envelope,
        to: ProcessId,
        request: RequestId,
        bytes: u64,
        mode: SendMode,
    ) {
        let Some(key) = self.create(envelope, to, bytes, mode, self.now, Origin::Program) else {
            return;
        };
        let message = &mut self.messages[key];
        if !message.transfer.completes_at_once {
            message.sender = Some(request);
            self.ranks[envelope.source.index()]
                .pending
                .insert(request, Pending::Sending(key));
        }
        let pair = self.pairs.entry((envelope.source, to)).or_default();
        message.sequence = pair.sent;
        pair.sent += 1;
        let transfer = message.transfer;
        if transfer.protocol.is_some() {
            return self.hand_over(key);
        }
        let arrival = self.keep_envelope_order(key, self.now + transfer.envelope_delay);
        self.event_queue.add(arrival, Event::Envelope(key));
        if transfer.departs_at_once && self.now + transfer.latency < arrival {
            self.depart(key, self.now);
        }
    }

    /// Whatever their sizes and the jitter, envelopes arrive in the order of sending.
    pub(super) fn keep_envelope_order(&mut self, key: usize, arrival: Moment) -> Moment {
        let [from, to] = self.messages[key].ends();
        let pair = self.pairs.entry((from, to)).or_default();
        pair.last_envelope = pair.last_envelope.max(arrival);
        pair.last_envelope
    }

    pub(super) fn envelope_arrives(&mut self, key: usize) {
        let Message { envelope, to, .. } = self.messages[key];
        match self.ranks[to.index()].matcher.arrive(envelope, key) {
            Some((request, _)) => self.match_receive(key, request),
            None => self.depart_if_eager(key),
        }
        self.note_change(to, true);
    }

    pub(super) fn receive(
        &mut self,
        process: ProcessId,
        request: RequestId,
        pattern: Pattern,
        open: bool,
    ) {
        let rank = &mut self.ranks[process.index()];
        rank.pending.insert(
            request,
            Pending::Receiving {
                pattern,
                posting: rank.matcher.next_posting(),
                open,
                posted: self.now,
            },
        );
        if pattern.source.is_none() {
            rank.wildcard_context = Some(pattern.context);
        }
        if let Some(key) = rank.matcher.post(pattern, request) {
            self.match_receive(key, request);
        }
    }

    pub(super) fn claim(&mut self, key: usize, request: RequestId) {
        self.report_match(key, request);
        self.ranks[self.messages[key].to.index()]
            .pending
            .insert(request, Pending::Claimed(key));
    }

    pub(super) fn receive_claimed(&mut self, process: ProcessId, request: RequestId) {
        match self.ranks[process.index()].pending.get(&request) {
            Some(&Pending::Claimed(key)) if self.messages.contains(key) => {
                self.attach_receiver(key, request, self.now)
            }
            _ => self.fail(process, EntryError::UnclaimedMessage),
        }
    }

    pub(super) fn access(
        &mut self,
        origin: ProcessId,
        request: RequestId,
        to: ProcessId,
        bytes: u64,
        reply_bytes: u64,
    ) {
        if let Some(key) = self.create_one_sided(origin, to, bytes, Origin::Program, self.now) {
            self.messages[key].reply = Some((request, reply_bytes));
            self.ranks[origin.index()]
                .pending
                .insert(request, Pending::Accessing(to));
        }
    }

    /// A message that its sender posts at `posted`, which overheads may put in the future.
    pub(super) fn create(
        &mut self,
        envelope: Envelope,
        to: ProcessId,
        bytes: u64,
        mode: SendMode,
        posted: Moment,
        origin: Origin,
    ) -> Option<usize> {
        let planned = match self.ranks.get(to.index()) {
            Some(_) => self
                .network
                .plan_transfer(self.now, envelope.source, to, bytes, mode)
                .map_err(EntryError::Network),
            None => Err(EntryError::UnknownReceiver(to)),
        };
        let transfer = planned
            .map_err(|cause| self.fail(envelope.source, cause))
            .ok()?;
        self.traffic.add(bytes);
        self.ranks[envelope.source.index()].in_flight.add(bytes);
        self.notify(TraceEvent::Posted {
            key: self.messages.vacant_key(),
            from: envelope.source,
            to,
            bytes,
            at: posted,
            origin,
        });
        let (sender, receiver, reply) = (None, None, None);
        Some(self.messages.insert(Message {
            is_buffered: false,
            was_found: false,
            envelope,
            to,
            bytes,
            sequence: 0,
            kind: match origin {
                Origin::Collective(_) => MessageKind::Collective,
                Origin::Program | Origin::Reply => MessageKind::PointToPoint,
            },
            transfer,
            posted,
            sender,
            receiver,
            reply,
            stage: Stage::Held,
        }))
    }

    pub(super) fn depart_if_eager(&mut self, key: usize) {
        let message = &self.messages[key];
        if message.stage == Stage::Held && message.transfer.departs_at_once {
            self.depart(key, message.posted);
        }
    }

    /// Gives the message to a receive that was posted at `posted`.
    pub(super) fn attach_receiver(&mut self, key: usize, request: RequestId, posted: Moment) {
        let message = &mut self.messages[key];
        message.receiver = Some(request);
        if message.transfer.protocol.is_some() {
            return self.attach_on_cluster(key, request, posted);
        }
        let departure = if message.transfer.departs_at_once {
            message.posted
        } else {
            message.posted.max(posted)
        };
        if departure > message.posted && message.stage == Stage::Held {
            let (at, receiver) = (departure, request);
            self.observer
                .notify(self.now, TraceEvent::HeldBack { key, at, receiver });
        }
        match message.stage {
            Stage::Held => self.depart(key, departure),
            Stage::Announced | Stage::Underway => {}
            Stage::Delivered => self.retire(key),
        }
    }

    fn attach_on_cluster(&mut self, key: usize, receiver: RequestId, posted: Moment) {
        let Message { stage, to, .. } = self.messages[key];
        match stage {
            Stage::Announced => {
                if posted == self.now {
                    self.notify(TraceEvent::HeldBack {
                        key,
                        at: posted,
                        receiver,
                    });
                }
                self.when_in_mpi(to, Step::ClearToSend(key));
            }
            Stage::Held | Stage::Underway => {}
            Stage::Delivered => self.retire(key),
        }
    }

    pub(super) fn start_flow(&mut self, key: usize) {
        self.notify(TraceEvent::LatencyPassed(key));
        self.start_leaving(key);
    }

    pub(super) fn start_leaving(&mut self, key: usize) {
        if self
            .network
            .start_flow(self.now, &self.messages[key].transfer, key as u64)
        {
            self.deliver(key);
        } else {
            self.note_new_flow();
            for end in self.messages[key].ends() {
                self.ranks[end.index()].flows += 1;
            }
        }
    }

    pub(super) fn end_flow(&mut self, key: usize) {
        for end in self.messages[key].ends() {
            self.ranks[end.index()].flows -= 1;
        }
        match self.messages[key].transfer.protocol {
            Some(_) => self.finish_leaving(key),
            None => self.deliver(key),
        }
    }

    pub(super) fn deliver(&mut self, key: usize) {
        let message = &mut self.messages[key];
        message.stage = Stage::Delivered;
        let earliest_reply = message.posted + QUICKEST_ACCESS;
        let ([from, to], reply) = (message.ends(), message.reply);
        let needs_acknowledgement =
            message.transfer.protocol.is_some() && message.transfer.departs_at_once;
        let sender = message.sender.take_if(|_| !needs_acknowledgement);
        self.observer
            .notify(self.now, TraceEvent::Delivered(key, sender));
        if message.receiver.is_some() || reply.is_some() {
            self.retire(key);
        }
        if let Some(request) = sender {
            self.complete(from, request, Span::ZERO);
        }
        if let Some((request, bytes)) = reply
            && let Some(key) = self.create_one_sided(to, from, bytes, Origin::Reply, earliest_reply)
        {
            self.messages[key].receiver = Some(request);
            self.note_change(to, from != to);
        }
    }

    /// A message that needs no receive, and so leaves at once.
    fn create_one_sided(
        &mut self,
        from: ProcessId,
        to: ProcessId,
        bytes: u64,
        origin: Origin,
        earliest: Moment,
    ) -> Option<usize> {
        let envelope = Envelope {
            context: ContextId::default(),
            source: from,
            tag: 0,
        };
        let key = self.create(envelope, to, bytes, SendMode::Standard, self.now, origin)?;
        let message = &mut self.messages[key];
        (message.kind, message.stage) = (MessageKind::OneSided, Stage::Underway);
        let (transfer, now) = (message.transfer, self.now);
        if transfer.protocol.is_none() {
            self.event_queue
                .add(earliest.max(now + transfer.latency), Event::Flow(key));
        } else if matches!(origin, Origin::Reply) {
            self.event_queue
                .add(earliest.max(now), Event::HandOver(key));
        } else {
            self.hand_over(key);
        }
        Some(key)
    }

    fn match_receive(&mut self, key: usize, request: RequestId) {
        let Some(&Pending::Receiving { open, posted, .. }) = self.ranks
            [self.messages[key].to.index()]
        .pending
        .get(&request) else {
            return;
        };
        let Message { to, envelope, .. } = self.messages[key];
        self.notify(TraceEvent::Matched(to, request, envelope));
        if open {
            self.report_match(key, request);
        }
        self.attach_receiver(key, request, posted);
    }

    fn report_match(&mut self, key: usize, request: RequestId) {
        let Message {
            envelope,
            to,
            sequence,
            ..
        } = self.messages[key];
        self.ranks[to.index()].unreported_matches.push(Match {
            request,
            envelope,
            sequence,
        });
    }

    /// `departure` may be in the past, since an eager message leaves when it is posted but is only
    /// handled here when its envelope arrives.
    fn depart(&mut self, key: usize, departure: Moment) {
        let message = &mut self.messages[key];
        message.stage = Stage::Underway;
        self.event_queue.add(
            self.now.max(departure + message.transfer.latency),
            Event::Flow(key),
        );
    }

    fn retire(&mut self, key: usize) {
        let message = self.messages.remove(key);
        let sender = &mut self.ranks[message.envelope.source.index()];
        sender.in_flight.remove(message.bytes);
        self.notify(TraceEvent::Retired(key, message.receiver));
        if let (Some(request), Some(protocol)) = (message.sender, message.transfer.protocol) {
            let acknowledgement = Event::Acknowledgement(message.envelope.source, request);
            self.event_queue
                .add(self.now + protocol.control_trip, acknowledgement);
        }
        if let Some(request) = message.receiver {
            self.complete(message.to, request, message.transfer.receive_overhead);
        }
    }
}
