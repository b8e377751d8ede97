//! Expands a collective into its messages, round by round.

use std::sync::Arc;

use smpi_mpi_core::collective::{self, Collective, Hierarchy, Place, Plane, Schedule};
use smpi_mpi_core::journal::{Lane, RequestId, TeamId};
use smpi_mpi_core::message::{ContextId, Envelope, SendMode};
use smpi_mpi_core::time::{Moment, Span};
use smpi_mpi_core::{Group, ProcessId};

use super::event_queue::Event;
use super::progress::Step;
use super::rank::Pending;
use super::{EntryError, Origin, Timeline};

/// Where a schedule's mark goes in a message's tag: above the bits that tell lanes apart.
const MARK_SHIFT: u32 = 44;

pub(super) struct Run {
    pub name: &'static str,
    pub context: ContextId,
    pub members: Group,
    pub schedule: Arc<Schedule>,
    pub next_round: usize,
    lane: Lane,
    /// Whether the copying and reducing that precede the next round have been charged.
    has_worked: bool,
    /// The round's messages that have not completed, and one more while it is being posted.
    outstanding: usize,
    /// When the CPU has paid the overheads of the round's messages so far.
    free_at: Moment,
}

impl Timeline {
    pub(super) fn start_collective(
        &mut self,
        process: ProcessId,
        request: RequestId,
        team: TeamId,
        lane: Lane,
        blocking: bool,
        call: &Collective,
    ) {
        let team = self.ranks[process.index()].teams.get(&team);
        let Some((team, rank)) = team.and_then(|team| Some((team, team.members.rank_of(process)?)))
        else {
            return self.fail(process, EntryError::UnknownCommunicator);
        };
        let hosts = || {
            Arc::new(Hierarchy::new(
                team.members
                    .iter()
                    .map(|member| self.network.host_of(member)),
            ))
        };
        let hierarchy = || team.hierarchy.get_or_init(hosts).clone();
        let place = Place {
            rank,
            size: team.members.size(),
            split: team.split,
            hierarchy: &hierarchy,
        };
        let schedule =
            match collective::schedule(call, blocking, &place, &self.algorithms, Plane::Time) {
                Ok(schedule) => Arc::new(schedule),
                Err(error) => return self.fail(process, EntryError::Collective(error)),
            };
        let run = Run {
            name: call.name(),
            context: team.context,
            members: team.members.clone(),
            schedule,
            next_round: 0,
            lane,
            has_worked: false,
            outstanding: 0,
            free_at: self.now,
        };
        let (channel, members) = (
            (team.context, lane),
            (team.members.size(), team.split.is_some()),
        );
        self.ranks[process.index()]
            .pending
            .insert(request, Pending::Collective(Box::new(run)));
        self.join_collective((process, request), channel, members, call);
    }

    /// Starts rounds until one has to wait, or the collective is over.
    pub(super) fn start_rounds(&mut self, process: ProcessId, request: RequestId) {
        let now = self.now;
        while let Some(run) = self
            .run_of(process, request)
            .filter(|run| run.outstanding == 0)
        {
            let free_at = run.free_at;
            if free_at > now {
                return self
                    .event_queue
                    .add(free_at, Event::Round(process, request));
            }
            let (round, has_worked) = (run.next_round, run.has_worked);
            let (is_over, work) = (round == run.schedule.rounds(), run.schedule.work(round));
            let work = match has_worked {
                true => Span::ZERO,
                false => self.network.local_work(work),
            };
            if is_over && work == Span::ZERO {
                return self.retire_request(process, request);
            }
            if round > 0 && !has_worked && !self.is_in_mpi(process) {
                return self.when_in_mpi(process, Step::NextRound(request));
            }
            if work == Span::ZERO {
                self.post_round(process, request);
            } else if let Some(run) = self.run_of(process, request) {
                (run.has_worked, run.free_at) = (true, now + work);
            }
        }
    }

    /// One of the round's messages has completed. False if the request is no collective.
    pub(super) fn count_in_round(
        &mut self,
        process: ProcessId,
        request: RequestId,
        overhead: Span,
    ) -> bool {
        let now = self.now;
        let Some(run) = self.run_of(process, request) else {
            return false;
        };
        run.outstanding -= 1;
        run.free_at = run.free_at.max(now) + overhead;
        self.start_rounds(process, request);
        true
    }

    fn post_round(&mut self, process: ProcessId, request: RequestId) {
        let now = self.now;
        let Some(run) = self.run_of(process, request) else {
            return;
        };
        let (schedule, members, round) =
            (run.schedule.clone(), run.members.clone(), run.next_round);
        let (context, lane) = (run.context, run.lane.0);
        let tag = |bytes| lane ^ i64::from(schedule.mark(bytes)) << MARK_SHIFT;
        run.next_round += 1;
        run.has_worked = false;
        run.outstanding = 1 + schedule.receives(round).count();
        for (peer, bytes) in schedule.receives(round) {
            let pattern = Envelope {
                context,
                source: members.process(peer),
                tag: tag(bytes),
            }
            .into();
            if let Some(key) = self.ranks[process.index()]
                .collective_matcher
                .post(pattern, request)
            {
                self.attach_receiver(key, request, now);
            }
        }
        let (mut posted, mut unfinished_sends) = (now, 0);
        for ((peer, bytes), is_flag) in schedule.sends(round).zip(schedule.flags(round)) {
            let (envelope, to, mode) = (
                Envelope {
                    context,
                    source: process,
                    tag: tag(bytes),
                },
                members.process(peer),
                SendMode::Standard,
            );
            posted += match is_flag {
                true => self.network.flag_overhead(),
                false => self.network.send_overhead(process, to, bytes, mode, false),
            };
            let origin = Origin::Collective(request);
            let Some(key) = self.create(envelope, to, bytes, mode, posted, origin) else {
                return;
            };
            (self.network).plan_in_collective(&mut self.messages[key].transfer, is_flag);
            if !self.messages[key].transfer.completes_at_once {
                self.messages[key].sender = Some(request);
                unfinished_sends += 1;
            }
            let has_protocol = self.messages[key].transfer.protocol.is_some();
            if has_protocol {
                self.event_queue.add(posted, Event::HandOver(key));
            }
            // Nothing can probe for these or take them by wildcard, so their envelopes need no event.
            match self.ranks[to.index()]
                .collective_matcher
                .arrive(envelope, key)
            {
                Some((receiver, _)) => self.attach_receiver(key, receiver, now),
                None if has_protocol => {}
                None => self.depart_if_eager(key),
            }
        }
        if let Some(run) = self.run_of(process, request) {
            run.outstanding = run.outstanding + unfinished_sends - 1;
            run.free_at += posted - now;
        }
    }

    fn run_of(&mut self, process: ProcessId, request: RequestId) -> Option<&mut Run> {
        match self.ranks[process.index()].pending.get_mut(&request) {
            Some(Pending::Collective(run)) => Some(run),
            _ => None,
        }
    }
}
