//! The daemon's lock, and blocking under it.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{MutexGuard, PoisonError};

use crate::Daemon;
use crate::call::RealTime;
use crate::reactor::Ready;
use crate::state::State;

static AT_THE_LOCK: AtomicUsize = AtomicUsize::new(0);

/// Such a thread looks parked to the kernel, but is about to go on.
pub(crate) fn a_thread_waits_for_the_lock() -> bool {
    AT_THE_LOCK.load(Ordering::SeqCst) > 0
}

/// While it is held, the thread's own clock readings are real ones.
pub(crate) struct Locked<'a> {
    state: MutexGuard<'a, State>,
    real_time: RealTime,
}

impl Deref for Locked<'_> {
    type Target = State;
    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Daemon {
    pub(crate) fn lock(&self) -> Locked<'_> {
        let real_time = RealTime::begin();
        // A panic is reported as an MPI error, and aborting the job still needs the state.
        let uncontended = self.state.try_lock().ok();
        let state = uncontended.unwrap_or_else(|| {
            AT_THE_LOCK.fetch_add(1, Ordering::SeqCst);
            let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            AT_THE_LOCK.fetch_sub(1, Ordering::SeqCst);
            state
        });
        Locked { state, real_time }
    }

    /// Retries `attempt` after every input, until it gives a result. The lock is released in between.
    pub(crate) fn block_on<'a, T>(
        &'a self,
        mut state: Locked<'a>,
        mut attempt: impl FnMut(&mut State) -> Option<T>,
    ) -> (Locked<'a>, T) {
        let mut has_parked = false;
        loop {
            while let Some(mut reduction) = state.engine.poll_user_reduction() {
                drop(state);
                reduction.run();
                state = self.lock();
                state.engine.resume_reduction(reduction);
                state.stirred = true;
            }
            state.engine.journal.missed = None;
            if let Some(result) = attempt(&mut state) {
                // Somebody has to wait for the sockets in this thread's place.
                if has_parked && !state.polling {
                    state.sleepers.wake_longest();
                }
                return (state, result);
            }
            state.prepare_to_block();
            state.flush(&self.reactor);
            if !self.wake_if_stirred(&mut state) {
                (state, has_parked) = (self.park(state), true);
            }
        }
    }

    /// Lets a poll in a plain MPI see what has come.
    pub(crate) fn catch_up(&self, state: &mut State) {
        if !state.polling {
            state.flush(&self.reactor);
            state.serve(Ready::SOCKETS, &self.reactor);
            state.stirred = true;
        }
    }

    pub(crate) fn wake_if_stirred(&self, state: &mut State) -> bool {
        let stirred = std::mem::take(&mut state.stirred);
        if stirred && state.polling {
            state.ring_timer(&self.reactor);
        } else if stirred {
            self.wake_sleepers(state);
        }
        stirred
    }

    pub(crate) fn wake_sleepers(&self, state: &State) {
        let journal = &state.engine.journal;
        state
            .sleepers
            .wake(|question| journal.is_answered(question));
    }

    fn park<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        state.arm_timer(&self.reactor);
        if state.polling {
            let needs = state.engine.journal.missed;
            let bell = state.sleepers.add(needs);
            let Locked { state, real_time } = state;
            let mut state = Locked {
                state: bell.wait(state).unwrap_or_else(PoisonError::into_inner),
                real_time,
            };
            state.sleepers.remove(&bell);
            return state;
        }
        state.polling = true;
        let mut spinner = state.spinner;
        let Locked { state, real_time } = state;
        drop(state);
        let mut ready = self.reactor.wait_as_caller(&mut spinner);
        drop(real_time);
        let mut state = self.lock();
        state.spinner = spinner;
        state.polling = false;
        ready |= std::mem::take(&mut state.left_for_caller);
        state.serve(ready, &self.reactor);
        self.wake_sleepers(&state);
        state
    }
}
