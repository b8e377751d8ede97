//! Moves the data of running collectives.

use std::collections::VecDeque;
use std::collections::hash_map::Entry as MapEntry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::back_pressure::{Held, Inflow, Outflow};
use super::{Completion, Engine, Outgoing, Payload, PeerMessage, State};
use crate::collective::{self, Collective, Exchange, Execution, Hierarchy, Place, Plane, Progress};
use crate::contents::{Contents, Folded};
use crate::journal::{Entry, Lane, RequestId, TeamId};
use crate::message::ContextId;
use crate::reducer::Reducer;
use crate::{Group, ProcessId, Result};

/// The processes that run collectives together, as one of them sees it.
#[derive(Clone, Debug)]
pub struct Roster {
    pub id: TeamId,
    pub context: ContextId,
    pub members: Group,
    pub rank: usize,
    pub split: Option<usize>,
}

type Channel = (ContextId, Lane);
type Arrivals = FxHashMap<(Channel, ProcessId), VecDeque<Held>>;

struct Run {
    request: RequestId,
    channel: Channel,
    members: Group,
    execution: Execution,
}

/// A collective that cannot go on until the user's operator has run.
pub struct UserReduction(Run);

impl UserReduction {
    pub fn run(&mut self) {
        self.0.execution.run_user_operator();
    }
}

#[derive(Default)]
pub(super) struct Collectives {
    waiting: FxHashMap<Channel, Run>,
    needing_user: VecDeque<Run>,
    arrivals: Arrivals,
}

/// What one running collective sends and receives through.
struct RunExchange<'a> {
    process: ProcessId,
    channel: Channel,
    members: &'a Group,
    arrivals: &'a mut Arrivals,
    outbox: &'a mut VecDeque<Outgoing>,
    outflow: &'a mut Outflow,
    inflow: &'a mut Inflow,
}

impl Exchange for RunExchange<'_> {
    fn send(&mut self, peer: usize, payload: Contents) {
        let (to, (context, lane)) = (self.members.process(peer), self.channel);
        if to == self.process {
            self.arrivals
                .entry((self.channel, to))
                .or_default()
                .push_back(self.inflow.hold(to, payload.into(), self.outbox));
        } else {
            self.outflow.note_sent(to, payload.bytes());
            let (message, payload) = match payload {
                Contents::Whole(data) => (PeerMessage::Collective { context, lane }, data),
                Contents::Folded(Folded { bytes, kept }) => (
                    PeerMessage::FoldedCollective {
                        context,
                        lane,
                        bytes,
                    },
                    kept,
                ),
            };
            self.outbox.push_back(Outgoing {
                to,
                message,
                payload,
            });
        }
    }

    fn receive(&mut self, peer: usize) -> Option<Contents> {
        let from = self.members.process(peer);
        let MapEntry::Occupied(mut queue) = self.arrivals.entry((self.channel, from)) else {
            return None;
        };
        let held = match queue.get().len() {
            1 => queue.remove().pop_front(),
            _ => queue.get_mut().pop_front(),
        };
        match self.inflow.release(from, held?, self.outbox) {
            Payload::Here(payload) => Some(payload.into()),
            Payload::Folded(folded) => Some(Contents::Folded(folded)),
            Payload::Lent(_) => unreachable!("a collective lends nothing"),
        }
    }
}

impl Engine {
    pub fn collective(
        &mut self,
        (roster, hierarchy): (&Roster, &dyn Fn() -> Arc<Hierarchy>),
        lane: Lane,
        call: Collective,
        blocking: bool,
        input: impl Into<Option<Vec<u8>>>,
        reducer: Option<Reducer>,
    ) -> Result<RequestId> {
        let input = input.into();
        let place = Place {
            rank: roster.rank,
            size: roster.members.size(),
            split: roster.split,
            hierarchy,
        };
        let schedule = collective::schedule(
            &call,
            blocking,
            &place,
            &self.journal.settings().algorithms,
            Plane::Data,
        )?;
        let request = self.add_request(roster.context, State::Running);
        let entry = Entry::Collective {
            request,
            team: roster.id,
            lane,
            blocking,
            call: Box::new(call),
        };
        self.journal
            .post(entry, input.as_ref().map_or(0, Vec::len) as u64);
        let execution = Execution::new(schedule, input, reducer);
        self.advance(Run {
            request,
            channel: (roster.context, lane),
            members: roster.members.clone(),
            execution,
        });
        Ok(request)
    }

    /// The caller runs it outside its locks, and hands it to [`Self::resume_reduction`].
    pub fn poll_user_reduction(&mut self) -> Option<UserReduction> {
        self.collectives.needing_user.pop_front().map(UserReduction)
    }

    pub fn resume_reduction(&mut self, reduction: UserReduction) {
        self.advance(reduction.0);
    }

    pub(super) fn handle_collective(
        &mut self,
        from: ProcessId,
        context: ContextId,
        lane: Lane,
        payload: Payload,
    ) {
        self.collectives
            .arrivals
            .entry(((context, lane), from))
            .or_default()
            .push_back(self.inflow.hold(from, payload, &mut self.outbox));
        if let Some(run) = self.collectives.waiting.remove(&(context, lane)) {
            self.advance(run);
        }
    }

    fn advance(&mut self, mut run: Run) {
        let mut exchange = RunExchange {
            process: self.process,
            channel: run.channel,
            members: &run.members,
            arrivals: &mut self.collectives.arrivals,
            outbox: &mut self.outbox,
            outflow: &mut self.outflow,
            inflow: &mut self.inflow,
        };
        match run.execution.advance(&mut exchange) {
            Progress::Waiting => drop(self.collectives.waiting.insert(run.channel, run)),
            Progress::NeedsUserOperator => self.collectives.needing_user.push_back(run),
            Progress::Done => self.set_state(
                run.request,
                State::Done(Completion::Collective(run.execution.finish())),
            ),
        }
    }
}
