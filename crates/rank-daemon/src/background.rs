//! The daemon's own thread, which serves the sockets while the program computes.

use std::io;
use std::mem::MaybeUninit;
use std::time::{Duration, Instant};

use smpi_proto::clock;

use crate::call::RealTime;
use crate::reactor::Source;
use crate::state::Job;
use crate::{Daemon, threads};

/// A program that calls MPI often reads its messages itself, and waking for each would double
/// their cost. So this thread then ignores them for a while.
const NAP: Duration = Duration::from_millis(8);
const STACK_BYTES: usize = 512 << 10;

/// The thread starts with every signal blocked, so that the program's handlers never run on it.
pub(crate) fn spawn(daemon: &'static Daemon) -> io::Result<()> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first call fills one set and the second the other.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let thread = std::thread::Builder::new()
        .name("smpi-daemon".into())
        .stack_size(STACK_BYTES)
        .spawn(|| {
            let _real_time = RealTime::begin();
            if let Err(error) = serve(daemon) {
                crate::joining::give_up(&format!("the daemon cannot watch its sockets: {error}"));
            }
        });
    // SAFETY: the set was filled above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    thread.map(drop)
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
        let Job::Joined(wires) = &state.job else {
            return Ok(());
        };
        if nap_end.take_if(|end| *end <= clock::now()).is_some() {
            reactor.add_to_background(&wires.data, Source::Data)?;
        } else if ready.has(Source::Data) && calling && nap_end.is_none() {
            reactor.remove_from_background(&wires.data)?;
            nap_end = Some(clock::now() + NAP);
        }
        if state.polling {
            state.left_for_caller |= ready;
        } else {
            state.serve(ready, reactor);
            state.flush(reactor);
            daemon.wake_sleepers(&state);
        }
    }
}
