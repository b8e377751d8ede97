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

use crate::call::keeps_real_time;
use crate::{Daemon, preload, threads};

/// Set, to anything, in the environment of a rank that is to keep its real clocks.
pub const REAL_CLOCKS_VARIABLE: &str = "SMPI_REAL_CLOCKS";

/// Mirrors `enum reading` in `clocks.c`.
#[repr(C)]
#[derive(PartialEq)]
#[expect(dead_code, reason = "C makes the values")]
enum Reading {
    Exact,
    Estimate,
    ForDeadline,
}

/// Mirrors `struct hooks` in `clocks.c`.
#[repr(C)]
struct Hooks {
    now: extern "C" fn(Reading) -> i64,
    sleep: extern "C" fn(duration: i64) -> c_int,
    reach: extern "C" fn(moment: i64),
    thread_started: extern "C" fn(),
    epoch: i64,
}

/// Simulated minus real time at the rank's latest reading, in nanoseconds.
static OFFSET: AtomicI64 = AtomicI64::new(0);

thread_local! {
    static LAST_EXACT: Cell<i64> = const { Cell::new(0) };
    static LAST_ESTIMATE: Cell<i64> = const { Cell::new(0) };
}

/// `epoch` is the calendar time of the job's start, if the clock is simulated.
pub(crate) fn attach(epoch: Option<Duration>) {
    note_reading(Moment::START);
    let epoch = epoch.filter(|_| std::env::var_os(REAL_CLOCKS_VARIABLE).is_none());
    let hooks = Hooks {
        now,
        sleep,
        reach,
        thread_started,
        epoch: epoch.map_or(0, |epoch| epoch.as_nanos() as i64),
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

/// `None` for the daemon's own code, and in a child of `fork`.
fn program() -> Option<&'static Daemon> {
    Daemon::get().filter(|_| !keeps_real_time())
}

/// Runs `action` as if it were an MPI call, if this thread may write in the journal.
fn as_call<T>(
    function: &'static str,
    action: impl FnOnce(&Daemon) -> T + std::panic::UnwindSafe,
) -> Option<T> {
    let call = || {
        let daemon = program().filter(|daemon| daemon.may_call_on_programs_behalf())?;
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
    if reading == Reading::ForDeadline && daemon.may_call_on_programs_behalf() {
        return LAST_EXACT.get();
    }
    estimate_at_least(wall_time().as_nanos() as i64 + OFFSET.load(Ordering::Relaxed))
}

extern "C" fn sleep(duration: i64) -> c_int {
    as_call("sleep", |daemon| {
        daemon.sleep(Duration::from_nanos(duration as u64))
    })
    .is_some()
    .into()
}

extern "C" fn reach(moment: i64) {
    as_call("sleep", |daemon| {
        daemon.sleep(Duration::from_nanos(
            (moment - nanos(daemon.elapsed())).max(0) as u64,
        ))
    });
    estimate_at_least(moment);
}

extern "C" fn thread_started() {
    if Daemon::get().is_some() {
        threads::track_current();
    }
}
