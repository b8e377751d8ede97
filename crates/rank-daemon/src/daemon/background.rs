//! The daemon's own thread, which serves the sockets while the program computes.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use smpi_mpi_core::ErrorClass;
use smpi_proto::clock;

use super::Daemon;
use super::abort::{abort, block_signals, give_up};
use super::reactor::Source;
use super::state::Job;
use crate::guest::environment::LibraryEnvironment;
use crate::guest::real_time::RealTime;
use crate::guest::{preload, threads};

/// A program that calls MPI often reads its messages itself, and waking for each would double
/// their cost. So this thread then ignores them for a while.
const NAP: Duration = Duration::from_millis(8);
const STACK_BYTES: usize = 512 << 10;

/// The thread starts with every signal blocked, so that the program's handlers never run on it.
pub(crate) fn spawn(daemon: &'static Daemon) -> io::Result<()> {
    let mask = block_signals();
    let thread = std::thread::Builder::new()
        .name("smpi-daemon".into())
        .stack_size(STACK_BYTES + reserved_stack_bytes())
        .spawn(|| run(daemon));
    // SAFETY: it is the mask that this thread had.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut()) };
    thread.map(drop)
}

/// glibc takes the program's thread-local data, which may be megabytes, out of each thread's stack.
fn reserved_stack_bytes() -> usize {
    type Minimum = unsafe extern "C" fn(*const libc::pthread_attr_t) -> usize;
    // SAFETY: that is the function's type, and it does not depend on what the attributes hold.
    unsafe {
        preload::find::<Minimum>(c"__pthread_get_minstack")
            .map_or(0, |minimum| minimum(&std::mem::zeroed()))
    }
}

/// Without this thread the job would hang, so its failure ends the job.
fn run(daemon: &Daemon) {
    let _environment = LibraryEnvironment::enter();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let _real_time = RealTime::begin();
        serve(daemon)
    }));
    match outcome {
        Ok(Ok(())) => {}
        Ok(Err(error)) => give_up(format_args!("the daemon cannot watch its sockets: {error}")),
        Err(_) => abort(
            ErrorClass::Intern as i32,
            "the daemon's thread has crashed, which is a bug in smpi",
        ),
    }
}

fn serve(daemon: &Daemon) -> io::Result<()> {
    daemon.lock().watch.background = Some(threads::current());
    let reactor = &daemon.reactor;
    let mut nap_end: Option<Instant> = None;
    let mut calls_seen = 0;
    loop {
        let ready = reactor.wait_in_background(nap_end.map(|_| NAP));
        let mut state = daemon.lock();
        let calling =
            std::mem::replace(&mut calls_seen, state.calls) != state.calls || state.inside > 0;
        let nap_is_over = nap_end.take_if(|end| *end <= clock::now()).is_some();
        match &mut state.job {
            Job::Joined(connections) if nap_is_over => connections.set_napping(false, reactor)?,
            Job::Joined(_) => {}
            _ => return Ok(()),
        }
        let frames_before = state.frames_from_peers;
        if !state.polling {
            state.serve(ready, reactor);
            state.flush(reactor);
            daemon.wake_blocked_threads(&state);
        } else if ready.has_any() {
            state.left_for_caller |= ready;
            reactor.ring_bell();
        }
        let has_data = ready.has(Source::Data) || state.frames_from_peers > frames_before;
        // The origin of a one-sided operation would have to wait out the nap.
        let naps = has_data && calling && !nap_is_over && !state.engine.exposes_windows();
        if let (true, None, Job::Joined(connections)) = (naps, nap_end, &mut state.job) {
            connections.set_napping(true, reactor)?;
            nap_end = Some(clock::now() + NAP);
        }
    }
}
