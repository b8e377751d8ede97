//! One rank's side of both planes, as a state machine.
//!
//! The owner posts operations, feeds in what peers and the coordinator send (`handle_*`), sends on
//! what the engine hands out (`poll_*`), and retries blocked operations after each input.
//! All payloads are packed bytes.

mod collectives;
mod mailbox;
mod one_sided;
mod waiting;
mod writer;

use std::collections::VecDeque;

use bytes::Bytes;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::collectives::Collectives;
pub use self::collectives::{Roster, UserReduction};
use self::mailbox::{Mailbox, Message};
pub use self::one_sided::Target;
pub use self::waiting::{Asking, ClockReading, Patience, Probing, Quorum, Waiting};
pub use self::writer::Writer;
use crate::journal::{Entry, Lane, Notice, RequestId, Settings};
use crate::message::{ContextId, Envelope, Pattern, SendMode, Tag};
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
        payload: Bytes,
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
    /// The program may know that it is complete in simulated time. Its data may still be coming.
    settled: bool,
    /// A send that completed at once, whose wait is not in the journal yet. Under another eager
    /// limit a replay has to wait there.
    wait_unwritten: bool,
}

#[derive(Debug)]
enum State {
    AwaitingReceipt,
    /// An ordered operation holds the journal back.
    AwaitingReply {
        ordered: bool,
    },
    /// In the mailbox, which knows what it will match.
    Posted(Pattern),
    /// The coordinator will say what it matches.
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
        payload: Bytes,
    ) -> RequestId {
        let bytes = payload.len() as u64;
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
        self.dispatch(
            to,
            PeerMessage::Data {
                context,
                tag,
                receipt: (!at_once).then_some(request),
            },
            payload,
        );
        request
    }

    pub fn handle_peer(&mut self, from: ProcessId, message: PeerMessage, payload: Bytes) {
        match message {
            PeerMessage::Data {
                context,
                tag,
                receipt,
            } => {
                self.handle_data(
                    Envelope {
                        context,
                        source: from,
                        tag,
                    },
                    receipt,
                    payload,
                );
            }
            PeerMessage::Reply(id) => self.handle_reply(id, payload),
            PeerMessage::Collective { context, lane } => {
                self.handle_collective(from, context, lane, payload)
            }
            PeerMessage::Access {
                window,
                request,
                header,
            } => self.handle_access(from, window, request, header, payload),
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

    /// Lets a send finish unwatched.
    pub fn abandon(&mut self, id: RequestId) {
        self.requests.remove(&id);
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
        let Some(request) = self.requests.get_mut(&id) else {
            return;
        };
        match request.state {
            State::AwaitingReceipt => request.state = State::Done(Completion::Sent),
            State::AwaitingReply { ordered } => {
                self.journal.unapplied -= usize::from(ordered);
                request.state = State::Done(Completion::Accessed(payload));
            }
            _ => {}
        }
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
            },
        );
        self.last_request
    }

    fn set_state(&mut self, id: RequestId, state: State) {
        if let Some(request) = self.requests.get_mut(&id) {
            request.state = state;
        }
    }

    fn settle_as(&mut self, id: RequestId, completion: Completion) {
        if let Some(request) = self.requests.get_mut(&id) {
            request.state = State::Done(completion);
            request.settled = true;
        }
    }
}
