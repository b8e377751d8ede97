//! Sleeps and timed waits, with which a program may be waiting for something outside the simulation.
//!
//! The simulated clock has to move for them, or a loop that waits for a deadline never ends. But it
//! must not outrun the real one while the program waits for a child process or a file.

use std::time::{Duration, Instant};

use rustix::time::Timespec;
use smpi_mpi_core::engine::Patience;
use smpi_mpi_core::time::Span;
use smpi_proto::clock;
use smpi_proto::observation::Nondeterminism;

use super::Daemon;
use super::state::State;
use super::watch::CallKind;
use crate::guest::thread_states::{Depth, ThreadState, has_children};
use crate::guest::{observation, threads};

/// How much real time a run of sleeps may take.
struct Allowance {
    each: Duration,
    total: Duration,
}

/// Without a child, the sleeps may just as well stand for work, so they get less.
const WITHOUT_CHILD: Allowance = Allowance {
    each: Duration::from_secs(2),
    total: Duration::from_secs(30),
};
const WITH_CHILD: Allowance = Allowance {
    each: Duration::from_secs(60),
    total: Duration::from_secs(600),
};
/// The kernel ends each sleep late, and up to this much of that is taken off the next.
const OVERSLEEP: Duration = Duration::from_millis(1);
/// A loop that sleeps until another thread is done gives that thread this long each time.
const SLEEP_FOR_THREADS: Duration = Duration::from_millis(10);
/// A longer limit is a safeguard that the program does not expect to reach.
const LONGEST_FOLLOWED_WAIT: Duration = Duration::from_secs(60);
const OVERDUE: Duration = Duration::from_secs(1);

/// Mirrors `enum wait_end` in `clocks.h`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
#[expect(dead_code, reason = "C makes the values")]
pub(crate) enum WaitEnd {
    WokenByThread,
    WokenFromOutside,
    TimedOut,
}

/// What the rank has slept and waited since it last communicated.
#[derive(Default)]
pub(crate) struct OutsideWaits {
    has_slept: bool,
    polled_since_sleep: bool,
    really_slept: Duration,
    /// When the last real sleep was to end.
    due: Option<Instant>,
    /// Real time in timed waits that ended early, which has not moved the clock.
    uncounted: Duration,
    current: Option<TimedWait>,
}

struct TimedWait {
    start: Instant,
    limit: Duration,
    /// How much of it the journal already has.
    counted: Duration,
}

impl OutsideWaits {
    pub fn note_communication(&mut self) {
        *self = Self::default();
    }

    pub fn note_wait(&mut self, patience: Patience) {
        match patience {
            Patience::Block => self.note_communication(),
            _ => self.polled_since_sleep = true,
        }
    }

    /// The first sleep takes no real time. Those that follow it do, within their allowance.
    fn real_part(
        &mut self,
        sleep: Duration,
        now: Instant,
        has_child: impl Fn() -> bool,
    ) -> Duration {
        let polled = std::mem::take(&mut self.polled_since_sleep);
        if !std::mem::replace(&mut self.has_slept, true) || sleep.is_zero() {
            return Duration::ZERO;
        }
        let allowance = match has_child() {
            true => WITH_CHILD,
            // The loop waits for a message, which comes in simulated time.
            false if polled => return Duration::ZERO,
            false => WITHOUT_CHILD,
        };
        let left = allowance.total.saturating_sub(self.really_slept);
        observation::note(match left {
            Duration::ZERO => Nondeterminism::EndlessSleep,
            _ => Nondeterminism::RepeatedSleep,
        });
        let real = sleep.min(allowance.each).min(left);
        self.really_slept += real;
        let start = self.due.map_or(now, |due| due.clamp(now - OVERSLEEP, now));
        *self.due.insert(start + real) - now
    }
}

impl State {
    pub fn begin_timed_wait(&mut self, limit: Duration) {
        if threads::are_several() {
            self.count_lap();
        }
        // Threads that all call MPI share one journal, which cannot follow the wait of each.
        self.outside_waits.current = (!self.engine.journal.is_concurrent()).then(|| TimedWait {
            start: clock::now(),
            limit,
            counted: Duration::ZERO,
        });
    }

    /// Returns how far the clock has to move.
    pub fn end_timed_wait(&mut self, limit: Duration, end: WaitEnd) -> Duration {
        if threads::are_several() {
            self.count_lap();
        }
        let waits = &mut self.outside_waits;
        let wait = waits.current.take();
        let counted = wait.as_ref().map_or(Duration::ZERO, |wait| wait.counted);
        if let (WaitEnd::WokenFromOutside, Some(wait)) = (end, wait) {
            waits.uncounted += (clock::now() - wait.start).saturating_sub(counted);
        }
        // An event loop that is woken again and again must still reach its next timer.
        let expired = end == WaitEnd::WokenFromOutside && waits.uncounted >= limit;
        match end == WaitEnd::TimedOut || expired {
            true => limit.saturating_sub(counted),
            false => Duration::ZERO,
        }
    }

    /// Journals the computing since the last lap, and returns it.
    pub fn count_lap(&mut self) -> Span {
        if self.has_thread_clocks() {
            return Span::ZERO;
        }
        let lap = self.stopwatch.lap();
        self.engine.journal.add_compute(self.passes.lap(lap));
        // What other threads compute during a wait already moves the clock.
        if let Some(wait) = &mut self.outside_waits.current
            && threads::are_several()
        {
            let pace = self.engine.journal.settings().steady_pace;
            wait.counted += Duration::from(lap.scaled(pace.unwrap_or(1.0)));
        }
        lap
    }

    /// Lets the simulation go on at real speed while the program is in a timed wait, so that it
    /// does not pass the moment at which that times out. False if there is no such wait.
    pub fn follow_timed_wait(&mut self, now: Instant) -> bool {
        let Some(wait) = &mut self.outside_waits.current else {
            return false;
        };
        // A wait that is long overdue was left by `longjmp` or by cancelling the thread.
        if wait.limit > LONGEST_FOLLOWED_WAIT || now - wait.start > wait.limit + OVERDUE {
            return false;
        }
        let step = (now - wait.start)
            .min(wait.limit)
            .saturating_sub(wait.counted);
        wait.counted += step;
        observation::note(Nondeterminism::TimedWait);
        self.engine.journal.sleep(step.into());
        true
    }
}

impl Daemon {
    pub(crate) fn sleep(&self, duration: Duration) {
        let mut state = self.lock_for(CallKind::Clock);
        state.engine.journal.sleep(duration.into());
        if state.engine.journal.shares_memory() {
            drop(state);
            self.take_turn();
            state = self.lock();
        }
        state.outside_waits.uncounted = Duration::ZERO;
        let mut real = state
            .outside_waits
            .real_part(duration, clock::now(), has_children);
        let for_threads = duration.min(SLEEP_FOR_THREADS);
        if real < for_threads
            && threads::are_several()
            && state.watch.survey(Depth::Quick) == ThreadState::Runnable
        {
            real = for_threads;
        }
        if let Some(real) = Timespec::try_from(real).ok().filter(|_| !real.is_zero()) {
            state.flush(&self.reactor);
            drop(state);
            // A signal may end it early, and is then probably what the program waits for.
            let _ = rustix::thread::nanosleep(&real);
        }
    }

    /// Moves the clock for time that has really passed.
    pub(crate) fn move_clock(&self, duration: Duration) {
        let mut state = self.lock_for(CallKind::Clock);
        state.engine.journal.sleep(duration.into());
        (state.outside_waits.uncounted, state.outside_waits.current) = (Duration::ZERO, None);
        if !duration.is_zero() {
            observation::note(Nondeterminism::TimedWait);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The real time of each of `count` sleeps, where `between` runs after each.
    fn real_seconds(
        count: usize,
        seconds: u64,
        has_child: bool,
        between: fn(&mut OutsideWaits),
    ) -> Vec<u64> {
        let (mut waits, mut now) = (OutsideWaits::default(), Instant::now());
        let sleep = |_| {
            let real = waits.real_part(Duration::from_secs(seconds), now, || has_child);
            now += real;
            between(&mut waits);
            real.as_secs()
        };
        (0..count).map(sleep).collect()
    }

    #[test]
    fn sleeps_between_messages_take_no_real_time() {
        for has_child in [false, true] {
            assert_eq!(
                real_seconds(3, 100, has_child, OutsideWaits::note_communication),
                [0, 0, 0]
            );
        }
    }

    #[test]
    fn sleeps_between_polls_are_real_only_while_a_child_runs() {
        let poll = |waits: &mut OutsideWaits| waits.note_wait(Patience::Poll);
        assert_eq!(real_seconds(3, 1, false, poll), [0, 0, 0]);
        assert_eq!(real_seconds(3, 1, true, poll), [0, 1, 1]);
    }

    #[test]
    fn repeated_sleeps_are_real_up_to_their_bounds() {
        assert_eq!(real_seconds(3, 100, false, |_| {}), [0, 2, 2]);
        assert_eq!(real_seconds(1000, 1, false, |_| {}).iter().sum::<u64>(), 30);
        assert_eq!(real_seconds(1000, 1, true, |_| {}).iter().sum::<u64>(), 600);
    }
}
