//! The agent's processes and all that they start, none of which may outlive the agent.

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

pub struct Family {
    ranks: HashMap<Pid, ProcessId>,
    child_ended: unix::Signal,
    users_file_limit: Rlimit,
}

pub enum Reaped {
    Rank {
        process: ProcessId,
        wait_status: i32,
    },
    NobodyLeft,
}

impl Family {
    pub fn found() -> io::Result<Self> {
        if process::getpgrp() != process::getpid() {
            process::setpgid(None, None)?;
        }
        // Orphans become our children, so that even a daemon stays among our descendants.
        process::set_child_subreaper(Some(process::getpid()))?;
        kill_group_at_exit()?;
        Ok(Self {
            ranks: HashMap::new(),
            child_ended: unix::signal(SignalKind::child())?,
            users_file_limit: raise_file_limit(),
        })
    }

    pub fn start(&mut self, process: ProcessId, command: &mut Command) -> io::Result<Child> {
        let limit = self.users_file_limit;
        // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(move || {
                // What started the agent was shielded from the terminal's keys.
                for signal in [libc::SIGINT, libc::SIGTSTP] {
                    libc::signal(signal, libc::SIG_DFL);
                }
                process::set_parent_process_death_signal(Some(Signal::KILL))?;
                Ok(process::setrlimit(Resource::Nofile, limit)?)
            });
        }
        let child = command.spawn()?;
        self.ranks.insert(Pid::from_child(&child), process);
        Ok(child)
    }

    pub fn has_ranks(&self) -> bool {
        !self.ranks.is_empty()
    }

    /// Waits for a rank to end. Loses nothing if it is cancelled.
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
                Err(_) => return Reaped::NobodyLeft,
            }
        }
    }

    /// Returns how many processes took the signal.
    pub fn signal(&self, signal: Signal) -> usize {
        signal_descendants(process::getpid(), signal)
    }
}

/// Returns the limit as it was.
pub fn raise_file_limit() -> Rlimit {
    let limit = process::getrlimit(Resource::Nofile);
    // A small job does without, and a large one says that it ran out of files.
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
/// signals"). Only we hold this pipe, and both ends are armed, since either may close first.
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
