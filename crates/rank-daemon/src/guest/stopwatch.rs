//! Measures the CPU time that the program uses between MPI calls.

use std::time::Duration;

use rustix::thread::Pid;
use smpi_mpi_core::time::Span;
use smpi_proto::clock::wall_time;

use super::ledger::Doing;
use super::threads::{self, UNINTERRUPTED, cpu_time};

/// Leaving one call and entering the next, as measured in an empty loop of polls.
const CROSSING_IN_HALF_READINGS: u32 = 5;
/// After a rank has blocked, cold caches make its way back to the program up to this much slower.
const RETURN_AFTER_BLOCKING: Span = Span::from_nanos(300);
const CALIBRATION_RUNS: usize = 15;

/// What passes between two readings with nothing in between: the median of a few.
fn reading_cost(clock: impl Fn() -> Duration) -> Duration {
    let mut costs: [Duration; CALIBRATION_RUNS] = std::array::from_fn(|_| {
        let first = clock();
        clock().saturating_sub(first)
    });
    costs.sort_unstable();
    costs[CALIBRATION_RUNS / 2]
}

pub(crate) struct Stopwatch {
    enabled: bool,
    /// What passes between two calls with nothing in between.
    crossing_cost: Duration,
    cpu_cost: Duration,
    /// The thread that last called MPI, and its two clocks at one recent moment.
    thread: Pid,
    wall: Duration,
    cpu: Duration,
    running: bool,
    has_started: bool,
    /// The last computing after a poll that did not block.
    after_poll: Span,
}

impl Stopwatch {
    pub fn new(enabled: bool) -> Self {
        let thread = threads::current();
        let (wall_cost, cpu_cost) = (reading_cost(wall_time), reading_cost(|| cpu_time(thread)));
        Self {
            enabled,
            crossing_cost: wall_cost * CROSSING_IN_HALF_READINGS / 2,
            cpu_cost,
            thread,
            wall: Duration::ZERO,
            cpu: Duration::ZERO,
            running: false,
            has_started: false,
            after_poll: Span::ZERO,
        }
    }

    /// This thread leaves the library. Unless `others_call` MPI too, a new stretch starts for all.
    /// Returns the monotonic clock's reading, if it measures.
    pub fn start(&mut self, others_call: bool) -> Option<Duration> {
        if !self.enabled {
            if threads::are_several() {
                let ledger = threads::ledger();
                ledger.has_one_thread().then(threads::stop_using_ledger);
            }
            return None;
        }
        let (thread, is_first) = (
            threads::current(),
            !std::mem::replace(&mut self.has_started, true),
        );
        if threads::are_several() || thread != self.thread {
            self.running = false;
            let is_alone = threads::with_own_entry(|ledger, entry| {
                if !others_call {
                    ledger.count_all(cpu_time);
                    ledger.restart();
                }
                if is_first {
                    // No time is simulated until `MPI_Init` returns.
                    ledger.sums = Default::default();
                }
                ledger.leave_call(entry);
                let is_alone = ledger.has_one_thread() && !others_call;
                is_alone.then(threads::stop_using_ledger).is_some()
            });
            if !is_alone {
                return Some(wall_time());
            }
        }
        let wall = wall_time();
        if thread == self.thread && wall - self.wall < UNINTERRUPTED {
            (self.cpu, self.wall) = (self.cpu + (wall - self.wall), wall);
        } else {
            (self.thread, self.cpu, self.wall) = (thread, cpu_time(thread), wall_time());
        }
        self.running = true;
        threads::note_counted_until(Some(self.cpu));
        Some(self.wall)
    }

    /// This thread enters the library. Returns the stretch's computing that is not yet reported.
    pub fn stop(&mut self, wall: Option<Duration>) -> Span {
        if self.enabled && threads::are_several() {
            threads::with_own_entry(|ledger, entry| ledger.turn_to(entry, Doing::InCall));
        }
        let computed = self.lap_until(wall);
        self.running = false;
        threads::note_counted_until(None);
        computed
    }

    /// A real poll never blocks. So after one of ours has, a short burst of computing is taken to be
    /// no longer than the last that followed an ordinary poll.
    pub fn correct_after_poll(&mut self, measured: Span, has_blocked: bool) -> Span {
        if !has_blocked {
            self.after_poll = measured;
        }
        let warm = Span(measured.0.saturating_sub(RETURN_AFTER_BLOCKING.0));
        measured.min(warm.max(self.after_poll))
    }

    /// The computing since the start or the last lap. Any thread may call this.
    pub fn lap(&mut self) -> Span {
        self.lap_until(None)
    }

    /// `wall` is the present, if the caller has just read it.
    fn lap_until(&mut self, wall: Option<Duration>) -> Span {
        if !self.enabled {
            return Span::ZERO;
        }
        if threads::are_several() {
            let mut ledger = threads::ledger();
            ledger.count_all(cpu_time);
            return ledger.charge_all().saturating_sub(self.cpu_cost).into();
        }
        if !self.running {
            return Span::ZERO;
        }
        let wall = wall.unwrap_or_else(wall_time).max(self.wall);
        let elapsed = wall - std::mem::replace(&mut self.wall, wall);
        let mut computed = elapsed.saturating_sub(self.crossing_cost);
        if elapsed < UNINTERRUPTED && threads::current() == self.thread {
            self.cpu += elapsed;
        } else {
            let cpu = cpu_time(self.thread);
            computed = computed
                .min(cpu.saturating_sub(std::mem::replace(&mut self.cpu, cpu) + self.cpu_cost));
        }
        threads::note_counted_until(Some(self.cpu));
        computed.into()
    }
}
