//! Watches the program's threads while the simulation waits for this rank. It reports how long they
//! have computed so far, or that they have stopped using the CPU.

use std::time::{Duration, Instant};

use rustix::thread::Pid;
use smpi_mpi_core::time::Span;
use smpi_proto::clock;
use smpi_proto::observation::Nondeterminism;

use super::passes::Input;
use super::state::State;
use crate::guest::thread_states::{self, Depth, ThreadState};
use crate::guest::{observation, threads};

/// Reports of computing come after an eighth of the stretch so far, within these bounds.
const FIRST_LOOK: Duration = Duration::from_micros(40);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
/// How long a single-threaded rank may use no CPU before the simulation goes on without it.
const STALL: Duration = Duration::from_millis(200);
/// With computing off, how long a thread may run before the waits of others end without it.
const SPIN: Duration = Duration::from_secs(1);
/// How often a blocked rank checks on its other threads.
const BLOCKED_LOOK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub(crate) enum CallKind {
    /// It only reads the clock, sleeps or packs.
    Clock,
    Communication,
}

#[derive(Default)]
pub(crate) struct Watch {
    deadline: Option<Instant>,
    /// When the watch first looked at this stretch, and when it last saw it run.
    stretch: Option<(Instant, Instant)>,
    in_calls: Vec<Pid>,
    /// The last thread to do something that goes in the journal.
    caller: Option<Pid>,
    /// The last to do more than read the clock or sleep.
    communicating_thread: Option<Pid>,
    /// What the coordinator was last told of the threads, and how many answers had come by then.
    reported: Option<(ThreadState, u64)>,
    /// Since when the threads outside MPI have looked parked, and how many answers had come by then.
    first_parked: Option<(Instant, u64)>,
    /// The ledger's entries of the threads that wait for the journal to reach their clocks.
    pub ahead: Vec<usize>,
    pub background: Option<Pid>,
    /// The program has asked for `MPI_THREAD_MULTIPLE`.
    pub asked_for_threads: bool,
    /// A pause in a debugger must not look like a wait outside MPI.
    pub is_debugged: bool,
    /// Until the next call, the simulation hears nothing of the computing so far.
    pub withholds_computing: bool,
}

impl Watch {
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn enter(&mut self) {
        self.in_calls.push(threads::current());
        self.withholds_computing = false;
        (self.stretch, self.reported, self.first_parked) = (None, None, None);
    }

    pub fn leave(&mut self) {
        let thread = threads::current();
        self.in_calls.retain(|other| *other != thread);
    }

    pub fn is_caller(&self) -> bool {
        self.caller
            .is_none_or(|caller| caller == threads::current())
    }

    pub fn survey(&self, depth: Depth) -> ThreadState {
        let found = thread_states::survey(depth, |thread| {
            self.in_calls.contains(&thread)
                || self.background == Some(thread)
                || threads::ledger().waits_in_runtime(thread)
        });
        if threads::one_waits_for_a_lock_of_ours() {
            ThreadState::Runnable
        } else {
            found
        }
    }

    fn look_by(&mut self, deadline: Instant) {
        self.deadline = Some(self.deadline.map_or(deadline, |set| set.min(deadline)));
    }

    fn pause(&self, now: Instant) -> Duration {
        self.stretch.map_or(FIRST_LOOK, |(start, _)| {
            ((now - start) / 8).clamp(FIRST_LOOK, LONGEST_PAUSE)
        })
    }
}

impl State {
    /// Notes which thread makes a call, and decides whether the rank's calls still form one sequence.
    ///
    /// Some programs communicate from two threads at once without asking for
    /// `MPI_THREAD_MULTIPLE`, and real libraries let that pass, so we do too.
    pub fn note_caller(&mut self, kind: CallKind) {
        let (watch, journal) = (&mut self.watch, &mut self.engine.journal);
        let thread = threads::current();
        let is_other = |earlier: &Pid| *earlier != thread;
        let changed = watch.caller.replace(thread).filter(is_other).is_some();
        let other_thread = match kind {
            CallKind::Communication => watch.communicating_thread.replace(thread).filter(is_other),
            CallKind::Clock => None,
        };
        if changed {
            observation::note(Nondeterminism::Threads);
        }
        let concurrent = (watch.asked_for_threads && (changed || self.inside > 1))
            || other_thread.is_some_and(|other| watch.in_calls.contains(&other));
        if concurrent && !journal.is_concurrent() {
            self.passes.finish();
            journal.become_concurrent(self.polling);
            self.changed_locally = true;
        } else if other_thread.is_some() {
            journal.allow_threads();
        }
    }

    /// Whether another thread may call MPI while one is blocked in it.
    fn has_other_callers(&self) -> bool {
        let journal = &self.engine.journal;
        journal.is_timed() && journal.threading().may_call_during_wait()
    }

    /// Whether the simulation waits for this rank, and no call in progress will answer it.
    fn owes_report(&self) -> bool {
        let journal = &self.engine.journal;
        (journal.is_prompted() && (self.inside == 0 || journal.is_concurrent()))
            || !(self.watch.ahead.is_empty() || journal.is_overlapping())
    }

    /// True if this set a deadline.
    pub fn watch_prompted_rank(&mut self) -> bool {
        let wanted = self.owes_report();
        if wanted {
            let now = clock::now();
            self.watch.look_by(now + self.watch.pause(now));
        }
        wanted
    }

    pub fn watch_blocked_caller(&mut self) {
        if !self.has_other_callers() {
            return;
        }
        if self.engine.journal.is_concurrent()
            && (self.engine.journal.has_unsent() || self.owes_report())
        {
            self.report_threads();
        }
        if self.watch.reported.is_none_or(|reported| {
            reported != (ThreadState::Parked, self.engine.journal.answers_seen())
        }) {
            self.watch.look_by(clock::now() + BLOCKED_LOOK);
        }
    }

    pub fn look_at_threads(&mut self, now: Instant) {
        if self
            .watch
            .deadline
            .take_if(|deadline| *deadline <= now)
            .is_none()
        {
            return;
        }
        if self.owes_report() {
            self.report_progress(now);
        } else if self.has_other_callers() && self.inside > 0 {
            self.report_threads();
        }
    }

    fn report_progress(&mut self, now: Instant) {
        let pause = self.watch.pause(now);
        let lap = self.count_lap();
        let journal = &mut self.engine.journal;
        let (start, mut ran) = self.watch.stretch.unwrap_or((now, now));
        if !self.watch.withholds_computing
            && journal.computed()
                >= journal
                    .settings()
                    .compute_floor
                    .max(Span::from(FIRST_LOOK / 4))
        {
            self.passes.log_bare(Input::ComputingWritten);
            journal.write_compute();
        }
        if journal.is_concurrent() {
            self.report_threads();
        } else if lap > Span::from(pause / 8)
            || (self.watch.is_debugged && now - ran > STALL + 2 * LONGEST_PAUSE)
            || (pause == LONGEST_PAUSE && self.watch.survey(Depth::Quick) == ThreadState::Runnable)
        {
            ran = now;
        } else if now - ran >= STALL && !self.follow_timed_wait(now) {
            self.passes.log_bare(Input::Idle);
            self.engine.journal.go_idle(false);
        }
        self.watch.stretch = Some((start, ran));
    }

    /// Lets the simulation go on, or find a deadlock, if every thread waits.
    fn report_threads(&mut self) {
        let journal = &self.engine.journal;
        if journal.is_concurrent() && journal.unanswered() + self.watch.ahead.len() < self.inside {
            return;
        }
        if self.has_thread_clocks() && self.overlap_computing() {
            return;
        }
        let journal = &mut self.engine.journal;
        // The survey is no snapshot: one thread may wake another in the middle of it. So only a
        // second one, a while later, shows that nothing can wake.
        let (now, answers) = (clock::now(), journal.answers_seen());
        let mut found = self.watch.survey(Depth::Quick);
        let first = self
            .watch
            .first_parked
            .filter(|(_, then)| *then == answers)
            .unwrap_or((now, answers));
        self.watch.first_parked =
            (found == ThreadState::Parked && self.inside > 0).then_some(first);
        if self
            .watch
            .first_parked
            .is_none_or(|(since, _)| now - since < BLOCKED_LOOK / 2)
        {
            found = found.max(ThreadState::Asleep);
        } else {
            found = self.watch.survey(Depth::Thorough);
        }
        // A thread may spin until another's wait ends, and without measured time we would never get
        // there. A check need not repeat its times, so it is less patient.
        let may_spin = journal.settings().schedule.is_some()
            || (self.watch.stretch).is_some_and(|(start, _)| now - start > SPIN);
        if found == ThreadState::Runnable && self.inside > 0 && may_spin {
            found = ThreadState::Asleep;
        }
        let report = (found, answers);
        if report.0 == ThreadState::Runnable
            || (self.watch.reported == Some(report)
                && !journal.is_prompted()
                && !journal.has_unsent())
        {
            return;
        }
        self.watch.reported = Some(report);
        if journal.is_concurrent() {
            journal.go_idle(report.0 == ThreadState::Parked);
        } else if report.0 == ThreadState::Parked {
            journal.report_others_parked();
        }
    }
}
