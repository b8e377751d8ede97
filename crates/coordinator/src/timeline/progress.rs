//! Steps that a real MPI library takes only while its rank is in a call.
//!
//! A rank is in a call while it waits or polls. Its other calls take the steps that are due, too.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::RequestId;

use super::rank::Activity;
use super::{Delayed, Timeline, TraceEvent};

#[derive(Clone, Copy)]
pub(super) enum Step {
    ClearToSend(usize),
    SendData(usize),
    NextRound(RequestId),
}

impl Timeline {
    pub(super) fn is_in_mpi(&self, process: ProcessId) -> bool {
        let rank = &self.ranks[process.index()];
        !self.network.progresses_only_in_calls()
            || self.playing == Some(process)
            || !rank.waits.is_empty()
            || rank.activity == Activity::Finished
    }

    pub(super) fn when_in_mpi(&mut self, process: ProcessId, step: Step) {
        match self.is_in_mpi(process) {
            true => self.take_step(process, step),
            false => self.ranks[process.index()].delayed_steps.push(step),
        }
    }

    /// Call it while the rank is in MPI.
    pub(super) fn make_progress(&mut self, process: ProcessId) {
        for step in std::mem::take(&mut self.ranks[process.index()].delayed_steps) {
            let delayed = match step {
                Step::ClearToSend(key) | Step::SendData(key) => Delayed::Message(key),
                Step::NextRound(request) => Delayed::Collective(request),
            };
            self.notify(TraceEvent::Progressed(process, delayed));
            self.take_step(process, step);
        }
    }

    fn take_step(&mut self, process: ProcessId, step: Step) {
        match step {
            Step::ClearToSend(key) => self.clear_to_send(key),
            Step::SendData(key) => self.send_data(key),
            Step::NextRound(request) => self.start_rounds(process, request),
        }
    }
}
