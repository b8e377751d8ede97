//! The command that starts a machine's agent.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{self, Resource, Rlimit, Signal};

use super::{Access, Machine, MachineArgs, slurm};
use crate::agent::protocol::{AGENT_FLAG, Variables};

/// Starts of the names of variables that describe a machine or a login to it.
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
    let mut command = match machine.access {
        Access::Local => Command::new(&ours),
        Access::Slurm => slurm::srun(&machine.name),
        Access::RemoteShell => {
            let words = flags
                .rsh
                .as_ref()
                .map_or(vec!["ssh".into()], |rsh| rsh.0.clone());
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]).arg(&machine.name);
            command
        }
    };
    match machine.access {
        // Out of reach of the terminal's keys, which are ours to act on.
        Access::Local => command.process_group(0),
        Access::Slurm => command.process_group(0).arg(theirs),
        // It stays in our group, where it may ask for a password.
        Access::RemoteShell => command.arg(quoted(theirs.as_os_str())?),
    };
    command.arg(AGENT_FLAG);
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            // ssh leaves ignored signals ignored.
            for signal in [libc::SIGINT, libc::SIGTSTP] {
                libc::signal(signal, libc::SIG_IGN);
            }
            // A login that hangs would not notice our death by itself.
            process::set_parent_process_death_signal(Some(Signal::TERM))?;
            Ok(process::setrlimit(Resource::Nofile, file_limit)?)
        });
    }
    Ok(command)
}

/// What the agent does not inherit. It travels in frames, where no shell can alter or show it.
pub fn environment(machine: &Machine) -> Variables {
    let travels = |(name, _): &(OsString, OsString)| {
        let assignment = [name.as_bytes(), b"="].concat();
        !VARIABLES_OF_A_LOGIN
            .iter()
            .any(|start| assignment.starts_with(start.as_bytes()))
    };
    match machine.access {
        Access::RemoteShell => env::vars_os().filter(travels).collect(),
        Access::Local | Access::Slurm => Vec::new(),
    }
}

/// For the remote shell. An ordinary path stays as it is, and so also suits `docker exec`.
fn quoted(path: &OsStr) -> Result<OsString> {
    Ok(OsString::from_vec(
        shlex::bytes::try_quote(path.as_bytes())?.into_owned(),
    ))
}
