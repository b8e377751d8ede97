//! How long nothing can reach a rank, so that its polls and atomics until then need no question.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Entry, Goal, Lookahead, Outcome, QuestionId};
use smpi_mpi_core::time::{Moment, Span};

use super::Timeline;
use super::event_queue::Event;
use super::waits::Awaited;

/// With more events than this, the first is taken to concern every rank.
const MOST_SEARCHED: usize = 48;

/// A poll that the simulation has not finished yet.
struct PendingPoll<'a> {
    goal: &'a Goal,
    question: QuestionId,
    deadline: Moment,
}

impl Timeline {
    /// Whether every future event must be caused by the rank that is playing.
    pub(super) fn is_alone(&self) -> bool {
        self.event_queue.next_time().is_none()
            && !self.network.has_flows()
            && self.idle_ranks == 0
            && self.skips.next_limit().is_none()
    }

    /// For a poll that fails now. `None`: nobody asked, so the lookahead need not reach further.
    pub(super) fn look_ahead(
        &mut self,
        process: ProcessId,
        goal: &Goal,
        question: Option<QuestionId>,
    ) -> Lookahead {
        let quiet_until = question.map_or(self.now, |_| self.quiet_until(process));
        // No event marks the moment at which a probe starts to see a message.
        let sighting = self.first_sighting(process, goal);
        let changes = &mut self.ranks[process.index()].changes;
        *changes += 2 * u64::from(sighting.is_some());
        Lookahead {
            quiet_until: sighting.map_or(quiet_until, |sighting| sighting.min(quiet_until)),
            is_watched: self.skips.has_watchers(),
            changes: *changes - u64::from(sighting.is_some()),
        }
    }

    /// When a polling probe can see the message that a blocking one would find now.
    pub(super) fn first_sighting(&mut self, process: ProcessId, goal: &Goal) -> Option<Moment> {
        let Goal::Probe(probe) = goal else {
            return None;
        };
        let key = *self.ranks[process.index()].matcher.peek(&probe.pattern)?;
        let message = &self.messages[key];
        let (posted, is_known) = (
            message.posted,
            message.was_found || message.ends() == [process; 2],
        );
        Some(match is_known {
            true => posted,
            false => posted + self.probe_lag(process),
        })
    }

    /// In SimGrid's model an envelope arrives as it is sent. If a poll saw it then, no two ranks
    /// could ever poll in parallel.
    pub(super) fn probe_lag(&mut self, process: ProcessId) -> Span {
        match self.network.model().envelope_travels {
            true => Span::ZERO,
            false => self.distance_to_nearest(process),
        }
    }

    /// While one rank holds the simulation up, answers the polls that must fail whatever it does.
    /// They are still played in their turn, so this changes nothing but real time.
    pub(super) fn answer_polls_early(&mut self) {
        for _ in 0..self.pollers.len().min(MOST_SEARCHED) {
            let Some(process) = self.pollers.pop_front() else {
                return;
            };
            self.answer_poll_early(process);
            let rank = &mut self.ranks[process.index()];
            rank.is_listed_as_poller = rank.has_open_poll();
            if rank.is_listed_as_poller {
                self.pollers.push_back(process);
            }
        }
    }

    fn answer_poll_early(&mut self, process: ProcessId) -> Option<()> {
        // A poll that is further ahead would get little lookahead now, and more by waiting.
        let reach = self.now + Span(self.distance_to_others(process).0 / 2);
        let poll = (self.pending_poll(process)).filter(|poll| poll.deadline < reach)?;
        let PendingPoll {
            question, deadline, ..
        } = poll;
        let rank = &self.ranks[process.index()];
        let is_pending = |request| rank.pending.contains_key(request);
        let fails = match *poll.goal {
            Goal::All(ref requests) => requests.iter().any(is_pending),
            Goal::Any(ref requests) => requests.iter().all(is_pending),
            Goal::Probe(ref probe) => {
                let pattern = probe.pattern;
                self.ranks[process.index()].matcher.peek(&pattern).is_none()
            }
        };
        let rank = &self.ranks[process.index()];
        let changes = (fails && rank.delayed_steps.is_empty()).then_some(rank.changes)?;
        let quiet_until = Some(self.quiet_until(process)).filter(|until| deadline < *until)?;
        self.ranks[process.index()].forget_question(question);
        let lookahead = Lookahead {
            quiet_until,
            changes,
            is_watched: self.skips.has_watchers(),
        };
        self.answer(
            process,
            question,
            Outcome::Failed(lookahead),
            deadline - self.now,
        );
        Some(())
    }

    /// The rank's open poll, if nothing but known spans of time lie before it.
    fn pending_poll(&self, process: ProcessId) -> Option<PendingPoll<'_>> {
        let rank = &self.ranks[process.index()];
        let start = rank.resumes_at?;
        if let [wait] = &rank.waits[..]
            && let (Awaited::Goal { goal, .. }, Some(question)) = (&wait.awaited, wait.question)
        {
            let deadline = start;
            return Some(PendingPoll {
                goal,
                question,
                deadline,
            });
        }
        match self.after_idle_entries(process, start) {
            (
                start,
                Some(&Entry::Wait {
                    ref goal,
                    patience: Some(patience),
                    question: Some(question),
                }),
            ) => Some(PendingPoll {
                goal,
                question,
                deadline: start + patience,
            }),
            _ => None,
        }
    }

    /// When a rank that goes on at `start` gets past the entries in which only time passes, and
    /// the entry that it is at then.
    fn after_idle_entries(&self, process: ProcessId, start: Moment) -> (Moment, Option<&Entry>) {
        let mut moment = start;
        for entry in self.ranks[process.index()]
            .journal
            .iter()
            .take(MOST_SEARCHED)
        {
            let span = match *entry {
                Entry::Site(_) | Entry::Checkpoint => Some(Span::ZERO),
                Entry::Delay(span) | Entry::Reading(span) | Entry::Sleep(span) => Some(span),
                Entry::Compute(span) => self
                    .network
                    .steady_pace(process)
                    .map(|pace| span.scaled(pace)),
                // A poll without a question has been answered early.
                Entry::Wait {
                    patience,
                    question: None,
                    ..
                } => patience,
                _ => None,
            };
            match span {
                Some(span) => moment += span,
                None => return (moment, Some(entry)),
            }
        }
        (moment, None)
    }

    /// The earliest moment at which anything can reach the rank: its own next event, or one latency
    /// after anybody else's. An idle rank may act at any moment.
    fn quiet_until(&mut self, process: ProcessId) -> Moment {
        if self.idle_ranks > 0 {
            return self.now;
        }
        let distance = self.distance_to_others(process);
        let rank = &self.ranks[process.index()];
        // Where the links are not shared out yet, a flow may end at any moment.
        let flow = self.next_flow_event.unwrap_or(Some(self.now));
        let holder = self.playing.filter(|holder| *holder != process);
        let effect = |(time, event): (Moment, Event)| match self.concerns(event, process) {
            true => time,
            false => time + distance,
        };
        let of_network = match self.event_queue.network_events(MOST_SEARCHED) {
            Some(events) => events.map(effect).min(),
            None => self.event_queue.next_of_network(),
        };
        let action = |(time, event)| match event {
            Event::Resume(own) | Event::Review(own) if own == process => None,
            // Its stores are seen at once, and may lie between any two entries.
            _ if rank.has_windows => Some(time),
            Event::Resume(other) => Some(self.after_idle_entries(other, time).0),
            _ => Some(time),
        };
        let of_ranks = match self.event_queue.rank_events(MOST_SEARCHED) {
            Some(events) => events.filter_map(action).min(),
            None => self.event_queue.next_of_ranks(),
        };
        let elsewhere = [
            flow,
            holder.map(|_| self.now),
            of_ranks,
            self.skips.next_limit(),
        ];
        let from_others = elsewhere.into_iter().flatten().map(|time| time + distance);
        from_others.chain(of_network).min().unwrap_or(Moment::END)
    }

    fn concerns(&self, event: Event, process: ProcessId) -> bool {
        match event {
            Event::Envelope(key)
            | Event::Flow(key)
            | Event::HandOver(key)
            | Event::Packet(key, _) => {
                (self.messages.get(key)).is_none_or(|message| message.ends().contains(&process))
            }
            Event::Acknowledgement(rank, _)
            | Event::Round(rank, _)
            | Event::Review(rank)
            | Event::Resume(rank) => rank == process,
        }
    }

    /// How soon something that happens elsewhere can matter to the rank. That is at once if it has
    /// flows, whose rates may change. It is also at once if it has windows, which one-sided
    /// operations really change when they start, in a run that must repeat exactly.
    fn distance_to_others(&mut self, process: ProcessId) -> Span {
        let rank = &self.ranks[process.index()];
        match rank.flows > 0 || (rank.has_windows && !self.settings.measure_compute) {
            true => Span::ZERO,
            false => self.distance_to_nearest(process),
        }
    }

    fn distance_to_nearest(&mut self, process: ProcessId) -> Span {
        let processes = self.ranks.len();
        match &mut self.ranks[process.index()].nearest {
            Some((among, distance)) if *among == processes => *distance,
            nearest => {
                let distance = self.network.least_delay(process, processes);
                *nearest = Some((processes, distance));
                distance
            }
        }
    }
}
