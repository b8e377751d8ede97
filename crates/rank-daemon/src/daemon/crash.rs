//! Tells the launcher where a rank crashed.
//!
//! Only signals that would kill the process anyway get our handler, and they still kill it. As in
//! an abort, an alarm comes first, since the crash may have happened under a lock.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, Ordering};

use smpi_proto::frames::ToCoordinator;

use super::abort::{block_signals, set_alarm};
use super::{Daemon, sites};
use crate::guest::environment::LibraryEnvironment;
use crate::guest::real_time::keeps_real_time;

const SIGNALS: [c_int; 5] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGABRT,
];
const MOST_FRAMES: usize = 32;

static SIGNAL: AtomicI32 = AtomicI32::new(0);

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(*mut c_void, *mut Frames) -> c_int,
        frames: *mut Frames,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, was_interrupted: *mut c_int) -> usize;
}

/// Each is an address just after an instruction, as a return address is.
#[repr(C)]
struct Frames {
    addresses: [usize; MOST_FRAMES],
    count: usize,
}

pub(super) fn watch() {
    for signal in SIGNALS {
        // SAFETY: zero bytes are a valid action, and the handler has the type that the flags say.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                (action.sa_sigaction, action.sa_flags) = (on_crash as *const () as usize, 0);
                libc::sigaction(signal, &raw const action, std::ptr::null_mut());
            }
        }
    }
}

extern "C" fn on_crash(signal: c_int) {
    block_signals();
    let is_first = SIGNAL
        .compare_exchange(0, signal, Ordering::SeqCst, Ordering::SeqCst)
        .is_ok();
    if let Some(daemon) = Daemon::get().filter(|_| is_first && !keeps_real_time()) {
        set_alarm(die);
        let _environment = LibraryEnvironment::enter();
        let mut frames = Frames {
            addresses: [0; MOST_FRAMES],
            count: 0,
        };
        // SAFETY: the visitor takes the pointer for `Frames`, which it is.
        unsafe { _Unwind_Backtrace(add_frame, &raw mut frames) };
        let addresses = frames.addresses[..frames.count].iter();
        daemon.say_last_words(|| {
            ToCoordinator::Crash(
                addresses
                    .map(|it| sites::describe(("", *it), false))
                    .collect(),
            )
        });
    }
    die(signal);
}

/// Leaves out the frames of the handler.
extern "C" fn add_frame(context: *mut c_void, frames: *mut Frames) -> c_int {
    let mut was_interrupted = 0;
    // SAFETY: both pointers are those that the unwinder was given, or gives.
    let (address, frames) = unsafe {
        (
            _Unwind_GetIPInfo(context, &raw mut was_interrupted),
            &mut *frames,
        )
    };
    if (frames.count > 0 || was_interrupted != 0) && address != 0 {
        frames.addresses[frames.count] = address + was_interrupted as usize;
        frames.count += 1;
    }
    c_int::from(frames.count == MOST_FRAMES)
}

extern "C" fn die(_: c_int) {
    let signal = SIGNAL.load(Ordering::SeqCst);
    // SAFETY: zero bytes are an empty set, and all these calls are safe in a handler.
    unsafe {
        let mut only: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&raw mut only, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raw const only, std::ptr::null_mut());
        libc::raise(signal);
    }
}
