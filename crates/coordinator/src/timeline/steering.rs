//! Direct control of the simulation and its ranks, mostly for replays, which have no program that
//! could ask questions.

use smpi_mpi_core::journal::{Entry, Goal, Query, QuestionId, RequestId};
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::registry::{Party, Petition, Petitioner, Program, Ruling, Spawn};
use smpi_mpi_core::time::Span;
use smpi_mpi_core::{Group, ProcessId};

use super::rank::Activity;
use super::waits::{Awaited, Deadline};
use super::{Happening, Timeline};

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
        self.tell(Happening::Absent(process, super::Absence::Elsewhere));
        self.finished_ranks += 1;
        self.stop(process, Activity::Finished);
    }

    /// Waits until the goal is met, but no longer than `span`.
    pub fn linger(&mut self, process: ProcessId, goal: Goal, span: Span) {
        self.tell(Happening::Entry(process, &Entry::Delay(span)));
        self.wait(process, goal, Some(Deadline::Firm(self.now + span)), None);
    }

    /// Makes the rank wait, as if for this petition, until it is released.
    pub fn hold(&mut self, process: ProcessId, petition: Petition) {
        let petition = Box::new(petition);
        let (query, question) = (Query::Registry(petition.clone()), QuestionId::default());
        self.tell(Happening::Entry(process, &Entry::Ask { query, question }));
        let ruling = None;
        self.begin_wait(process, Awaited::Ruling { petition, ruling }, None, None);
    }

    pub fn release(&mut self, process: ProcessId, by: ProcessId) {
        self.hand_ruling(process, None, Ruling::Granted, by);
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
        let petitioner = Petitioner {
            process: parent,
            question: QuestionId::default(),
        };
        self.registry.apply(petitioner, &Petition::Spawn(spawn));
        self.registry.poll_brood();
        self.admit_spawned(parent);
    }
}
