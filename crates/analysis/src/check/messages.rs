//! The messages that no receive has taken yet, and what a send and its receive must agree on.

use std::collections::{BTreeMap, VecDeque};

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::{Class, Signature};
use smpi_mpi_core::journal::RequestId;
use smpi_mpi_core::message::{ContextId, Envelope, Pattern, Tag};

use super::knowledge::{Caller, Knowledge};
use super::{Finding, Findings};

/// A wildcard's alternatives are looked for among so many kinds of message.
const MOST_SEARCHED: usize = 4096;

/// A send or a receive.
pub(super) struct Posted {
    pub caller: Caller,
    pub knowledge: Knowledge,
    /// `None` for a message of the library's own.
    pub types: Option<Signature>,
}

pub(super) struct Sent {
    pub posted: Posted,
    /// The sender's request, if only a receive completes it.
    pub awaiting: Option<RequestId>,
}

/// Messages with one envelope are taken in order.
#[derive(Default)]
pub(super) struct Unmatched(BTreeMap<(ProcessId, ContextId, ProcessId, Tag), VecDeque<Sent>>);

impl Unmatched {
    pub fn add(&mut self, to: ProcessId, envelope: Envelope, sent: Sent) {
        let key = (to, envelope.context, envelope.source, envelope.tag);
        self.0.entry(key).or_default().push_back(sent);
    }

    pub fn first(&self, to: ProcessId, envelope: Envelope) -> Option<&Sent> {
        self.0
            .get(&(to, envelope.context, envelope.source, envelope.tag))?
            .front()
    }

    pub fn take(&mut self, to: ProcessId, envelope: Envelope) -> Option<Sent> {
        let key = (to, envelope.context, envelope.source, envelope.tag);
        let queue = self.0.get_mut(&key)?;
        let sent = queue.pop_front();
        if queue.is_empty() {
            self.0.remove(&key);
        }
        sent
    }

    /// The first of each kind that the pattern accepts from any source.
    pub fn accepted_by(
        &self,
        to: ProcessId,
        Pattern { context, tag, .. }: Pattern,
    ) -> impl Iterator<Item = &Posted> {
        let range =
            (to, context, ProcessId(0), Tag::MIN)..=(to, context, ProcessId(u32::MAX), Tag::MAX);
        let queues = self.0.range(range).take(MOST_SEARCHED);
        let accepted = queues.filter(move |((.., own), _)| tag.is_none_or(|tag| tag == *own));
        accepted.filter_map(|(_, queue)| Some(&queue.front()?.posted))
    }

    /// Once the job has ended well. `is_awaited` says if a receive that the program has freed will take it.
    pub fn report_lost(
        &self,
        findings: &mut Findings,
        is_awaited: impl Fn(ProcessId, Envelope) -> bool,
    ) {
        for (&(to, context, source, tag), queue) in &self.0 {
            for Sent { posted, .. } in queue.iter().filter(|_| {
                !is_awaited(
                    to,
                    Envelope {
                        context,
                        source,
                        tag,
                    },
                )
            }) {
                if let Some(types) = &posted.types {
                    let side = posted
                        .caller
                        .side(format!("sends {types} to rank {to} with tag {tag}"));
                    findings.add(Finding::new(
                        Class::LostMessage,
                        "a message is never received",
                        vec![side],
                    ));
                }
            }
        }
    }
}

pub(super) fn compare(send: &Posted, receive: &Posted, findings: &mut Findings) {
    let Some((sent, expected)) = send.types.as_ref().zip(receive.types.as_ref()) else {
        return;
    };
    if !sent.fits(expected) {
        let message = match sent.bytes > expected.bytes {
            true => "a message is longer than its receive",
            false => "a message's types differ from those of its receive",
        };
        let sides = vec![
            send.caller.side(format!("sends {sent}")),
            receive.caller.side(format!("expects {expected}")),
        ];
        findings.add(Finding::new(Class::TypeMismatch, message, sides));
    }
    let is_ready = ["MPI_Rsend", "MPI_Irsend"]
        .iter()
        .any(|name| send.caller.site.function.starts_with(name));
    if is_ready && send.knowledge.step_of(receive.caller.process) < receive.knowledge.own {
        let sides = vec![
            send.caller.side("sends"),
            receive.caller.side("may be posted later"),
        ];
        findings.add(Finding::new(
            Class::ReadySend,
            "nothing makes sure that a ready send's receive is posted first",
            sides,
        ));
    }
}
