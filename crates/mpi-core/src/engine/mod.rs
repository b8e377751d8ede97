//! One rank's messages and journal, as a state machine.
//!
//! The owner posts operations, feeds in what peers and the coordinator send (`handle_*`), sends on
//! what the engine hands out (`poll_*`), and retries blocked operations after each input.
//! All payloads are packed bytes.

mod back_pressure;
mod collectives;
mod freed;
mod mailbox;
mod one_sided;
mod waiting;
mod writer;

use std::collections::VecDeque;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use self::back_pressure::{
    BYTES_PER_MESSAGE, Lent, Overflow, Payload, Returning, STALL_REVIEW_INTERVAL,
};
use self::back_pressure::{Inflow, Outflow};
use self::collectives::Collectives;
pub use self::collectives::{Roster, UserReduction};
use self::freed::Freed;
pub use self::freed::Reaping;
use self::mailbox::{Mailbox, Message};
pub use self::one_sided::Target;
pub use self::waiting::{Asking, Patience, Probing, Quorum, Waiting};
pub use self::writer::{ClockReading, Skipping, Writer};
use crate::contents::{Contents, Folded};
use crate::journal::{Entry, Lane, Notice, RequestId, Settings};
use crate::matching::Posting;
use crate::message::{ContextId, Envelope, Pattern, SendMode, Tag};
use crate::wait_any::Watched;
use crate::{ProcessId, Result};

/// What one rank sends another, ahead of a payload.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PeerMessage {
    /// With `receipt`, the sender waits to hear that the message was received.
    Data {
        context: ContextId,
        tag: Tag,
        receipt: Option<RequestId>,
    },
    /// Completes a request: a receipt, or the result of a one-sided operation.
    Reply(RequestId),
    Collective {
        context: ContextId,
        lane: Lane,
    },
    /// A one-sided operation, described by the last `header` bytes of the payload.
    Access {
        window: ContextId,
        request: RequestId,
        header: u64,
    },
    /// The receiver of this may send so much more. The two kinds that wait for a receive,
    /// `Data` and `Collective`, use credit up.
    Credit(u64),
    /// `Data` and `Collective` from [`Folded`] memory, with their whole size.
    FoldedData {
        context: ContextId,
        tag: Tag,
        receipt: Option<RequestId>,
        bytes: usize,
    },
    FoldedCollective {
        context: ContextId,
        lane: Lane,
        bytes: usize,
    },
}

impl PeerMessage {
    /// Whether it counts as a message of the program's.
    pub fn is_programs(&self) -> bool {
        !matches!(self, Self::Reply(_) | Self::Credit(_))
    }
}

#[derive(Debug)]
pub struct Outgoing {
    pub to: ProcessId,
    pub message: PeerMessage,
    pub payload: Bytes,
}

#[derive(Debug)]
pub enum Completion {
    Sent,
    Received {
        envelope: Envelope,
        payload: Payload,
    },
    Collective(Result<Vec<u8>>),
    /// What the target of a one-sided operation sent back.
    Accessed(Bytes),
    Cancelled,
}

#[derive(Debug)]
struct Request {
    context: ContextId,
    state: State,
    /// It is known to be complete in simulated time. Its data may still be on the way.
    settled: bool,
    /// A send that completed at once, and whose wait is not in the journal yet. A replay needs
    /// that wait if it has a lower eager limit.
    wait_unwritten: bool,
    freed: bool,
}

#[derive(Debug)]
enum State {
    AwaitingReceipt,
    /// A one-sided operation. One that is `ordered` keeps the journal from being sent.
    AwaitingReply {
        ordered: bool,
    },
    /// A receive that the rank matches by itself.
    Posted(Pattern, Posting),
    /// A receive whose message the coordinator will name.
    Open,
    /// The coordinator has named its message, which has not left this sender's inbox yet.
    Promised(ProcessId),
    Matched(Message),
    Running,
    Done(Completion),
}

pub struct Engine {
    process: ProcessId,
    requests: FxHashMap<RequestId, Request>,
    last_request: RequestId,
    mailbox: Mailbox,
    collectives: Collectives,
    targets: FxHashMap<ContextId, Box<dyn Target>>,
    outbox: VecDeque<Outgoing>,
    outflow: Outflow,
    inflow: Inflow,
    /// A poll has failed since the stalled senders were last reviewed.
    has_failed_poll: bool,
    /// See [`Self::awaited_senders`].
    awaited_senders: Option<SmallVec<[ProcessId; 8]>>,
    watched: Watched,
    freed: Freed,
    pub journal: Writer,
}

impl Engine {
    pub fn new(process: ProcessId, settings: Settings) -> Self {
        Self {
            process,
            requests: FxHashMap::default(),
            last_request: RequestId(0),
            mailbox: Mailbox::default(),
            collectives: Collectives::default(),
            targets: FxHashMap::default(),
            outbox: VecDeque::new(),
            outflow: Outflow::new(settings.send_window),
            inflow: Inflow::new(process, &settings),
            has_failed_poll: false,
            awaited_senders: None,
            watched: Watched::default(),
            freed: Freed::default(),
            journal: Writer::new(settings),
        }
    }

    pub fn send(
        &mut self,
        to: ProcessId,
        context: ContextId,
        tag: Tag,
        mode: SendMode,
        blocking: bool,
        payload: impl Into<Contents>,
    ) -> RequestId {
        let payload = payload.into();
        let bytes = payload.bytes() as u64;
        let at_once = mode.completes_at_once(bytes, self.journal.settings().eager_limit);
        let request = self.add_request(context, State::AwaitingReceipt);
        if at_once {
            let (state, wait_unwritten) =
                (State::Done(Completion::Sent), mode == SendMode::Standard);
            self.requests.insert(
                request,
                Request {
                    context,
                    state,
                    settled: true,
                    wait_unwritten,
                    freed: false,
                },
            );
        }
        self.journal.post(
            Entry::Send {
                request,
                to,
                context,
                tag,
                bytes,
                mode,
                blocking,
            },
            bytes,
        );
        if to != self.process {
            self.outflow.note_sent(to, payload.bytes());
        }
        let receipt = (!at_once).then_some(request);
        let (message, payload) = match payload {
            Contents::Whole(data) => (
                PeerMessage::Data {
                    context,
                    tag,
                    receipt,
                },
                data,
            ),
            Contents::Folded(Folded { bytes, kept }) => (
                PeerMessage::FoldedData {
                    context,
                    tag,
                    receipt,
                    bytes,
                },
                kept,
            ),
        };
        self.dispatch(to, message, payload);
        request
    }

    pub fn handle_peer(&mut self, from: ProcessId, message: PeerMessage, payload: Bytes) {
        let contents = |kept| match message {
            PeerMessage::FoldedData { bytes, .. } | PeerMessage::FoldedCollective { bytes, .. } => {
                Payload::Folded(Folded { bytes, kept })
            }
            _ => Payload::Here(kept),
        };
        match message {
            PeerMessage::Data {
                context,
                tag,
                receipt,
            }
            | PeerMessage::FoldedData {
                context,
                tag,
                receipt,
                ..
            } => {
                self.handle_data(
                    Envelope {
                        context,
                        source: from,
                        tag,
                    },
                    receipt,
                    contents(payload),
                );
            }
            PeerMessage::Reply(id) => self.handle_reply(id, payload),
            PeerMessage::Collective { context, lane }
            | PeerMessage::FoldedCollective { context, lane, .. } => {
                self.handle_collective(from, context, lane, contents(payload))
            }
            PeerMessage::Access {
                window,
                request,
                header,
            } => self.handle_access(from, window, request, header, payload),
            PeerMessage::Credit(amount) => self.outflow.handle_credit(from, amount),
        }
    }

    pub fn handle_notice(&mut self, notice: Notice) {
        if let Notice::Answer(answer) = &notice {
            answer
                .matches
                .iter()
                .for_each(|decided| self.handle_match(decided));
        }
        self.journal.handle_notice(notice);
    }

    pub fn outgoing(&self) -> impl ExactSizeIterator<Item = &Outgoing> {
        self.outbox.iter()
    }

    /// Whether this rank or a third may need the receiver's engine to see the message.
    pub fn awaits_reaction(&self, sent: &Outgoing) -> bool {
        !matches!(sent.message, PeerMessage::Data { receipt: None, .. })
            || self.outflow.is_overfull(sent.to)
    }

    /// Call it before each retry of a blocked operation.
    pub fn begin_attempt(&mut self) {
        (self.journal.missed, self.awaited_senders) = (None, None);
    }

    /// What the last attempt has found, if anything: a message that awaits no reaction is a reason
    /// to retry only once each of these has sent one. If there are none, it never is.
    pub fn awaited_senders(&self) -> Option<&[ProcessId]> {
        let is_only_caller = !self.journal.threading().may_call_during_wait();
        self.awaited_senders.as_deref().filter(|_| is_only_caller)
    }

    pub fn poll_outgoing(&mut self) -> Option<Outgoing> {
        self.outbox.pop_front()
    }

    /// Whether a wait or a poll has found the request complete.
    pub fn is_complete(&self, id: RequestId) -> bool {
        self.requests
            .get(&id)
            .is_some_and(|request| request.settled && matches!(request.state, State::Done(_)))
    }

    /// Forgets a request if it is complete.
    pub fn take(&mut self, id: RequestId) -> Option<Completion> {
        let request = self.is_complete(id).then(|| self.requests.remove(&id))??;
        if request.wait_unwritten {
            self.journal.note_wait([id].as_slice().into());
        }
        match request.state {
            State::Done(completion) => Some(completion),
            _ => None,
        }
    }

    /// Forgets a request whose result nobody needs. A send still reaches its receiver.
    pub fn abandon(&mut self, id: RequestId) {
        self.watched.note_complete(id);
        if let Some(State::Matched(message)) = self.requests.remove(&id).map(|gone| gone.state) {
            self.discard(message);
        }
    }

    /// The requests on a communicator that are not known to be complete, oldest first.
    pub fn pending_on(&self, context: ContextId) -> Vec<RequestId> {
        let on_context =
            |request: &Request| !request.settled && request.context.public() == context;
        let mut pending: Vec<RequestId> = self
            .requests
            .iter()
            .filter(|(_, request)| on_context(request))
            .map(|(id, _)| *id)
            .collect();
        pending.sort_unstable();
        pending
    }

    fn handle_reply(&mut self, id: RequestId, payload: Bytes) {
        let completion = match self.requests.get(&id).map(|request| &request.state) {
            Some(State::AwaitingReceipt) => Completion::Sent,
            Some(&State::AwaitingReply { ordered }) => {
                if ordered {
                    self.journal.end_atomic();
                }
                Completion::Accessed(payload)
            }
            _ => return,
        };
        self.set_state(id, State::Done(completion));
    }

    fn dispatch(&mut self, to: ProcessId, message: PeerMessage, payload: Bytes) {
        if to == self.process {
            self.handle_peer(to, message, payload);
        } else {
            self.outbox.push_back(Outgoing {
                to,
                message,
                payload,
            });
        }
    }

    fn add_request(&mut self, context: ContextId, state: State) -> RequestId {
        self.last_request.0 += 1;
        self.requests.insert(
            self.last_request,
            Request {
                context,
                state,
                settled: false,
                wait_unwritten: false,
                freed: false,
            },
        );
        self.last_request
    }

    fn set_state(&mut self, id: RequestId, state: State) {
        if let Some(request) = self.requests.get_mut(&id) {
            request.state = state;
            self.watched.note_complete(id);
            if request.freed {
                self.freed.progressed.push(id);
            }
        }
    }
}
