//! Finding and signalling everything that a process has started.

use std::collections::HashMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{Pid, Signal, kill_process};

/// Parents come before their children.
fn descendants(root: Pid) -> Vec<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let family = || {
            let child = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let stat = fs::read(entry.path().join("stat")).ok()?;
            // The command's name, in brackets, may hold anything. State and parent follow it.
            let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
            Some((
                Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)?,
                child,
            ))
        };
        if let Some((parent, child)) = family() {
            children.entry(parent).or_default().push(child);
        }
    }
    let mut found = children.remove(&root).unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    found
}

/// Returns how many processes took the signal.
pub fn signal_descendants(root: Pid, signal: Signal) -> usize {
    descendants(root)
        .into_iter()
        .filter(|&process| kill_process(process, signal).is_ok())
        .count()
}

/// Kills a child of ours that has not been waited for, and all that it has started.
pub fn kill_with_descendants(child: Pid) {
    for process in [vec![child], descendants(child)].concat() {
        // One that has just ended needs no killing.
        let _ = kill_process(process, Signal::KILL);
    }
}

/// The status that a shell would give.
pub fn shell_status(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1) as u8
}

/// Completes a sentence about a process: "exited with status 3".
pub fn describe_end(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with status {code}"),
        None => format!(
            "was killed by {}",
            status.to_string().replacen("signal:", "signal", 1)
        ),
    }
}
