//! The command that starts a machine's agent.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{self, Resource, Rlimit, Signal};

use super::{Access, Launcher, Machine, MachineArgs, slurm};
use crate::agent::protocol::{AGENT_FLAG, Variables};

/// Variables that describe one machine or one login, and so are not sent to another. Each is a
/// prefix of `NAME=`.
const VARIABLES_OF_A_LOGIN: [&str; 7] = [
    "DBUS_SESSION_",
    "DISPLAY=",
    "HOSTNAME=",
    "KRB5CCNAME=",
    "SSH_",
    "XAUTHORITY=",
    "XDG_RUNTIME_DIR=",
];

pub fn command(machine: &Machine, flags: &MachineArgs, file_limit: Rlimit) -> Result<Command> {
    let ours = env::current_exe().context("cannot find our own executable")?;
    let theirs = flags.remote_launcher.as_ref().unwrap_or(&ours);
    let program = |default| {
        flags
            .launcher_exec
            .as_ref()
            .map_or(OsStr::new(default), AsRef::as_ref)
    };
    let mut command = match machine.access {
        Access::Local => Command::new(&ours),
        Access::Slurm { het_group } => slurm::srun(program("srun"), &machine.name, het_group),
        Access::RemoteShell => {
            let mut command = Command::new(match (&flags.rsh, flags.launcher) {
                (Some(rsh), _) => rsh.0[0].as_ref(),
                (None, Some(Launcher::Rsh)) => program("rsh"),
                (None, _) => program("ssh"),
            });
            command.args(flags.rsh.iter().flat_map(|rsh| &rsh.0[1..]));
            command.arg(&machine.name);
            command
        }
    };
    match machine.access {
        // In a process group of its own, it gets no signal from the terminal: we pass those on.
        Access::Local => command.process_group(0),
        Access::Slurm { .. } => command.process_group(0).arg(theirs),
        // ssh stays in our group, so that it can ask for a password on the terminal.
        Access::RemoteShell => command.arg(quoted(theirs.as_os_str())?),
    };
    command.arg(AGENT_FLAG);
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            // Ctrl-C and Ctrl-Z must not stop ssh. It installs no handler for an ignored signal.
            for signal in [libc::SIGINT, libc::SIGTSTP] {
                libc::signal(signal, libc::SIG_IGN);
            }
            // Otherwise a login that hangs would outlive a launcher that is killed.
            process::set_parent_process_death_signal(Some(Signal::TERM))?;
            Ok(process::setrlimit(Resource::Nofile, file_limit)?)
        });
    }
    Ok(command)
}

/// The variables that the ranks need and the agent does not inherit. They are sent in a frame, so
/// that no shell alters them and no command line shows them.
pub fn environment(machine: &Machine) -> Variables {
    let travels = |(name, _): &(OsString, OsString)| {
        let assignment = [name.as_bytes(), b"="].concat();
        !VARIABLES_OF_A_LOGIN
            .iter()
            .any(|start| assignment.starts_with(start.as_bytes()))
    };
    match machine.access {
        Access::RemoteShell => env::vars_os().filter(travels).collect(),
        Access::Slurm { .. } => slurm::withheld_variables(),
        Access::Local => Vec::new(),
    }
}

/// Quotes a path for the remote shell. An ordinary path stays as it is, so that a command that
/// runs no shell, such as `docker exec`, works too.
fn quoted(path: &OsStr) -> Result<OsString> {
    Ok(OsString::from_vec(
        shlex::bytes::try_quote(path.as_bytes())?.into_owned(),
    ))
}
