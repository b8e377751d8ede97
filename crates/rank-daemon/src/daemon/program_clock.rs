//! Answers the preloaded library that stands in for the program's clocks and sleeps.
//!
//! A thread that calls MPI lives in simulated time. Any other thread cannot write in the journal,
//! so its clock runs at real speed from the rank's latest reading, and it sleeps for real.

use std::cell::Cell;
use std::ffi::c_int;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use smpi_mpi_core::time::Moment;
use smpi_proto::clock::wall_time;
use smpi_proto::observation::Nondeterminism;

use super::call::has_called;
use super::outside_waits::WaitEnd;
use super::{Daemon, thread_events};
use crate::guest::environment::LibraryEnvironment;
use crate::guest::real_time::keeps_real_time;
use crate::guest::{observation, preload};

/// Set, to anything, in the environment of a rank that is to keep its real clocks.
pub const REAL_CLOCKS_VARIABLE: &str = "SMPI_REAL_CLOCKS";

/// Mirrors `enum reading` in `clocks.h`.
#[repr(C)]
#[derive(PartialEq)]
#[expect(dead_code, reason = "C makes the values")]
enum Reading {
    Exact,
    Estimate,
    ForDeadline,
}

/// Mirrors `struct hooks` in `clocks.h`.
#[repr(C)]
struct Hooks {
    now: extern "C" fn(Reading) -> i64,
    sleep: extern "C" fn(duration: i64) -> c_int,
    begin_wait: extern "C" fn(limit: i64),
    end_wait: extern "C" fn(limit: i64, WaitEnd),
    reach: extern "C" fn(moment: i64),
    waits_for_interpreter: extern "C" fn(),
    thread_origin: extern "C" fn() -> i64,
    thread_started: extern "C" fn(origin: i64),
    thread_joined: extern "C" fn(libc::pthread_t),
    epoch: i64,
    joined: i64,
}

/// Simulated minus real time at the rank's latest reading, in nanoseconds.
static OFFSET: AtomicI64 = AtomicI64::new(0);

thread_local! {
    static LAST_EXACT: Cell<i64> = const { Cell::new(0) };
    static LAST_ESTIMATE: Cell<i64> = const { Cell::new(0) };
}

/// `epoch` is the calendar time of the job's start, if the clock is simulated. `joined` is the
/// monotonic clock's reading from before the rank joined.
pub(crate) fn attach(epoch: Option<Duration>, joined: Duration) {
    note_reading(Moment::START);
    let epoch = epoch.filter(|_| std::env::var_os(REAL_CLOCKS_VARIABLE).is_none());
    let hooks = Hooks {
        now,
        sleep,
        begin_wait,
        end_wait,
        reach,
        waits_for_interpreter,
        thread_origin: thread_events::origin,
        thread_started: thread_events::started,
        thread_joined: thread_events::joined,
        epoch: epoch.map_or(0, |epoch| epoch.as_nanos() as i64),
        joined: joined.as_nanos() as i64,
    };
    // SAFETY: that function takes a pointer to `Hooks`.
    unsafe { preload::attach::<&Hooks>(c"smpi_attach_clocks", Box::leak(Box::new(hooks))) };
}

fn nanos(moment: Moment) -> i64 {
    (moment.0 / 1000) as i64
}

pub(crate) fn note_reading(now: Moment) {
    OFFSET.store(
        nanos(now) - wall_time().as_nanos() as i64,
        Ordering::Relaxed,
    );
}

/// Estimates never go back, although an exact reading may be behind the last of them.
fn estimate_at_least(time: i64) -> i64 {
    LAST_ESTIMATE.set(LAST_ESTIMATE.get().max(LAST_EXACT.get()).max(time));
    LAST_ESTIMATE.get()
}

/// The time for a thread that cannot ask the simulation.
pub(crate) fn estimate() -> Moment {
    let nanos = estimate_at_least(wall_time().as_nanos() as i64 + OFFSET.load(Ordering::Relaxed));
    Moment::START + duration(nanos).into()
}

/// `None` for the daemon's own code, and in a child of `fork`.
fn program() -> Option<&'static Daemon> {
    Daemon::get().filter(|_| !keeps_real_time())
}

/// `None` unless this thread may write in the journal now.
fn program_of_calling_thread() -> Option<&'static Daemon> {
    program().filter(|daemon| daemon.may_write_journal())
}

/// Runs `action` as if it were an MPI call, if this thread may write in the journal.
fn as_call<T>(
    function: &'static str,
    action: impl FnOnce(&Daemon) -> T + std::panic::UnwindSafe,
) -> Option<T> {
    let call = || {
        let daemon = program_of_calling_thread()?;
        let _environment = LibraryEnvironment::enter();
        let _call = daemon.enter(function, 0);
        Some(action(daemon))
    };
    catch_unwind(call).ok().flatten()
}

extern "C" fn now(reading: Reading) -> i64 {
    let Some(daemon) = program() else { return -1 };
    if reading == Reading::Exact
        && let Some(now) = as_call("clock_gettime", Daemon::elapsed)
    {
        LAST_EXACT.set(nanos(now));
        return nanos(now);
    }
    if reading == Reading::ForDeadline && daemon.may_write_journal() {
        return LAST_EXACT.get();
    }
    nanos(estimate())
}

fn duration(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.max(0) as u64)
}

extern "C" fn sleep(nanos: i64) -> c_int {
    as_call("sleep", |daemon| daemon.sleep(duration(nanos)))
        .is_some()
        .into()
}

extern "C" fn begin_wait(limit: i64) {
    if let Some(daemon) = program_of_calling_thread() {
        let _environment = LibraryEnvironment::enter();
        daemon.lock().begin_timed_wait(duration(limit));
    }
}

extern "C" fn end_wait(limit: i64, end: WaitEnd) {
    match program_of_calling_thread() {
        Some(daemon) => {
            let _environment = LibraryEnvironment::enter();
            let owed = daemon.lock().end_timed_wait(duration(limit), end);
            if !owed.is_zero() {
                as_call("sleep", |daemon| daemon.move_clock(owed));
            }
        }
        None if end == WaitEnd::TimedOut && program().is_some() => {
            estimate_at_least(estimate_at_least(0) + limit);
        }
        None => {}
    }
}

extern "C" fn reach(moment: i64) {
    as_call("sleep", |daemon| {
        daemon.move_clock(duration(moment - nanos(daemon.elapsed())))
    });
    estimate_at_least(moment);
}

extern "C" fn waits_for_interpreter() {
    if has_called() {
        observation::note(Nondeterminism::InterpreterLock);
    }
}
