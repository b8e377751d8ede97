//! Entering and leaving the library, which is where computing ends and starts.

use std::cell::Cell;
use std::time::Duration;

use smpi_mpi_core::ErrorClass;
use smpi_mpi_core::collective::LocalWork;
use smpi_mpi_core::journal::SiteId;
use smpi_proto::clock::wall_time;

use super::abort::abort;
use super::blocking::Locked;
use super::reactor::Ready;
use super::watch::CallKind;
use super::{Daemon, sites, thread_clocks};
use crate::guest::real_time::keeps_real_time;
use crate::guest::threads;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static CALLER: Cell<(&'static str, usize)> = const { Cell::new(("", 0)) };
    static SITE: Cell<Option<SiteId>> = const { Cell::new(None) };
    /// When this thread last entered or left the library, if anything needs to know.
    static LAST_CROSSING: Cell<Option<Duration>> = const { Cell::new(Some(Duration::ZERO)) };
    static HAS_CALLED: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread has made a call that goes in the journal.
pub(crate) fn has_called() -> bool {
    HAS_CALLED.get()
}

/// The MPI call that this thread is in.
pub(crate) fn caller() -> sites::Caller {
    CALLER.get()
}

/// Whether this thread is inside an MPI call.
#[inline]
pub fn is_in_call() -> bool {
    DEPTH.get() > 0
}

/// One MPI call. What the call has posted is sent when the guard drops, or when the call blocks.
#[must_use]
pub struct CallGuard<'a> {
    daemon: &'a Daemon,
    outer: ((&'static str, usize), Option<SiteId>),
}

impl Daemon {
    /// Calls nest, because the user's callbacks may call MPI.
    pub fn enter(&self, function: &'static str, return_address: usize) -> CallGuard<'_> {
        if DEPTH.replace(DEPTH.get() + 1) == 0 && !keeps_real_time() {
            self.stop_computing((function, return_address));
        }
        CallGuard {
            daemon: self,
            outer: (CALLER.replace((function, return_address)), SITE.take()),
        }
    }

    /// Whether this thread, between its MPI calls, may write in the journal as if it made one.
    pub fn may_write_journal(&self) -> bool {
        has_called() && DEPTH.get() == 0 && {
            let state = self.lock();
            state.engine.journal.is_concurrent() || (state.inside == 0 && state.watch.is_caller())
        }
    }

    /// The thread that starts MPI lives in simulated time from then on.
    pub(crate) fn adopt_this_thread(&self) {
        HAS_CALLED.set(true);
        self.lock().note_caller(CallKind::Communication);
    }

    /// Runs `wait` as if the program were between calls. For waiting on the program's other threads.
    pub fn step_outside<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.resume_computing();
        let result = wait();
        self.stop_computing(CALLER.get());
        result
    }

    /// Packing or reducing in this call. A thread that otherwise leaves MPI to another does it
    /// beside the rank's time, and must not make the rank count as threaded.
    pub(crate) fn add_local_work(&self, work: LocalWork) {
        let counts = is_in_call() && {
            let state = self.lock();
            state.engine.journal.is_concurrent() || state.watch.is_caller()
        };
        if counts {
            let mut state = self.lock_for(CallKind::Clock);
            state.engine.journal.add_local_work(work);
        }
    }

    /// The lock, for an operation that goes in the journal.
    pub(crate) fn lock_for_call(&self) -> Locked<'_> {
        self.lock_for(CallKind::Communication)
    }

    pub(crate) fn lock_for(&self, kind: CallKind) -> Locked<'_> {
        refuse_if_in_signal_handler();
        HAS_CALLED.set(true);
        let mut state = self.lock();
        if !state.engine.journal.is_timed() {
            return state;
        }
        state.note_caller(kind);
        state.begin_operation();
        let caller = CALLER.get();
        let site = match SITE.get().or_else(|| state.sites.get(caller)) {
            Some(site) => site,
            None => {
                // A thread that holds the loader's lock may be waiting for ours.
                let is_observed = state.engine.journal.settings().observed;
                drop(state);
                let description = sites::describe(caller, is_observed);
                state = self.lock();
                let state = &mut *state;
                state
                    .sites
                    .add(caller, description, &mut state.engine.journal)
            }
        };
        SITE.set(Some(site));
        state.engine.journal.set_site(site);
        state
    }

    fn stop_computing(&self, caller: sites::Caller) {
        let left = LAST_CROSSING.get();
        let now = left.map(|_| wall_time());
        LAST_CROSSING.set(now);
        let has_slept = thread_clocks::has_slept();
        let mut state = self.lock();
        let pause = now.zip(left).map(|(now, left)| now.saturating_sub(left));
        pause.inspect(|pause| state.batching.note_pause(*pause));
        if state.watch.asked_for_threads && state.engine.journal.settings().measure_compute {
            state.note_caller(CallKind::Clock);
        }
        state.inside += 1;
        state.calls += 1;
        state.watch.enter();
        if state.has_thread_clocks() {
            return self.await_own_clock(state, has_slept);
        }
        let mut computed = state.stopwatch.stop(now);
        if let Some(pause) = pause {
            if self.follows_wall_clock() {
                state.outside += pause.into();
            }
            // The CPU clocks are read under the lock, whose taking is not the program's work.
            // Threads that share few simulated cores may need longer than they really took.
            if !threads::are_several() {
                computed = computed.min(pause.into());
            }
        }
        let has_blocked = std::mem::take(&mut state.has_blocked);
        if state.engine.journal.is_polling() {
            computed = state.stopwatch.correct_after_poll(computed, has_blocked);
        }
        let computed = state.end_stretch(computed, caller);
        state.engine.journal.add_compute(computed);
    }

    fn resume_computing(&self) {
        let mut state = self.lock();
        let returning = state.engine.begin_return();
        (state, ()) = self.block_on(state, |state| state.engine.poll_return(&returning));
        state.inside -= 1;
        state.watch.leave();
        if !state.polling && state.has_shared_input() {
            state.serve(Ready::default(), &self.reactor);
            state.changed_locally = true;
        }
        state.flush_after_call(&self.reactor);
        self.wake_if_changed(&mut state);
        let others_call = state.engine.journal.is_concurrent();
        let needs_time = self.follows_wall_clock() || state.batching.may_be_in_burst();
        let now = (state.stopwatch.start(others_call)).or_else(|| needs_time.then(wall_time));
        if let Some((now, entered)) = now.zip(LAST_CROSSING.replace(now))
            && self.follows_wall_clock()
        {
            state.tally.in_calls += now.saturating_sub(entered).into();
        }
        if state.has_thread_clocks() {
            thread_clocks::note_return();
        }
    }

    pub(super) fn follows_wall_clock(&self) -> bool {
        self.timed && !self.simulated_clock
    }
}

/// A handler that has interrupted the daemon would wait for ever for a lock that its thread holds.
pub(crate) fn refuse_if_in_signal_handler() {
    if keeps_real_time() {
        let (function, _) = CALLER.get();
        let cause = "was called from a signal handler that interrupted another MPI call";
        abort(ErrorClass::Other as i32, format_args!("{function} {cause}"));
    }
}

impl Drop for CallGuard<'_> {
    fn drop(&mut self) {
        CALLER.set(self.outer.0);
        SITE.set(self.outer.1);
        // The user's operator may run on the way out, and its own calls must still count as nested.
        if DEPTH.get() == 1 && !keeps_real_time() {
            self.daemon.resume_computing();
        }
        DEPTH.set(DEPTH.get() - 1);
    }
}
