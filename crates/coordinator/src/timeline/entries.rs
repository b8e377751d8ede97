//! Plays one entry of a rank's journal.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Entry, Threading, Work};
use smpi_mpi_core::message::Envelope;
use smpi_mpi_core::time::Span;

use super::rank::Activity;
use super::waits::Deadline;
use super::{COMPUTATION, Timeline, TraceEvent};

/// Whether a real library would look at its network in this call.
fn communicates(entry: &Entry) -> bool {
    use Entry::*;
    matches!(
        entry,
        Send { .. } | Receive { .. } | ReceiveClaimed(_) | Collective { .. } | Access { .. }
    )
}

impl Timeline {
    pub(super) fn play(&mut self, process: ProcessId, entry: Entry) {
        let rank = &mut self.ranks[process.index()];
        if !rank.overhead_paid {
            self.unplayed -= 1;
            self.observer
                .notify(self.now, TraceEvent::Entry(process, &entry));
        }
        if !rank.delayed_steps.is_empty() && communicates(&entry) {
            self.make_progress(process);
        }
        if communicates(&entry)
            || matches!(&entry, Entry::Ask { query, .. } if query.may_affect_others())
        {
            self.note_activity(process);
        }
        let rank = &mut self.ranks[process.index()];
        rank.is_working = matches!(
            entry,
            Entry::Compute(_) | Entry::Declared(_) | Entry::Overlap { .. } | Entry::Sleep(_)
        );
        match entry {
            Entry::Reading(Span::ZERO) => {}
            Entry::Compute(measured) => self.compute(process, Work::OnMachine(measured)),
            Entry::Declared(work) => self.compute(process, work),
            Entry::Overlap { span, answers_seen } => self.overlap(process, span, answers_seen),
            Entry::Sleep(span) | Entry::Delay(span) | Entry::Reading(span) => {
                self.pause(process, span)
            }
            Entry::LocalWork(work) => match self.network.local_work(work) {
                Span::ZERO => {}
                span => self.pause(process, span),
            },
            Entry::Site(site) => rank.site = site,
            Entry::Define(definition) => rank.define(*definition),
            Entry::Send {
                request,
                to,
                context,
                tag,
                bytes,
                mode,
                blocking,
            } => {
                let overhead = self
                    .network
                    .send_overhead(process, to, bytes, mode, blocking);
                if overhead > Span::ZERO && !std::mem::replace(&mut rank.overhead_paid, true) {
                    rank.journal.push_front(entry);
                    return self.pause(process, overhead);
                }
                rank.overhead_paid = false;
                self.send(
                    Envelope {
                        context,
                        source: process,
                        tag,
                    },
                    to,
                    request,
                    bytes,
                    mode,
                );
            }
            Entry::Receive {
                request,
                pattern,
                open,
            } => self.receive(process, request, pattern, open),
            Entry::ReceiveClaimed(request) => self.receive_claimed(process, request),
            Entry::Collective {
                request,
                team,
                lane,
                blocking,
                call,
            } => {
                self.start_collective(process, request, team, lane, blocking, &call);
            }
            Entry::Access {
                request,
                to,
                bytes,
                reply_bytes,
            } => self.access(process, request, to, bytes, reply_bytes),
            Entry::Wait {
                goal,
                patience,
                question,
            } => {
                let deadline = patience.map(|patience| Deadline::Poll(self.now + patience));
                self.wait(process, goal, deadline, question);
            }
            Entry::Ask { query, question } => self.ask(process, query, question),
            Entry::Skip { skip, question } => self.skip(process, skip, question),
            Entry::SkipsEnded { doubtful } => self.end_loop(process, doubtful),
            Entry::Windows(has_windows) => rank.has_windows = has_windows,
            Entry::Checkpoint => self.play_checkpoint(process),
            Entry::ThreadsAllowed => rank.threading = rank.threading.max(Threading::Allowed),
            Entry::OthersParked | Entry::Profiling(_) | Entry::Fact(_) => {}
            Entry::Threaded { .. } => {
                (rank.threading, self.has_threads) = (Threading::Concurrent, true)
            }
            Entry::Idle {
                answers_seen,
                all_waiting,
            } => {
                if answers_seen == rank.answers && rank.journal.is_empty() {
                    if rank.threading.has_one_call_order() {
                        self.first_stall.get_or_insert(process);
                    }
                    self.go_idle(process, all_waiting);
                }
            }
        }
    }

    fn compute(&mut self, process: ProcessId, work: Work) {
        match self
            .network
            .compute(self.now, process, work, COMPUTATION | u64::from(process.0))
        {
            Some(span) => self.pause(process, span),
            None => {
                self.note_new_flow();
                self.stop(process, Activity::Busy);
            }
        }
    }
}
