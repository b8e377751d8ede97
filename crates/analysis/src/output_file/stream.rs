//! An output that is not replaced but written to: a pipe, a device, or a descriptor of ours.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, RawFd};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::pipe::PIPE_BUF;

/// A reader that takes nothing for this long counts as stalled.
const STALL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 200_000_000,
};

static WAITS_FOR_READERS: AtomicBool = AtomicBool::new(true);

/// From now on, an output whose reader has stalled fails, so that the command can end.
pub fn stop_waiting_for_readers() {
    WAITS_FOR_READERS.store(false, Ordering::Relaxed);
}

pub struct Stream(File);

impl Stream {
    /// Standard output and error are duplicated: opened anew, a file would have a second write
    /// position, and a socket would not open at all.
    pub fn open(path: &Path, descriptor: Option<RawFd>) -> io::Result<Self> {
        Ok(Self(match descriptor {
            Some(1) => io::stdout().as_fd().try_clone_to_owned()?.into(),
            Some(2) => io::stderr().as_fd().try_clone_to_owned()?.into(),
            _ => File::options().append(true).open(path)?,
        }))
    }
}

impl Write for Stream {
    /// Other processes may share the descriptor, so it cannot be made nonblocking. But a pipe that
    /// has room takes `PIPE_BUF` bytes without blocking.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match poll(&mut [PollFd::new(&self.0, PollFlags::OUT)], Some(&STALL)) {
                Ok(0) if !WAITS_FOR_READERS.load(Ordering::Relaxed) => {
                    return Err(io::Error::other("its reader has stalled"));
                }
                Ok(0) | Err(Errno::INTR) => {}
                _ => match self.0.write(&bytes[..bytes.len().min(PIPE_BUF)]) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    written => return written,
                },
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
