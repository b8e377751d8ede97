//! Reads our standard input for rank 0, never more than one chunk ahead of its pipe.

use std::io;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use tokio::sync::mpsc::UnboundedSender;

use super::Event;

pub struct Input {
    requests: mpsc::Sender<()>,
}

impl Input {
    pub fn open(events: UnboundedSender<Event>) -> io::Result<Self> {
        let (requests, queue) = mpsc::channel();
        thread::Builder::new().name("input".into()).spawn(move || {
            keep_running_in_the_background();
            while queue.recv().is_ok() && events.send(Event::Input(read())).is_ok() {}
        })?;
        Ok(Self { requests })
    }

    /// An [`Event::Input`] follows.
    pub fn request(&self) {
        _ = self.requests.send(());
    }
}

/// No bytes mean the end.
fn read() -> Vec<u8> {
    let stdin = io::stdin();
    let in_background = || rustix::termios::tcgetpgrp(&stdin).is_ok();
    let mut bytes = Vec::with_capacity(1 << 16);
    loop {
        match rustix::io::read(&stdin, spare_capacity(&mut bytes)) {
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(Errno::IO) if in_background() => {}
            _ => return bytes,
        }
        thread::sleep(Duration::from_millis(50));
    }
}

/// A background job that reads its terminal is stopped, unless the reading thread blocks SIGTTIN.
/// Then the read fails, and can be tried again until the job is in the foreground.
fn keep_running_in_the_background() {
    // SAFETY: the set is initialised before it is used, and only this thread's mask changes.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGTTIN);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
}
