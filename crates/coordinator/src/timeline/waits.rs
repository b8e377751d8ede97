//! Waits, polls and questions, and the answers that end them.

use smallvec::SmallVec;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{
    Answer, Found, Goal, Lookahead, Notice, Outcome, Query, QuestionId, RequestId, Requests,
    SiteId, SkipEnd,
};
use smpi_mpi_core::registry::{RegistryReply, RegistryRequest, Requester};
use smpi_mpi_core::time::{Moment, Span};
use smpi_mpi_core::wait_any::FailedChecks;

use super::event_queue::Event;
use super::rank::{Activity, Pending};
use super::{Timeline, TraceEvent};

/// How many waiting messages an answer lists.
const BACKLOG: usize = 64;

pub(super) struct Wait {
    pub awaited: Awaited,
    pub site: SiteId,
    since: Moment,
    pub deadline: Option<Deadline>,
    pub question: Option<QuestionId>,
}

/// When a wait gives up.
#[derive(Clone, Copy)]
pub(super) enum Deadline {
    Poll(Moment),
    /// The goal is checked as in a blocking wait.
    Timeout(Moment),
    /// With an `end`, it gives up before the limit.
    Skip {
        limit: Moment,
        has_timeout: bool,
        end: Option<SkipEnd>,
    },
}

/// What earlier checks of a goal have shown, so that the next one need not start over.
#[derive(Default)]
pub(super) struct Checked {
    /// For [`Goal::All`]: the first so many requests are complete.
    complete: usize,
    /// For [`Goal::Any`].
    failures: FailedChecks,
}

pub(super) enum Awaited {
    Goal {
        goal: Goal,
        checked: Checked,
    },
    RegistryReply {
        request: Box<RegistryRequest>,
        reply: Option<RegistryReply>,
    },
}

impl Timeline {
    pub(super) fn wait(
        &mut self,
        process: ProcessId,
        goal: Goal,
        deadline: Option<Deadline>,
        question: Option<QuestionId>,
    ) {
        if self.begin_wait(
            process,
            Awaited::Goal {
                goal,
                checked: Checked::default(),
            },
            deadline,
            question,
        ) && let Some(Deadline::Poll(deadline) | Deadline::Timeout(deadline)) = deadline
        {
            self.event_queue.add(deadline, Event::Review(process));
            self.ranks[process.index()].resumes_at = Some(deadline);
        }
    }

    pub(super) fn ask(&mut self, process: ProcessId, query: Query, question: QuestionId) {
        match query {
            Query::Clock if self.is_alone() => {
                self.answer(process, question, Outcome::Alone, Span::ZERO)
            }
            Query::Clock => self.answer(process, question, Outcome::Done, Span::ZERO),
            Query::Cancel(request) => {
                let outcome = self.cancel(process, request);
                self.answer(process, question, outcome, Span::ZERO);
            }
            Query::Registry(request) => self.ask_registry(Requester { process, question }, request),
            Query::Freed(requests) => {
                let rank = &mut self.ranks[process.index()];
                for request in requests {
                    rank.freed.add(request, rank.pending.contains_key(&request));
                }
                let complete = rank.freed.take_complete();
                self.answer(process, question, Outcome::Complete(complete), Span::ZERO);
            }
        }
    }

    /// A transfer that this request waited for has ended.
    pub(super) fn complete(&mut self, process: ProcessId, request: RequestId, overhead: Span) {
        if !self.count_in_round(process, request, overhead) {
            if overhead > Span::ZERO {
                self.ranks[process.index()]
                    .receive_overheads
                    .insert(request, (self.now, overhead));
            }
            self.retire_request(process, request);
        }
    }

    pub(super) fn retire_request(&mut self, process: ProcessId, request: RequestId) {
        let rank = &mut self.ranks[process.index()];
        // A loop that polls a remote flag waits for each reply, which is therefore no news to it.
        let is_awaited_reply = matches!(rank.pending.remove(&request), Some(Pending::Accessing(_)))
            && matches!(rank.waits[..], [Wait { deadline: None, .. }]);
        rank.watched.note_complete(request);
        rank.freed.note_complete(request);
        self.notify(TraceEvent::Completed(process, request));
        self.note_change(process, !is_awaited_reply);
    }

    /// Something has arrived or completed at the rank, which may end its waits.
    pub(super) fn note_change(&mut self, process: ProcessId, is_news: bool) {
        let rank = &mut self.ranks[process.index()];
        rank.changes += 1;
        if is_news {
            rank.skipper.last_news = self.now;
        }
        let mut may_end = false;
        for wait in &mut rank.waits {
            if let (true, Some(Deadline::Skip { end, .. })) = (is_news, &mut wait.deadline) {
                end.get_or_insert(SkipEnd::News);
            }
            may_end |= match &wait.awaited {
                _ if wait.deadline.is_some() => true,
                Awaited::Goal {
                    goal: Goal::All(requests),
                    checked,
                } => requests
                    .get(checked.complete)
                    .is_none_or(|next| !rank.pending.contains_key(next)),
                Awaited::Goal { .. } => true,
                Awaited::RegistryReply { reply, .. } => reply.is_some(),
            };
        }
        if may_end {
            self.review_now(process);
        }
    }

    pub(super) fn review_now(&mut self, process: ProcessId) {
        if !std::mem::replace(&mut self.ranks[process.index()].review_due, true) {
            self.event_queue.add(self.now, Event::Review(process));
        }
    }

    pub(super) fn review(&mut self, process: ProcessId) {
        self.ranks[process.index()].review_due = false;
        let mut waits = std::mem::take(&mut self.ranks[process.index()].waits);
        waits.retain_mut(|wait| !self.try_to_end(process, wait));
        let rank = &mut self.ranks[process.index()];
        rank.waits = waits;
        if rank.overlap.is_some_and(|overlap| overlap.end <= self.now) {
            self.end_overlap(process);
        }
    }

    /// Starts a wait. False if it ends at once.
    pub(super) fn begin_wait(
        &mut self,
        process: ProcessId,
        awaited: Awaited,
        deadline: Option<Deadline>,
        question: Option<QuestionId>,
    ) -> bool {
        if matches!(awaited, Awaited::Goal { .. }) {
            self.make_progress(process);
        }
        let rank = &self.ranks[process.index()];
        let mut wait = Wait {
            awaited,
            site: rank.site,
            since: self.now,
            deadline,
            question,
        };
        if rank.threading.has_one_call_order() || wait.is_finalize() {
            self.stop(process, Activity::Blocked);
        }
        let lasts = !self.try_to_end(process, &mut wait);
        if lasts {
            self.ranks[process.index()].waits.push(wait);
            self.make_progress(process);
            self.wake(process);
        }
        lasts
    }

    fn try_to_end(&mut self, process: ProcessId, wait: &mut Wait) -> bool {
        let met = match &mut wait.awaited {
            Awaited::Goal { goal, .. } if self.is_unseen(process, goal, wait.deadline) => None,
            Awaited::Goal { goal, checked } => self.check(process, goal, checked, wait.since),
            Awaited::RegistryReply { reply, .. } => reply
                .take()
                .map(|reply| (Outcome::RegistryReply(reply), Span::ZERO)),
        };
        if met.is_some() && wait.since < self.now {
            self.note_activity(process);
        }
        let given_up = || Some((self.give_up(process, wait)?, Span::ZERO));
        let Some((outcome, overhead)) = met.or_else(given_up) else {
            return false;
        };
        self.end_overlap(process);
        self.notify(wait.ending(process, Some(&outcome)));
        // `submit` did not count this question, because a rank that waits in `MPI_Finalize` is no
        // reason to prompt the others.
        self.held_up += usize::from(wait.is_finalize());
        if let Some(question) = wait.question {
            self.answer(process, question, outcome, overhead);
        }
        let rank = &mut self.ranks[process.index()];
        if wait.is_finalize() {
            rank.activity = Activity::Finished;
            self.finished_ranks += 1;
        } else if !rank.threading.has_one_call_order() {
            self.wake(process);
        } else if overhead > Span::ZERO {
            self.pause(process, overhead);
        } else {
            self.resume(process);
        }
        true
    }

    /// Whether a polling probe would find a message that it cannot see yet.
    fn is_unseen(&mut self, process: ProcessId, goal: &Goal, deadline: Option<Deadline>) -> bool {
        let Some(Deadline::Poll(deadline)) = deadline else {
            return false;
        };
        let sighting = (self.first_sighting(process, goal)).filter(|sighting| self.now < *sighting);
        if let Some(sighting) = sighting.filter(|sighting| *sighting < deadline) {
            self.event_queue.add(sighting, Event::Review(process));
        }
        sighting.is_some()
    }

    /// The outcome of a wait whose goal is not met, if its deadline has come.
    fn give_up(&mut self, process: ProcessId, wait: &Wait) -> Option<Outcome> {
        let Awaited::Goal { goal, .. } = &wait.awaited else {
            return None;
        };
        match wait.deadline? {
            Deadline::Poll(deadline) | Deadline::Timeout(deadline) => (deadline <= self.now)
                .then(|| Outcome::Failed(self.look_ahead(process, goal, wait.question))),
            Deadline::Skip {
                limit,
                has_timeout,
                end,
            } => {
                let end = end.or((limit <= self.now).then_some(SkipEnd::Limit))?;
                self.forget_skip((limit, process, wait.question?), has_timeout, wait.since);
                let lookahead = self.look_ahead(process, goal, wait.question);
                Some(Outcome::Skipped(end, lookahead))
            }
        }
    }

    /// The outcome if the goal is met, with the CPU time that taking the messages costs.
    fn check(
        &mut self,
        process: ProcessId,
        goal: &Goal,
        checked: &mut Checked,
        since: Moment,
    ) -> Option<(Outcome, Span)> {
        let rank = &mut self.ranks[process.index()];
        let is_complete = |request: &&RequestId| !rank.pending.contains_key(*request);
        // A real library takes each message as it comes. SimGrid charges them all when the wait ends.
        let start = if self.network.model().cluster.is_some() {
            since
        } else {
            self.now
        };
        let mut overhead_of = |requests: &[RequestId]| match rank.receive_overheads.is_empty() {
            true => Span::ZERO,
            false => {
                let due =
                    (requests.iter()).filter_map(|request| rank.receive_overheads.remove(request));
                end_of_receiving(start, due.collect()).max(self.now) - self.now
            }
        };
        match goal {
            Goal::All(requests) => {
                let complete = &mut checked.complete;
                *complete += requests[*complete..].iter().take_while(is_complete).count();
                (*complete == requests.len()).then(|| (Outcome::Done, overhead_of(requests)))
            }
            Goal::Any(_) if checked.failures.would_repeat(&rank.watched) => None,
            Goal::Any(requests) => {
                let complete: Requests = requests.iter().filter(is_complete).copied().collect();
                if complete.is_empty() {
                    checked.failures.add(requests, &mut rank.watched);
                    return None;
                }
                let overhead = overhead_of(&complete);
                Some((Outcome::Complete(complete), overhead))
            }
            Goal::Probe(probe) => {
                let key = *rank.matcher.peek(&probe.pattern)?;
                if let Some(request) = probe.claim {
                    rank.matcher.take(&probe.pattern);
                    self.claim(key, request);
                }
                self.notify(TraceEvent::Found(key));
                let message = &mut self.messages[key];
                // Polls may see it sooner now.
                let rank = &mut self.ranks[process.index()];
                rank.changes += u64::from(!std::mem::replace(&mut message.was_found, true));
                Some((
                    Outcome::Found(Found {
                        envelope: message.envelope,
                        bytes: message.bytes,
                    }),
                    Span::ZERO,
                ))
            }
        }
    }

    fn cancel(&mut self, process: ProcessId, request: RequestId) -> Outcome {
        let rank = &mut self.ranks[process.index()];
        match rank.pending.get(&request) {
            Some(&Pending::Receiving {
                pattern, posting, ..
            }) if rank.matcher.cancel(pattern, posting) => {
                self.notify(TraceEvent::Cancelled(process, request));
                self.retire_request(process, request);
                Outcome::Done
            }
            _ => Outcome::Failed(Lookahead::default()),
        }
    }

    fn ask_registry(&mut self, requester: Requester, request: Box<RegistryRequest>) {
        let mut own = None;
        for (to, reply) in self.registry.apply(requester, &request) {
            if to == requester {
                own = Some(reply);
                continue;
            }
            self.hand_reply(to.process, Some(to.question), reply, requester.process);
        }
        self.admit_spawned(requester.process);
        if matches!(
            *request,
            RegistryRequest::Publish { .. } | RegistryRequest::OpenPort { .. }
        ) {
            self.end_all_skips(SkipEnd::News);
        }
        self.begin_wait(
            requester.process,
            Awaited::RegistryReply {
                request,
                reply: own,
            },
            None,
            Some(requester.question),
        );
    }

    pub(super) fn hand_reply(
        &mut self,
        process: ProcessId,
        question: Option<QuestionId>,
        reply: RegistryReply,
        by: ProcessId,
    ) {
        let mut waits = self.ranks[process.index()].waits.iter_mut();
        if let Some(Wait {
            awaited: Awaited::RegistryReply { reply: slot, .. },
            ..
        }) = waits.find(|wait| wait.question == question)
        {
            *slot = Some(reply);
        }
        self.notify(TraceEvent::Released { process, by });
        self.note_change(process, true);
    }

    /// The rank goes on after `overhead`.
    pub(super) fn answer(
        &mut self,
        process: ProcessId,
        question: QuestionId,
        outcome: Outcome,
        overhead: Span,
    ) {
        let rank = &mut self.ranks[process.index()];
        rank.answers += 1;
        self.held_up -= 1;
        let listing = |key: &usize| (self.messages[*key].envelope, self.messages[*key].sequence);
        let backlog = rank
            .wildcard_context
            .take()
            .map_or_else(Vec::new, |context| {
                let waiting = rank.matcher.unexpected_in(context);
                waiting.take(BACKLOG).map(listing).collect()
            });
        let answer = Answer {
            backlog,
            question,
            now: self.now + overhead,
            matches: std::mem::take(&mut rank.unreported_matches),
            outcome,
        };
        self.notices.push_back((process, Notice::Answer(answer)));
    }
}

/// When a CPU that is free from `start` has paid each overhead, none before its message has come.
fn end_of_receiving(start: Moment, mut overheads: SmallVec<[(Moment, Span); 4]>) -> Moment {
    overheads.sort_unstable();
    (overheads.into_iter()).fold(start, |free, (arrival, overhead)| {
        free.max(arrival) + overhead
    })
}

impl Wait {
    pub fn is_finalize(&self) -> bool {
        matches!(&self.awaited, Awaited::RegistryReply { request, .. } if **request == RegistryRequest::Finalize)
    }
}
