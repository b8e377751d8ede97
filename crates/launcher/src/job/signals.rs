//! The signals that the launcher acts on.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::UnboundedSender;

use super::Event;
use crate::watchdog::{Interruption, Watchdog};

const ENDING: [(Signal, &str); 4] = [
    (Signal::INT, "SIGINT"),
    (Signal::TERM, "SIGTERM"),
    (Signal::HUP, "SIGHUP"),
    (Signal::QUIT, "SIGQUIT"),
];
const PASSED_ON: [Signal; 4] = [Signal::USR1, Signal::USR2, Signal::TSTP, Signal::CONT];

static HAS_DEBUGGER: AtomicBool = AtomicBool::new(false);

/// Ctrl-C reaches both us and gdb, and is meant for gdb.
pub fn leave_interrupts_to_debugger(has_debugger: bool) {
    HAS_DEBUGGER.store(has_debugger, Ordering::Relaxed);
}

/// The watchdog's thread listens, since ours may be blocked on a write to the log.
pub fn listen_for_ending(watchdog: &Watchdog) -> io::Result<()> {
    for (signal, name) in ENDING {
        if signal == Signal::HUP && under_nohup() {
            continue;
        }
        let interruption = Interruption {
            status: 128 + signal.as_raw() as u8,
            message: format!("interrupted by {name}"),
            signal,
        };
        let handle = watchdog.clone();
        on_signal(watchdog, signal, move || {
            if signal != Signal::INT || !HAS_DEBUGGER.load(Ordering::Relaxed) {
                handle.interrupt(interruption.clone())
            }
        })?;
    }
    Ok(())
}

pub(super) fn listen(watchdog: &Watchdog, events: &UnboundedSender<Event>) -> io::Result<()> {
    listen_for_ending(watchdog)?;
    for signal in PASSED_ON {
        let events = events.clone();
        on_signal(watchdog, signal, move || {
            _ = events.send(Event::Signal(signal))
        })?;
    }
    Ok(())
}

fn on_signal(watchdog: &Watchdog, kind: Signal, act: impl Fn() + Send + 'static) -> io::Result<()> {
    let _context = watchdog.runtime().enter();
    let mut arrivals = signal(SignalKind::from_raw(kind.as_raw()))?;
    tokio::spawn(async move {
        while arrivals.recv().await.is_some() {
            act();
        }
    });
    Ok(())
}

fn under_nohup() -> bool {
    // SAFETY: without a new action, the call only fills in the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
