//! Direct control of the simulation and its ranks, mostly for replays, which have no program that
//! could ask questions.

use smpi_mpi_core::check::Schedule;
use smpi_mpi_core::journal::{Entry, Goal, Query, QuestionId, RequestId};
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::registry::{Party, Program, RegistryReply, RegistryRequest, Requester, Spawn};
use smpi_mpi_core::time::Span;
use smpi_mpi_core::{Group, ProcessId};

use super::rank::Activity;
use super::waits::{Awaited, Deadline};
use super::{Timeline, TraceEvent};

impl Timeline {
    pub fn processes(&self) -> usize {
        self.ranks.len()
    }

    pub fn measures_compute(&self) -> bool {
        self.settings.measure_compute
    }

    pub fn clock_tick(&self) -> Span {
        self.settings.clock_tick
    }

    /// Whether the rank has posted this request, and it is not complete.
    pub fn is_pending(&self, process: ProcessId, request: RequestId) -> bool {
        self.ranks[process.index()].pending.contains_key(&request)
    }

    /// The rank does nothing more, and the others go on as far as they can.
    pub fn halt(&mut self, process: ProcessId) {
        self.notify(TraceEvent::Absent(process, super::Absence::Elsewhere));
        self.finished_ranks += 1;
        self.stop(process, Activity::Finished);
    }

    /// Waits until the goal is met, but no longer than `span`. Unless it `lags`, a probe sees a
    /// message as soon as a blocking one would.
    pub fn poll_for(&mut self, process: ProcessId, goal: Goal, span: Span, lags: bool) {
        self.notify(TraceEvent::Entry(process, &Entry::Delay(span)));
        let deadline = match lags {
            true => Deadline::Poll(self.now + span),
            false => Deadline::Timeout(self.now + span),
        };
        self.wait(process, goal, Some(deadline), None);
    }

    /// Call it before the ranks get their settings.
    pub fn set_polls_before_skip(&mut self, polls: u64) {
        self.settings.polls_before_skip = polls;
    }

    /// Call it before the ranks get their settings.
    pub fn set_schedule(&mut self, schedule: Schedule) {
        self.settings.schedule = Some(schedule);
    }

    /// Makes the rank wait, as if for this request, until it is released.
    pub fn hold(&mut self, process: ProcessId, request: RegistryRequest) {
        let request = Box::new(request);
        let (query, question) = (Query::Registry(request.clone()), QuestionId::default());
        self.notify(TraceEvent::Entry(process, &Entry::Ask { query, question }));
        let reply = None;
        self.begin_wait(
            process,
            Awaited::RegistryReply { request, reply },
            None,
            None,
        );
    }

    pub fn release(&mut self, process: ProcessId, by: ProcessId) {
        self.hand_reply(process, None, RegistryReply::Granted, by);
    }

    pub fn spawn(&mut self, parent: ProcessId, count: usize) {
        let spawn = Spawn {
            parents: Party {
                group: Group::EMPTY,
                context: ContextId::default(),
            },
            programs: vec![Program {
                count: count as u32,
                ..Program::default()
            }],
        };
        let requester = Requester {
            process: parent,
            question: QuestionId::default(),
        };
        self.registry
            .apply(requester, &RegistryRequest::Spawn(spawn));
        self.registry.poll_spawned_world();
        self.admit_spawned(parent);
    }
}
