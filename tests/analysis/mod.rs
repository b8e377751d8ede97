//! Reports, traces, recordings, sweeps, and the files that describe a cluster.

mod calibration;
mod clusters;
mod ending;
mod files;
mod outputs;
mod replay;
mod report;
mod simgrid;
mod studies;
mod sweep;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// A folder in which commands run and leave their files.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(scratch_folder())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn launch(&self, flags: &str, source: &str, arguments: &str) -> Outcome {
        let mut launcher = launcher(&format!("--json summary.json {flags}"));
        launcher
            .arg(compile(source))
            .args(shlex::split(arguments).unwrap());
        run(launcher.current_dir(&self.0))
    }

    fn case(&self, flags: &str, arguments: &str) -> Outcome {
        self.launch(flags, "tests/analysis/cases.c", arguments)
    }

    fn smpi(&self, line: &str) -> Outcome {
        let mut smpi = command(env!("CARGO_BIN_EXE_smpi"));
        run(smpi.args(shlex::split(line).unwrap()).current_dir(&self.0))
    }

    /// A line for the shell, with our commands on its `PATH`.
    fn shell(&self, line: &str) -> Command {
        let mut shell = command("sh");
        let script = format!("PATH=${{0%/*}}:$PATH; {line}");
        shell.args(["-c", &script, LAUNCHER]).current_dir(&self.0);
        shell
    }

    /// Of the last launch or replay.
    fn seconds(&self) -> f64 {
        self.json("summary.json")["simulated_seconds"]
            .as_f64()
            .unwrap()
    }

    #[track_caller]
    fn replay(&self, line: &str) -> f64 {
        self.smpi(&format!("replay --json summary.json {line}"))
            .success();
        self.seconds()
    }
}

fn platform(name: &str, prefix: &str) -> String {
    format!(
        r#"<platform version="4.1"><cluster id="{name}" prefix="{prefix}" suffix="" radical="0-15"
        speed="1Gf" bw="10Gbps" lat="5us" bb_bw="40Gbps" bb_lat="1us"/></platform>"#
    )
}

/// Such as `cases.c:12`, for the line that has this comment.
fn line_of(comment: &str) -> String {
    let source = fs::read_to_string(repository("tests/analysis/cases.c")).unwrap();
    format!(
        "cases.c:{}",
        source
            .lines()
            .position(|line| line.contains(comment))
            .unwrap()
            + 1
    )
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in {text:.6000}");
    }
}
