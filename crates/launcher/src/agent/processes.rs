//! Starts, signals and reaps an agent's ranks. Neither they nor their descendants outlive the agent.

use std::collections::HashMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::io::Errno;
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};
use smpi_mpi_core::group::ProcessId;
use tokio::signal::unix::{self, SignalKind};

use crate::process_tree::signal_descendants;

pub struct Processes {
    ranks: HashMap<Pid, ProcessId>,
    child_ended: unix::Signal,
    users_file_limit: Rlimit,
}

pub enum Reaped {
    Rank {
        process: ProcessId,
        wait_status: i32,
    },
    NoChildren,
}

impl Processes {
    /// Makes the agent the leader of a process group, which its ranks then join.
    pub fn new() -> io::Result<Self> {
        if process::getpgrp() != process::getpid() {
            process::setpgid(None, None)?;
        }
        // An orphan becomes our child, so that we can still find a process that has daemonised.
        process::set_child_subreaper(Some(process::getpid()))?;
        kill_group_at_exit()?;
        Ok(Self {
            ranks: HashMap::new(),
            child_ended: unix::signal(SignalKind::child())?,
            users_file_limit: raise_file_limit(),
        })
    }

    /// With `seconds`, an alarm ends the process, unless its program sets one of its own.
    pub fn start(
        &mut self,
        process: ProcessId,
        command: &mut Command,
        seconds: Option<u32>,
    ) -> io::Result<Child> {
        let limit = self.users_file_limit;
        // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(move || {
                // The agent was started with these signals ignored, and ranks must not inherit that.
                for signal in [libc::SIGINT, libc::SIGTSTP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                libc::alarm(seconds.unwrap_or(0));
                process::set_parent_process_death_signal(Some(Signal::KILL))?;
                Ok(process::setrlimit(Resource::Nofile, limit)?)
            });
        }
        let child = command.spawn()?;
        self.ranks.insert(Pid::from_child(&child), process);
        Ok(child)
    }

    pub fn running(&self) -> usize {
        self.ranks.len()
    }

    /// Waits for a rank to end. It is cancel safe.
    pub async fn reap(&mut self) -> Reaped {
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((child, status))) => {
                    if let Some(process) = self.ranks.remove(&child) {
                        return Reaped::Rank {
                            process,
                            wait_status: status.as_raw(),
                        };
                    }
                }
                Ok(None) => _ = self.child_ended.recv().await,
                Err(Errno::INTR) => {}
                Err(_) => return Reaped::NoChildren,
            }
        }
    }

    /// Signals every descendant, and returns how many there were.
    pub fn signal(&self, signal: Signal) -> usize {
        signal_descendants(process::getpid(), signal)
    }
}

/// Raises the soft limit on open files to the hard one, and returns the old limit.
pub fn raise_file_limit() -> Rlimit {
    let limit = process::getrlimit(Resource::Nofile);
    // A failure matters only to a large job, which then reports that it has run out of files.
    let _ = process::setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.maximum,
            ..limit
        },
    );
    limit
}

/// Has the kernel kill our process group when we die, even of SIGKILL.
///
/// When one end of a pipe closes, the kernel signals the owner of the other (fcntl(2), "Managing
/// signals"). Only we hold this pipe. Both ends send the signal, since either may close first.
fn kill_group_at_exit() -> io::Result<()> {
    const F_SETSIG: libc::c_int = 10;
    let group = process::getpid().as_raw_nonzero().get();
    let (reader, writer) = io::pipe()?;
    for end in [OwnedFd::from(reader), OwnedFd::from(writer)] {
        let settings = [
            (libc::F_SETOWN, -group),
            (F_SETSIG, libc::SIGKILL),
            (libc::F_SETFL, libc::O_ASYNC),
        ];
        for (setting, value) in settings {
            // SAFETY: the descriptor is open, and these settings take an integer.
            if unsafe { libc::fcntl(end.as_raw_fd(), setting, value) } == -1 {
                return Err(io::Error::last_os_error());
            }
        }
        std::mem::forget(end);
    }
    Ok(())
}
