//! A job that a test talks to while it runs, and that must leave nothing behind.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::Outcome;

pub struct Job {
    launcher: Child,
    stdout: Option<BufReader<ChildStdout>>,
    /// A variable that all the job's processes inherit.
    mark: String,
}

impl Job {
    pub fn start(command: &mut Command) -> Self {
        static JOBS: AtomicU32 = AtomicU32::new(0);
        let id = format!(
            "{}-{}",
            std::process::id(),
            JOBS.fetch_add(1, Ordering::Relaxed)
        );
        command.env("TEST_JOB", &id).stdin(Stdio::piped());
        let mut launcher = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout = launcher.stdout.take().map(BufReader::new);
        Self {
            launcher,
            stdout,
            mark: format!("TEST_JOB={id}"),
        }
    }

    /// Standard output up to and including this byte.
    pub fn read_until(&mut self, end: u8) -> String {
        let mut text = Vec::new();
        self.stdout
            .as_mut()
            .unwrap()
            .read_until(end, &mut text)
            .unwrap();
        assert_eq!(
            text.last(),
            Some(&end),
            "the output ended: {}",
            self.stderr()
        );
        String::from_utf8(text).unwrap()
    }

    pub fn read_lines(&mut self, count: usize) -> Vec<String> {
        (0..count)
            .map(|_| self.read_until(b'\n').trim_end().into())
            .collect()
    }

    pub fn write(&mut self, text: &str) {
        self.launcher
            .stdin
            .as_mut()
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    pub fn close_stdout(&mut self) {
        self.stdout = None;
    }

    pub fn launcher(&self) -> Pid {
        Pid::from_child(&self.launcher)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.launcher(), signal).unwrap();
    }

    /// The job's live processes, each with its command line.
    pub fn processes(&self) -> Vec<(Pid, String)> {
        let process = |entry: fs::DirEntry| {
            let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let variables = fs::read(entry.path().join("environ")).ok()?;
            variables
                .split(|&byte| byte == 0)
                .find(|variable| *variable == self.mark.as_bytes())?;
            let words = fs::read(entry.path().join("cmdline")).ok()?;
            Some((
                id,
                String::from_utf8_lossy(&words)
                    .replace('\0', " ")
                    .trim_end()
                    .to_owned(),
            ))
        };
        fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(process)
            .collect()
    }

    pub fn agents(&self) -> Vec<Pid> {
        let is_agent =
            |(_, words): &(Pid, String)| *words == format!("{} --agent", super::LAUNCHER);
        self.processes()
            .into_iter()
            .filter(is_agent)
            .map(|(id, _)| id)
            .collect()
    }

    /// Waits for the launcher, and asserts that no other process is left.
    pub fn finish(mut self) -> Outcome {
        drop(self.launcher.stdin.take());
        let mut stdout = String::new();
        if let Some(pipe) = &mut self.stdout {
            pipe.read_to_string(&mut stdout).unwrap();
        }
        let stderr = self.stderr();
        let status = self.launcher.wait().unwrap().code();
        eventually("the job's processes are gone", || {
            self.processes().is_empty()
        });
        Outcome {
            status,
            stdout,
            stderr,
        }
    }

    fn stderr(&mut self) -> String {
        let mut text = String::new();
        self.launcher
            .stderr
            .as_mut()
            .unwrap()
            .read_to_string(&mut text)
            .unwrap();
        text
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        for (process, _) in self.processes() {
            _ = kill_process(process, Signal::KILL);
        }
        _ = self.launcher.wait();
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
