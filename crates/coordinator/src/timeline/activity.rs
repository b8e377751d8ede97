//! Stops playing a rank's journal, and takes it up again.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Pacing, Threading};
use smpi_mpi_core::time::Span;

use super::event_queue::Event;
use super::rank::Activity;
use super::{Absence, Timeline, TraceEvent};

impl Timeline {
    pub(super) fn pause(&mut self, process: ProcessId, span: Span) {
        self.event_queue
            .add(self.now + span, Event::Resume(process));
        self.stop(process, Activity::Busy);
        self.ranks[process.index()].resumes_at = Some(self.now + span);
    }

    pub(super) fn go_idle(&mut self, process: ProcessId, all_waiting: bool) {
        let absence = match self.settings.pacing {
            _ if !self.ranks[process.index()].waits.is_empty() => Absence::Waiting,
            Some(Pacing::Wall) => Absence::Computing,
            _ => Absence::Elsewhere,
        };
        self.notify(TraceEvent::Absent(process, absence));
        self.idle_ranks += 1;
        self.stop(process, Activity::Idle { all_waiting });
    }

    /// Resumes a rank now, if it was idle or if a second thread has called MPI during its wait.
    pub(super) fn wake(&mut self, process: ProcessId) {
        let rank = &mut self.ranks[process.index()];
        let idle = matches!(rank.activity, Activity::Idle { .. });
        if idle || rank.is_interrupted() {
            self.idle_ranks -= usize::from(idle);
            if !idle {
                rank.threading = Threading::Concurrent;
            }
            rank.activity = Activity::Busy;
            self.event_queue.add(self.now, Event::Resume(process));
        }
    }

    pub(super) fn stop(&mut self, process: ProcessId, activity: Activity) {
        self.ranks[process.index()].activity = activity;
        self.playing = None;
    }

    pub(super) fn resume(&mut self, process: ProcessId) {
        let rank = &mut self.ranks[process.index()];
        (rank.activity, rank.resumes_at) = (Activity::Busy, None);
        self.playing = Some(process);
    }
}
