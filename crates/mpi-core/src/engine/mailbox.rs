//! Receives, and the messages that wait for them.
//!
//! A rank that runs ahead gets messages before they arrive in simulated time, when a cancellation
//! could still win. So a message stays in its sender's inbox until the rank waits for it or for a
//! later one from that sender. Envelopes arrive in send order, so by the end of that wait the
//! coordinator has made the same matches.

use std::collections::VecDeque;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::back_pressure::Held;
use super::{Completion, Engine, Payload, PeerMessage, State};
use crate::ProcessId;
use crate::journal::{Entry, Found, Match, Probe, RequestId};
use crate::matching::{Matcher, PatternQueues};
use crate::message::{Envelope, Pattern};

#[derive(Debug)]
pub(super) struct Message {
    envelope: Envelope,
    sequence: u64,
    receipt: Option<RequestId>,
    payload: Held,
}

#[derive(Default)]
struct Inbox {
    arrived: u64,
    messages: VecDeque<Message>,
}

#[derive(Default)]
pub(super) struct Mailbox {
    inboxes: FxHashMap<ProcessId, Inbox>,
    matcher: Matcher<RequestId, Message>,
    /// The open receives whose messages the coordinator has not named yet.
    undecided: FxHashMap<RequestId, Pattern>,
    undecided_patterns: PatternQueues<()>,
    /// The receives for named messages that are still in an inbox or on the way.
    promised: FxHashMap<(ProcessId, u64), RequestId>,
}

impl Mailbox {
    /// False if the request is no undecided receive.
    fn decide(&mut self, request: RequestId) -> bool {
        let pattern = self.undecided.remove(&request);
        pattern.is_some_and(|pattern| self.undecided_patterns.remove(pattern, request.0).is_some())
    }

    /// Takes a message that has left its inbox, and that no receive has taken.
    fn take_admitted(&mut self, envelope: Envelope, sequence: u64) -> Option<Message> {
        let inbox = self.inboxes.get(&envelope.source)?;
        let admitted = inbox.arrived - inbox.messages.len() as u64;
        let is_it = |message: &Message| message.sequence == sequence;
        (sequence < admitted).then(|| self.matcher.take_where(&envelope.into(), is_it))?
    }
}

impl Engine {
    pub fn receive(&mut self, pattern: Pattern) -> RequestId {
        self.journal.forget_finds();
        let open = self.journal.is_timed()
            && (pattern.source.is_none() || self.mailbox.undecided_patterns.overlap(&pattern));
        let request = if open {
            self.add_open(pattern)
        } else {
            let posting = self.mailbox.matcher.next_posting();
            self.add_request(pattern.context, State::Posted(pattern, posting))
        };
        self.journal.post(
            Entry::Receive {
                request,
                pattern,
                open,
            },
            0,
        );
        if !open && let Some(message) = self.mailbox.matcher.post(pattern, request) {
            self.hand_over(request, message);
        }
        if let Some((envelope, sequence)) = self.journal.take_from_backlog(&pattern) {
            self.handle_match(&Match {
                request,
                envelope,
                sequence,
            });
        }
        request
    }

    /// Starts to receive the message that a probe claimed.
    pub fn receive_claimed(&mut self, request: RequestId) {
        self.journal.post(Entry::ReceiveClaimed(request), 0);
        if !self.journal.is_timed() {
            self.fetch(request);
        }
    }

    pub(super) fn add_open(&mut self, pattern: Pattern) -> RequestId {
        let request = self.add_request(pattern.context, State::Open);
        self.mailbox.undecided.insert(request, pattern);
        self.mailbox
            .undecided_patterns
            .insert(pattern, request.0, ());
        request
    }

    pub fn handle_data(
        &mut self,
        envelope: Envelope,
        receipt: Option<RequestId>,
        payload: Payload,
    ) {
        let inbox = self.mailbox.inboxes.entry(envelope.source).or_default();
        inbox.messages.push_back(Message {
            envelope,
            sequence: inbox.arrived,
            receipt,
            payload: self.inflow.hold(envelope.source, payload, &mut self.outbox),
        });
        inbox.arrived += 1;
        if !self.journal.is_timed() {
            self.admit_next(envelope.source);
        }
    }

    pub(super) fn handle_match(&mut self, decided: &Match) {
        let (request, source, sequence) =
            (decided.request, decided.envelope.source, decided.sequence);
        if !self.mailbox.decide(request) {
            return;
        }
        match self.mailbox.take_admitted(decided.envelope, sequence) {
            Some(message) => self.hand_over(request, message),
            None => {
                self.mailbox.promised.insert((source, sequence), request);
                self.set_state(request, State::Promised(source));
            }
        }
    }

    /// Completes a receive that is being waited for, if its message is here.
    pub(super) fn fetch(&mut self, id: RequestId) {
        while let Some(request) = self.requests.get_mut(&id) {
            match &mut request.state {
                &mut (State::Posted(
                    Pattern {
                        source: Some(source),
                        ..
                    },
                    _,
                )
                | State::Promised(source)) => {
                    if !self.admit_next(source) {
                        return;
                    }
                }
                State::Matched(message) => {
                    let (envelope, receipt) = (message.envelope, message.receipt);
                    let held = std::mem::take(&mut message.payload);
                    let payload = self.inflow.release(envelope.source, held, &mut self.outbox);
                    request.state = State::Done(Completion::Received { envelope, payload });
                    if let Some(receipt) = receipt {
                        self.dispatch(envelope.source, PeerMessage::Reply(receipt), Bytes::new());
                    }
                }
                _ => return,
            }
        }
    }

    /// Takes a receive out of matching. False if it is no longer there.
    pub(super) fn withdraw(&mut self, id: RequestId) -> bool {
        match self.requests.get(&id).map(|request| &request.state) {
            Some(&State::Posted(pattern, posting)) => self.mailbox.matcher.cancel(pattern, posting),
            _ => self.mailbox.decide(id),
        }
    }

    /// A probe without a coordinator to ask.
    pub(super) fn probe_here(&mut self, Probe { pattern, claim }: Probe) -> Option<Found> {
        let message = self.mailbox.matcher.peek(&pattern)?;
        let found = Found {
            envelope: message.envelope,
            bytes: message.payload.bytes() as u64,
        };
        if let Some(request) = claim {
            self.withdraw(request);
            let message = self.mailbox.matcher.take(&pattern)?;
            self.set_state(request, State::Matched(message));
        }
        Some(found)
    }

    /// Drops a message whose receive has been abandoned.
    pub(super) fn discard(&mut self, message: Message) {
        let source = message.envelope.source;
        self.inflow
            .release(source, message.payload, &mut self.outbox);
    }

    /// Moves a sender's oldest message from its inbox into matching. False if there is none.
    fn admit_next(&mut self, source: ProcessId) -> bool {
        let mailbox = &mut self.mailbox;
        let Some(message) = mailbox
            .inboxes
            .get_mut(&source)
            .and_then(|inbox| inbox.messages.pop_front())
        else {
            return false;
        };
        let paired = match mailbox.promised.remove(&(source, message.sequence)) {
            Some(request) => Some((request, message)),
            None => mailbox.matcher.arrive(message.envelope, message),
        };
        if let Some((request, message)) = paired {
            self.hand_over(request, message);
        }
        true
    }

    fn hand_over(&mut self, request: RequestId, message: Message) {
        if !self.requests.contains_key(&request) {
            return self.discard(message);
        }
        self.set_state(request, State::Matched(message));
        // In a plain MPI only the receipt can end a synchronous send, so it goes out at once.
        if !self.journal.is_timed() {
            self.fetch(request);
        }
    }
}
