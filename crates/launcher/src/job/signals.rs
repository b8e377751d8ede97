//! The signals that the launcher acts on.

use std::io;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::UnboundedSender;

use super::Event;

const ENDING: [(Signal, &str); 4] = [
    (Signal::INT, "SIGINT"),
    (Signal::TERM, "SIGTERM"),
    (Signal::HUP, "SIGHUP"),
    (Signal::QUIT, "SIGQUIT"),
];
const PASSED_ON: [Signal; 4] = [Signal::USR1, Signal::USR2, Signal::TSTP, Signal::CONT];

/// The name of a signal that ends the job.
pub fn ending(signal: Signal) -> Option<&'static str> {
    ENDING
        .iter()
        .find(|(ending, _)| *ending == signal)
        .map(|(_, name)| *name)
}

pub fn listen(events: &UnboundedSender<Event>) -> io::Result<()> {
    for kind in ENDING
        .map(|(signal, _)| signal)
        .into_iter()
        .chain(PASSED_ON)
    {
        if kind == Signal::HUP && under_nohup() {
            continue;
        }
        let (mut arrivals, events) = (signal(SignalKind::from_raw(kind.as_raw()))?, events.clone());
        tokio::spawn(async move {
            while arrivals.recv().await.is_some() && events.send(Event::Signal(kind)).is_ok() {}
        });
    }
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
