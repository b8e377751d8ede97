//! The operations that may block. Each has a `begin_*`, and a `poll_*` to retry after every input.

use super::{ClockReading, Completion, Engine, State};
use crate::journal::{Answer, Found, Goal, Outcome, Probe, Query, QuestionId, RequestId, Requests};
use crate::message::Pattern;
use crate::registry::{RegistryReply, RegistryRequest};
use crate::time::Moment;
use crate::wait_any::FailedChecks;

/// Bounds the work of each retry of a long wait.
const MOST_SEARCHED_RECEIVES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quorum {
    All,
    /// At least one, and there is no need to find more.
    One,
    /// At least one, and all others that are complete by then.
    Some,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    Block,
    /// The program polls, which costs time when it fails.
    Poll,
    /// The library polls for its own purposes, which costs no time.
    Glance,
}

pub struct Waiting(Stage);

impl Waiting {
    /// Waits only for the real data of requests, in no simulated time.
    pub(super) fn for_data(requests: Requests) -> Self {
        Self(Stage::Collecting { requests, done: 0 })
    }
}

enum Stage {
    /// The coordinator decides which requests are complete.
    Asked {
        question: QuestionId,
        goal: Goal,
        patience: Patience,
    },
    /// The wait ends the same way on any network, so the rank needs only the data. A send also
    /// needs its receipt or the answer to `question`, whichever comes first.
    Ahead {
        requests: Requests,
        done: usize,
        question: Option<QuestionId>,
    },
    /// These have completed, but their data may still be coming.
    Collecting {
        requests: Requests,
        done: usize,
    },
    /// There is no coordinator to ask.
    Looking {
        requests: Requests,
        quorum: Quorum,
        patience: Patience,
        checks: FailedChecks,
    },
    Failed,
}

pub struct Probing {
    probe: Probe,
    patience: Patience,
    question: Option<QuestionId>,
}

pub struct Asking(QuestionId);

impl Engine {
    /// A poll for any of no requests fails, and costs what a poll costs.
    pub fn begin_wait(
        &mut self,
        requests: &[RequestId],
        quorum: Quorum,
        patience: Patience,
    ) -> Waiting {
        let unsettled = |id: &RequestId| {
            self.requests
                .get(id)
                .is_some_and(|request| !request.settled)
        };
        let pending: Requests = requests.iter().copied().filter(unsettled).collect();
        let some_settled = pending.len() < requests.len();
        let must_fail = requests.is_empty() && quorum != Quorum::All;
        if (pending.is_empty() && !must_fail) || (quorum == Quorum::One && some_settled) {
            if patience == Patience::Poll && !requests.is_empty() {
                self.journal.poll_succeeded();
            }
            let settled = requests.iter().copied().filter(|id| !unsettled(id));
            return Waiting::for_data(settled.collect());
        }
        if !self.journal.is_timed() {
            return Waiting(Stage::Looking {
                requests: requests.into(),
                quorum,
                patience,
                checks: FailedChecks::default(),
            });
        }
        let pending = if (quorum, patience) == (Quorum::All, Patience::Block) {
            self.unwritten_waits(requests)
        } else {
            pending
        };
        let any_is =
            |wanted: fn(&State) -> bool| pending.iter().any(|id| wanted(&self.requests[id].state));
        let is_access = |state: &State| {
            matches!(
                state,
                State::AwaitingReply { .. } | State::Done(Completion::Accessed(_))
            )
        };
        if patience == Patience::Block && !any_is(is_access) {
            self.journal.end_streak();
        }
        if (quorum, patience) == (Quorum::All, Patience::Block)
            && self.journal.runs_ahead()
            && !self.journal.shares_memory()
            && !any_is(|state| matches!(state, State::Open))
        {
            let asks = self.journal.wants_end_of_wait()
                || any_is(|state| matches!(state, State::AwaitingReceipt));
            let question = self.journal.wait(Goal::All(pending), asks);
            return Waiting(Stage::Ahead {
                requests: requests.into(),
                done: 0,
                question,
            });
        }
        let goal = if quorum == Quorum::All {
            Goal::All(pending)
        } else {
            Goal::Any(requests.into())
        };
        Waiting(match self.put_question(&goal, patience) {
            Some(question) => Stage::Asked {
                question,
                goal,
                patience,
            },
            None => Stage::Failed,
        })
    }

    /// `Some(false)`: the poll failed. After `Some(true)`, [`Self::is_complete`] tells the rest.
    pub fn poll_wait(&mut self, waiting: &mut Waiting) -> Option<bool> {
        let met = self.advance_wait(waiting)?;
        self.has_failed_poll |= !met;
        Some(met)
    }

    fn advance_wait(&mut self, waiting: &mut Waiting) -> Option<bool> {
        match &mut waiting.0 {
            Stage::Failed => Some(false),
            Stage::Asked {
                question,
                goal,
                patience,
            } => {
                let requests = match (self.take_outcome(*question, goal, *patience)?, goal) {
                    (Outcome::Complete(requests), _) => requests,
                    (Outcome::Done, Goal::All(requests)) => std::mem::take(requests),
                    _ => return Some(false),
                };
                self.settle(&requests);
                waiting.0 = Stage::Collecting { requests, done: 0 };
                self.advance_wait(waiting)
            }
            Stage::Ahead {
                requests,
                done,
                question,
            } => {
                // Another thread has started to call MPI, and the coordinator must know who waits.
                if question.is_none() && !self.journal.threading().has_one_call_order() {
                    *question = self.journal.wait(Goal::All(requests.clone()), true);
                }
                if question.is_some_and(|question| self.journal.take_answer(question).is_some()) {
                    self.settle(requests);
                    waiting.0 = Stage::Collecting {
                        requests: std::mem::take(requests),
                        done: *done,
                    };
                    return self.advance_wait(waiting);
                }
                self.journal.missed = None;
                self.collect(requests, done)?;
                self.journal.end_wait_early(*question);
                Some(true)
            }
            Stage::Collecting { requests, done } => self.collect(requests, done).map(|()| true),
            Stage::Looking {
                requests,
                quorum,
                patience,
                checks,
            } => {
                if checks.would_repeat(&self.watched) {
                    return None;
                }
                if *quorum == Quorum::All && *patience == Patience::Block {
                    waiting.0 = Stage::Collecting {
                        requests: std::mem::take(requests),
                        done: 0,
                    };
                    return self.advance_wait(waiting);
                }
                let done: Requests = requests
                    .iter()
                    .copied()
                    .filter(|id| self.is_done(*id))
                    .collect();
                self.settle(&done);
                let met = if *quorum == Quorum::All {
                    done.len() == requests.len()
                } else {
                    !done.is_empty()
                };
                if met || *patience != Patience::Block {
                    return Some(met);
                }
                checks.add(requests, &mut self.watched);
                None
            }
        }
    }

    pub fn begin_probe(&mut self, pattern: Pattern, claims: bool, patience: Patience) -> Probing {
        if claims {
            self.journal.forget_backlog();
        }
        let probe = Probe {
            pattern,
            claim: claims.then(|| self.add_open(pattern)),
        };
        let question = self
            .journal
            .is_timed()
            .then(|| self.put_question(&Goal::Probe(Box::new(probe)), patience));
        Probing {
            probe,
            patience,
            question: question.flatten(),
        }
    }

    /// With what was found comes the request that claimed it.
    pub fn poll_probe(&mut self, probing: &Probing) -> Option<Option<(Found, Option<RequestId>)>> {
        let found = match probing.question {
            Some(question) => match self.take_outcome(
                question,
                &Goal::Probe(Box::new(probing.probe)),
                probing.patience,
            )? {
                Outcome::Found(found) => Some(found),
                _ => None,
            },
            None if self.journal.is_timed() => None,
            None if probing.patience == Patience::Block => Some(self.probe_here(probing.probe)?),
            None => self.probe_here(probing.probe),
        };
        if let (None, Some(request)) = (found, probing.probe.claim) {
            self.withdraw(request);
            self.requests.remove(&request);
        }
        match (found, probing.probe.claim, probing.patience) {
            (Some(_), Some(_), _) => self.journal.forget_finds(),
            (Some(found), None, Patience::Poll) => {
                self.journal.remember_find(probing.probe.pattern, found)
            }
            _ => self.has_failed_poll |= found.is_none(),
        }
        Some(found.map(|found| (found, probing.probe.claim)))
    }

    /// `None` if there is nothing to wait for. Only a receive can be cancelled.
    pub fn begin_cancel(&mut self, id: RequestId) -> Option<Asking> {
        self.journal.begin_call();
        if !matches!(
            self.requests.get(&id)?.state,
            State::Posted(..) | State::Open
        ) {
            return None;
        }
        if self.journal.is_timed() {
            return Some(Asking(self.journal.ask(Query::Cancel(id))));
        }
        self.cancel(id);
        None
    }

    pub fn poll_cancel(&mut self, asking: &Asking, id: RequestId) -> Option<()> {
        if self.journal.take_answer(asking.0)?.outcome == Outcome::Done {
            self.cancel(id);
        }
        Some(())
    }

    pub fn begin_registry_request(&mut self, request: RegistryRequest) -> Asking {
        Asking(self.journal.ask(Query::Registry(Box::new(request))))
    }

    /// For a request that is always granted at once.
    pub fn announce(&mut self, request: RegistryRequest) {
        let Asking(question) = self.begin_registry_request(request);
        self.journal.drop_question(question);
    }

    /// Waits until the simulation has got to this rank. It then stays there until the rank goes on.
    /// `None` if it is there already, if no other rank can move, or if the rank has threads, whose
    /// order nothing can fix.
    pub fn begin_turn(&mut self) -> Option<Asking> {
        (self.journal.threading().has_one_call_order() && !self.journal.has_turn())
            .then(|| Asking(self.journal.ask(Query::Clock)))
    }

    pub fn poll_registry_reply(&mut self, asking: &Asking) -> Option<RegistryReply> {
        let outcome = self.journal.take_answer(asking.0)?.outcome;
        self.journal.gain_turn();
        Some(match outcome {
            Outcome::RegistryReply(reply) => reply,
            _ => RegistryReply::Granted,
        })
    }

    pub fn begin_reading(&mut self) -> ClockReading {
        self.journal.begin_reading()
    }

    pub fn poll_reading(&mut self, reading: &ClockReading) -> Option<Moment> {
        self.journal.poll_reading(reading)
    }

    fn put_question(&mut self, goal: &Goal, patience: Patience) -> Option<QuestionId> {
        if patience == Patience::Block {
            if matches!(goal, Goal::Probe(_)) {
                self.journal.end_streak();
            }
            return self.journal.wait(goal.clone(), true);
        }
        let question = self.journal.poll(goal, patience == Patience::Glance);
        if question.is_none() && patience == Patience::Poll {
            self.journal.poll_failed(goal, None);
        }
        question
    }

    fn take_outcome(
        &mut self,
        question: QuestionId,
        goal: &Goal,
        patience: Patience,
    ) -> Option<Outcome> {
        let Some(Answer { outcome, .. }) = self.journal.take_answer(question) else {
            self.awaited_senders = Some(Default::default());
            return None;
        };
        match outcome {
            Outcome::Failed(lookahead) if patience == Patience::Poll => {
                self.journal.poll_failed(goal, Some(lookahead))
            }
            Outcome::Failed(_) => {}
            _ if patience == Patience::Block => {}
            _ => self.journal.poll_succeeded(),
        }
        Some(outcome)
    }

    fn unwritten_waits(&mut self, requests: &[RequestId]) -> Requests {
        let wanted = |id: &RequestId| {
            self.requests.get_mut(id).is_some_and(|request| {
                std::mem::take(&mut request.wait_unwritten) || !request.settled
            })
        };
        requests.iter().copied().filter(wanted).collect()
    }

    fn collect(&mut self, requests: &[RequestId], done: &mut usize) -> Option<()> {
        *done += requests[*done..]
            .iter()
            .take_while(|id| self.is_done(**id))
            .count();
        if *done == requests.len() {
            self.settle(requests);
            return Some(());
        }
        let missing_sender = |id: &RequestId| {
            self.fetch(*id);
            match self.requests.get(id)?.state {
                State::Posted(pattern, _) => pattern.source,
                State::Promised(source) => Some(source),
                _ => None,
            }
        };
        let searched = requests[*done..].iter().take(MOST_SEARCHED_RECEIVES);
        let senders = searched.filter_map(missing_sender).collect();
        // A plain MPI matches wildcards by itself, and so needs to see every message.
        self.awaited_senders = self.journal.is_timed().then_some(senders);
        None
    }

    fn cancel(&mut self, id: RequestId) {
        self.withdraw(id);
        self.set_state(id, State::Done(Completion::Cancelled));
        self.settle(&[id]);
    }

    fn settle(&mut self, requests: &[RequestId]) {
        for id in requests {
            let Some(request) = self.requests.get_mut(id) else {
                continue;
            };
            request.settled = true;
            if matches!(request.state, State::AwaitingReceipt) {
                request.state = State::Done(Completion::Sent);
            }
        }
    }

    fn is_done(&mut self, id: RequestId) -> bool {
        self.fetch(id);
        self.requests
            .get(&id)
            .is_none_or(|request| matches!(request.state, State::Done(_)))
    }
}
