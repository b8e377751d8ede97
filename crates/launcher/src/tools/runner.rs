//! Runs `smpi-launch` any number of times, each time with the same standard input.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};

use crate::job::signals::{leave_interrupts_to_debugger, listen_for_ending};
use crate::watchdog::Watchdog;

const MOST_INPUT_BYTES: usize = 1 << 30;

pub struct Runner {
    launcher: PathBuf,
    is_interactive: bool,
    watchdog: Watchdog,
    shared: Arc<(Mutex<Shared>, Condvar)>,
}

#[derive(Default)]
struct Shared {
    running: Vec<Pid>,
    input: Vec<u8>,
    has_input_ended: bool,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Runner {
    /// A run that `is_interactive` gets our own input, and decides what Ctrl-C means.
    pub fn new(is_interactive: bool) -> Result<Self> {
        let launcher = env::current_exe()?.with_file_name("smpi-launch");
        let (watchdog, shared) = (
            Watchdog::start("smpi", None)?,
            Arc::<(Mutex<Shared>, Condvar)>::default(),
        );
        let (for_signals, for_input) = (Arc::clone(&shared), Arc::clone(&shared));
        watchdog.on_interruption(move |cause| {
            (lock(&for_signals.0).running.iter())
                .for_each(|job| _ = kill_process(*job, cause.signal));
        });
        listen_for_ending(&watchdog)?;
        leave_interrupts_to_debugger(is_interactive);
        if !is_interactive {
            thread::Builder::new().spawn(move || keep_input(&for_input))?;
        }
        Ok(Self {
            launcher,
            is_interactive,
            watchdog,
            shared,
        })
    }

    /// After a signal, the error is an [`crate::watchdog::Interruption`].
    pub fn run(
        &self,
        words: &[OsString],
        stdout: impl Into<Stdio>,
        stderr: impl Into<Stdio>,
    ) -> Result<ExitStatus> {
        let stdin = if self.is_interactive {
            Stdio::inherit()
        } else {
            Stdio::piped()
        };
        let mut command = Command::new(&self.launcher);
        command
            .args(words)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr);
        // SAFETY: the closure only makes a system call, which is allowed between fork and exec.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
        let mut shared = lock(&self.shared.0);
        self.watchdog.interruption().map_or(Ok(()), Err)?;
        let mut child =
            (command.spawn()).with_context(|| format!("cannot run {}", self.launcher.display()))?;
        // It holds our copies of the child's output.
        drop(command);
        let job = Pid::from_child(&child);
        shared.running.push(job);
        drop(shared);

        let (pipe, shared) = (child.stdin.take(), Arc::clone(&self.shared));
        thread::Builder::new().spawn(move || pipe.map(|pipe| feed(&shared, job, pipe)))?;
        let status = child.wait();
        let mut shared = lock(&self.shared.0);
        shared.running.retain(|other| *other != job);
        self.shared.1.notify_all();
        self.watchdog.interruption().map_or(Ok(()), Err)?;
        ensure!(
            shared.input.len() <= MOST_INPUT_BYTES,
            "the standard input has more than {} GiB, which is too much to give to each run",
            MOST_INPUT_BYTES >> 30
        );
        Ok(status?)
    }
}

/// Nobody could type the same for each run, so a terminal counts as empty.
fn keep_input((shared, changed): &(Mutex<Shared>, Condvar)) {
    let mut chunk = [0; 1 << 16];
    while !io::stdin().is_terminal()
        && lock(shared).input.len() <= MOST_INPUT_BYTES
        && let Ok(length @ 1..) = io::stdin().read(&mut chunk)
    {
        lock(shared).input.extend_from_slice(&chunk[..length]);
        changed.notify_all();
    }
    lock(shared).has_input_ended = true;
    changed.notify_all();
}

fn feed((shared, changed): &(Mutex<Shared>, Condvar), job: Pid, mut pipe: ChildStdin) {
    let mut written = 0;
    loop {
        let waits = |it: &mut Shared| {
            it.input.len() == written && !it.has_input_ended && it.running.contains(&job)
        };
        let state =
            (changed.wait_while(lock(shared), waits)).unwrap_or_else(PoisonError::into_inner);
        let chunk = state.input[written..state.input.len().min(written + (1 << 16))].to_vec();
        drop(state);
        written += chunk.len();
        if chunk.is_empty() || pipe.write_all(&chunk).is_err() {
            return;
        }
    }
}

/// The last lines of a run's output, each indented and after a line feed.
pub fn last_lines(output: &[u8], count: usize) -> String {
    let output = String::from_utf8_lossy(&output[output.len().saturating_sub(count * 400)..]);
    let lines: Vec<_> = output
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let last = lines[lines.len().saturating_sub(count)..].iter();
    last.map(|line| {
        format!(
            "\n    {}",
            line.replace(|c: char| c.is_control() && c != '\t', "?")
        )
    })
    .collect()
}
