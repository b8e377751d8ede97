//! Computing beside threads of the same rank that wait in MPI.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Entry, Notice};
use smpi_mpi_core::time::{Moment, Span};

use super::event_queue::Event;
use super::rank::Activity;
use super::{Timeline, TraceEvent};

#[derive(Clone, Copy)]
pub(super) struct Overlap {
    start: Moment,
    pub end: Moment,
    measured: Span,
}

impl Timeline {
    pub(super) fn overlap(&mut self, process: ProcessId, measured: Span, answers_seen: u64) {
        let rank = &mut self.ranks[process.index()];
        match self.network.steady_pace(process) {
            _ if answers_seen != rank.answers => self.report_overlapped(process, Span::ZERO),
            Some(pace) => {
                let (start, end) = (self.now, self.now + measured.scaled(pace));
                rank.overlap = Some(Overlap {
                    start,
                    end,
                    measured,
                });
                self.event_queue.add(end, Event::Review(process));
                self.stop(process, Activity::Busy);
            }
            // On cores that ranks share, computing is a flow, which cannot be cut short.
            None => {
                rank.journal.push_front(Entry::Compute(measured));
                self.unplayed += 1;
                self.report_overlapped(process, measured);
            }
        }
    }

    /// Does nothing if the rank has no overlap.
    pub(super) fn end_overlap(&mut self, process: ProcessId) {
        let Some(overlap) = self.ranks[process.index()].overlap.take() else {
            return;
        };
        let played = match overlap.end <= self.now {
            true => overlap.measured,
            false => (overlap.measured).scaled(
                (self.now - overlap.start).seconds() / (overlap.end - overlap.start).seconds(),
            ),
        };
        self.notify(TraceEvent::Overlapped(process, played));
        self.report_overlapped(process, played);
        self.event_queue.add(self.now, Event::Resume(process));
    }

    fn report_overlapped(&mut self, process: ProcessId, played: Span) {
        self.held_up -= 1;
        self.notices
            .push_back((process, Notice::Overlapped(played)));
    }
}
