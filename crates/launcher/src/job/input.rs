//! Reads our standard input for rank 0, never more than one chunk ahead of its pipe.

use std::io;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use tokio::sync::mpsc::UnboundedSender;

use super::Event;

/// The most that is kept for a program that runs several times.
const MOST_KEPT_BYTES: usize = 1 << 30;

pub struct Input {
    requests: mpsc::Sender<()>,
    is_reading: bool,
    /// With `keeps`, all chunks so far. Otherwise at most the next.
    chunks: Vec<Vec<u8>>,
    keeps: bool,
    kept_bytes: usize,
    /// How many chunks the rank has had, if it is running.
    given: Option<usize>,
    is_wanted: bool,
}

impl Input {
    pub fn open(events: UnboundedSender<Event>, keeps: bool) -> io::Result<Self> {
        let (requests, queue) = mpsc::channel();
        thread::Builder::new().name("input".into()).spawn(move || {
            keep_running_in_the_background();
            while queue.recv().is_ok() && events.send(Event::Input(read())).is_ok() {}
        })?;
        Ok(Self {
            requests,
            is_reading: false,
            chunks: Vec::new(),
            keeps,
            kept_bytes: 0,
            given: None,
            is_wanted: false,
        })
    }

    pub fn note_start(&mut self) {
        (self.given, self.is_wanted) = (Some(0), true);
    }

    pub fn note_exit(&mut self) {
        self.given = None;
    }

    pub fn note_written(&mut self) {
        self.is_wanted = true;
    }

    /// Takes what an [`Event::Input`] has brought.
    pub fn add(&mut self, chunk: Vec<u8>) -> Result<()> {
        self.is_reading = false;
        self.kept_bytes += if self.keeps { chunk.len() } else { 0 };
        ensure!(
            self.kept_bytes <= MOST_KEPT_BYTES,
            "--precise keeps at most 1 GiB of standard input: let the program open the file"
        );
        self.chunks.push(chunk);
        Ok(())
    }

    /// The chunk that is due, if it is at hand. If it has to be read, an [`Event::Input`] follows.
    pub fn next_chunk(&mut self) -> Option<Vec<u8>> {
        let given = self.given.as_mut().filter(|_| self.is_wanted)?;
        let chunk = match self.keeps {
            true => self.chunks.get(*given).cloned(),
            false => self.chunks.pop(),
        };
        if chunk.is_some() {
            (*given, self.is_wanted) = (*given + 1, false);
        } else if !std::mem::replace(&mut self.is_reading, true) {
            _ = self.requests.send(());
        }
        chunk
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
