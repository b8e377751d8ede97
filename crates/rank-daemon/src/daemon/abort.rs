//! Ends the whole job from one rank.
//!
//! Programs call `MPI_Abort` from signal handlers, and the signal may have interrupted the daemon,
//! `malloc` or `printf` while it held a lock. So an alarm is set first, with calls that are safe in a
//! handler, and ends the process if reporting to the launcher does not.

use std::cell::Cell;
use std::ffi::c_int;
use std::fmt::Display;
use std::io::{Cursor, Write};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::time::Duration;

use smpi_proto::clock;
use smpi_proto::frames::ToCoordinator;

use super::sites::{self, Caller};
use super::state::Job;
use super::{Daemon, call};
use crate::guest::real_time::keeps_real_time;

/// How long the launcher has to confirm that it knows the cause.
const REPORT_LIMIT: Duration = Duration::from_secs(1);
const ALARM_SECONDS: u32 = 2;
/// Without the launcher, a longer cause is cut.
const MESSAGE_BYTES: usize = 2048;

unsafe extern "C" {
    pub(crate) static stdout: *mut libc::FILE;
}

/// What the process prints and exits with if the launcher cannot be told.
struct Ending {
    status: c_int,
    message: Cursor<[u8; MESSAGE_BYTES]>,
}

static ENDING: OnceLock<Ending> = OnceLock::new();

thread_local! {
    static BLAMED: Cell<Option<Caller>> = const { Cell::new(None) };
}

/// If `action` aborts, the message names this call: a function, and its return address.
pub fn with_blame<T>(caller: (&'static str, usize), action: impl FnOnce() -> T) -> T {
    let outer = BLAMED.replace(Some(caller));
    let result = action();
    BLAMED.set(outer);
    result
}

/// Ends the job, or only this process if it is in none.
pub fn abort(code: i32, cause: impl Display) -> ! {
    block_signals();
    let ending = ENDING.get_or_init(|| Ending::new(code, &cause));
    extern "C" fn on_alarm(_: c_int) {
        ENDING.wait().print_and_exit()
    }
    set_alarm(on_alarm);
    // SAFETY: C's stream is valid for the life of the process. Flushing all streams instead would
    // wait for one that another thread is reading.
    unsafe { libc::fflush(stdout) };
    let report = |daemon: &Daemon| {
        let caller = BLAMED
            .get()
            .or(Some(call::caller()))
            .filter(|(_, address)| *address != 0);
        daemon.say_last_words(|| ToCoordinator::Abort {
            code,
            cause: cause.to_string(),
            site: caller.map(|caller| sites::describe(caller, daemon.schedule.is_some())),
        })
    };
    if Daemon::get().is_some_and(report) {
        exit(ending.status);
    }
    if Daemon::get().is_none() {
        // SAFETY: a null stream means all of them.
        unsafe { libc::fflush(std::ptr::null_mut()) };
    }
    ending.print_and_exit()
}

/// Ends the process when the job cannot be reached any more.
pub(crate) fn give_up(cause: impl Display) -> ! {
    Ending::new(1, cause).print_and_exit()
}

impl Ending {
    /// Allocates nothing.
    fn new(code: i32, cause: impl Display) -> Self {
        let mut message = Cursor::new([0; MESSAGE_BYTES]);
        if writeln!(message, "smpi: {cause}").is_err() {
            message.get_mut()[MESSAGE_BYTES - 1] = b'\n';
        }
        // A status has eight bits, and a code such as 256 must not read as success.
        let status = if code != 0 && code % 256 == 0 {
            1
        } else {
            code
        };
        Self { status, message }
    }

    fn print_and_exit(&self) -> ! {
        let message = &self.message.get_ref()[..self.message.position() as usize];
        // SAFETY: the pointer and length are a slice's. Rust's `stderr` would take a lock.
        unsafe { libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len()) };
        exit(self.status)
    }
}

impl Daemon {
    /// True if the launcher has confirmed. The lock is never released, so that the program's other
    /// threads cannot add failures of their own.
    pub(super) fn say_last_words(&self, words: impl FnOnce() -> ToCoordinator) -> bool {
        if keeps_real_time() && self.state.try_lock().is_err() {
            // A signal has interrupted the daemon's code, and this thread may hold the lock itself.
            return false;
        }
        let words = words();
        let mut state = std::mem::ManuallyDrop::new(self.lock());
        state.passes.finish();
        if !matches!(state.job, Job::Joined(_)) {
            return false;
        }
        state.send_journal();
        state.tell_coordinator(&words);
        let deadline = clock::now() + REPORT_LIMIT;
        while !state.abort_noted && clock::now() < deadline {
            state.flush(&self.reactor);
            let ready = self.reactor.wait_briefly();
            state.serve(ready, &self.reactor);
        }
        state.abort_noted
    }
}

/// Blocks every signal on this thread, and returns the mask that it had.
pub(crate) fn block_signals() -> libc::sigset_t {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the first call fills one set, and the second the other.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        before.assume_init()
    }
}

/// The process is ending, so the program has no more use for `SIGALRM`.
pub(super) fn set_alarm(on_alarm: extern "C" fn(c_int)) {
    let mut alarm = MaybeUninit::uninit();
    // SAFETY: the handler only ends the process, and the set is filled before it is used. Ignoring
    // the signal first discards one that the program's own timer left pending.
    unsafe {
        libc::signal(libc::SIGALRM, libc::SIG_IGN);
        libc::alarm(ALARM_SECONDS);
        libc::signal(libc::SIGALRM, on_alarm as *const () as libc::sighandler_t);
        libc::sigemptyset(alarm.as_mut_ptr());
        libc::sigaddset(alarm.as_mut_ptr(), libc::SIGALRM);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, alarm.as_ptr(), std::ptr::null_mut());
    }
}

/// Runs none of the program's exit handlers, which may call MPI, nor a sanitizer's, which `_exit` would.
pub(super) fn exit(status: c_int) -> ! {
    // SAFETY: it takes any status.
    unsafe { libc::syscall(libc::SYS_exit_group, status) };
    unreachable!("exit_group does not return")
}
