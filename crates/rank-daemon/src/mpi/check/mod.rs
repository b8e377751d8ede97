//! The rules of MPI that only `smpi check` enforces, as far as one rank can tell.

mod buffers;
mod collective;
mod overlaps;
pub(super) mod own_memory;

use std::sync::atomic::{AtomicBool, Ordering};

pub use smpi_mpi_core::check::Class;
use smpi_mpi_core::check::{Fact, Signature};

pub(super) use self::buffers::{Lease, is_readable, lease};
pub(super) use self::collective::{
    Described, Turn, describe_collective, describe_edges, require_alike,
};
use super::lifecycle::has_used_sessions;
use super::{Buffer, ThreadLevel, is_main_thread, thread_level};
use crate::Daemon;
pub use crate::daemon::checks::Origin;
use crate::daemon::checks::declare;

/// Any thread may call these at any level.
const FOR_ANY_THREAD: [&str; 2] = ["MPI_Is_thread_main", "MPI_Query_thread"];

static IS_ON: AtomicBool = AtomicBool::new(false);

pub(super) fn start(daemon: &Daemon) {
    IS_ON.store(daemon.schedule().is_some(), Ordering::Relaxed);
}

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Each side is a call, with what it does.
pub fn report(class: Class, text: impl FnOnce() -> String, sides: &[(&Origin, &str)]) {
    Daemon::get().inspect(|daemon| daemon.report(class, text, sides));
}

/// For a mistake of the present call alone.
pub(super) fn report_here(class: Class, text: impl FnOnce() -> String) {
    report(class, text, &[(&Origin::of_this_call(), "")]);
}

/// Call it directly before the send or the receive is posted.
#[inline]
pub(super) fn declare_types(buffer: &Buffer) {
    if is_on() {
        declare(Fact::Typed(Signature::of(
            buffer.layout(),
            buffer.size() as u64,
        )));
    }
}

/// For a call that this thread has entered. Keep the result until the call returns.
pub fn enter_call(daemon: &Daemon, function: &str) -> impl Drop + use<> {
    check_thread(daemon, function);
    own_memory::Call::enter()
}

fn check_thread(daemon: &Daemon, function: &str) {
    let level = thread_level();
    if has_used_sessions() || FOR_ANY_THREAD.contains(&function) {
        return;
    }
    if function == "MPI_Finalize" && matches!(is_main_thread(), Ok(false)) {
        let text = || "a thread other than the one that initialised MPI finalises it".into();
        return report_here(Class::ThreadLevel, text);
    }
    let deed = match level {
        ThreadLevel::Single | ThreadLevel::Funneled if matches!(is_main_thread(), Ok(false)) => {
            "a thread other than the main one calls MPI"
        }
        ThreadLevel::Serialized if daemon.threads_in_calls() > 1 => {
            "two threads are in MPI at once"
        }
        _ => return,
    };
    report_here(Class::ThreadLevel, || {
        format!("{deed}, but the program has asked for {}", level.name())
    });
}
