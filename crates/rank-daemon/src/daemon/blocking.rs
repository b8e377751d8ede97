//! The daemon's lock, and blocking under it.

use std::ops::{Deref, DerefMut};
use std::sync::{MutexGuard, PoisonError};

use super::Daemon;
use super::reactor::Ready;
use super::state::State;
use crate::guest::real_time::RealTime;
use crate::guest::threads;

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
        let state = threads::lock_visibly(&self.state);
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
                state.changed_locally = true;
            }
            state.engine.begin_attempt();
            if let Some(result) = attempt(&mut state) {
                // This thread may have been the one that waited for the sockets, so another takes over.
                if has_parked && !state.polling {
                    state.blocked_threads.wake_longest();
                }
                return (state, result);
            }
            if state.rehearse_wait() {
                continue;
            }
            state.prepare_to_block();
            // The reply may come before the flush has returned.
            if !state.polling {
                // The bell knows nothing of what comes through the sockets.
                let senders = state.engine.awaited_senders();
                (self.reactor).watch_bell(senders.filter(|_| !state.uses_sockets()));
            }
            state.flush(&self.reactor);
            if !self.wake_if_changed(&mut state) {
                (state, has_parked) = (self.park(state), true);
            } else if !state.polling && self.reactor.stop_watching_bell() {
                state.serve(Ready::default(), &self.reactor);
                self.wake_blocked_threads(&state);
            }
        }
    }

    /// Without a simulation, a poll never blocks, so it has to read the sockets itself.
    pub(crate) fn read_sockets_now(&self, state: &mut State) {
        if !state.polling {
            state.flush(&self.reactor);
            let ready = match state.uses_sockets() {
                true => Ready::SOCKETS,
                false => Ready::default(),
            };
            state.serve(ready, &self.reactor);
            state.changed_locally = true;
        }
    }

    pub(crate) fn wake_if_changed(&self, state: &mut State) -> bool {
        let changed_locally = std::mem::take(&mut state.changed_locally);
        if changed_locally && state.polling {
            state.interrupt_caller(&self.reactor);
        } else if changed_locally {
            self.wake_blocked_threads(state);
        }
        changed_locally
    }

    pub(crate) fn wake_blocked_threads(&self, state: &State) {
        let journal = &state.engine.journal;
        state
            .blocked_threads
            .wake(|question| journal.is_answered(question));
    }

    fn park<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        state.arm_timer(&self.reactor);
        if state.polling {
            let needs = state.engine.journal.missed;
            let condition = state.blocked_threads.add(needs);
            let Locked { state, real_time } = state;
            let mut state = Locked {
                state: condition
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner),
                real_time,
            };
            state.blocked_threads.remove(&condition);
            return state;
        }
        state.polling = true;
        let (mut spinner, uses_sockets) = (state.spinner, state.uses_sockets());
        let Locked { state, real_time } = state;
        drop(state);
        let mut ready = self.reactor.wait_as_caller(&mut spinner, uses_sockets);
        drop(real_time);
        let mut state = self.lock();
        state.spinner = spinner;
        state.polling = false;
        ready |= std::mem::take(&mut state.left_for_caller);
        state.serve(ready, &self.reactor);
        self.wake_blocked_threads(&state);
        state
    }
}
