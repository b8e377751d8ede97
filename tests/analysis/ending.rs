//! A signal or the time limit ends a command that is busy or blocked, and spares its recording.
//!
//! Each case would last for minutes or for ever.

use std::io;
use std::process::Stdio;

use rustix::process::Signal;

use super::*;

/// Runs a shell line whose standard output nobody reads.
#[track_caller]
fn with_stalled_reader(scratch: &Scratch, line: &str) -> Outcome {
    let (_reader, writer) = io::pipe().unwrap();
    let mut shell = scratch.shell(&format!("exec {line}"));
    let mut child = shell.stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
    eventually(line, || child.try_wait().unwrap().is_some());
    child.wait_with_output().unwrap().into()
}

#[test]
fn the_time_limit_does_not_wait_for_a_reader() {
    let scratch = Scratch::new();
    run(&mut scratch.shell("mkfifo unopened")).success();
    for line in [
        "yes",
        "head -c 200000 /dev/zero",
        "--json /dev/stdout yes",
        "--json unopened true",
    ] {
        with_stalled_reader(&scratch, &format!("smpi-launch --timeout 0.5 -n 2 {line}"))
            .failure(124, &["timeout"]);
    }
    with_stalled_reader(&scratch, "smpi-launch --timeout 0.5 -v -n 2 yes 2>&1").failure(124, &[]);
}

#[test]
fn the_time_limit_ends_replays_and_sweeps() {
    let scratch = Scratch::new();
    let recording = repository("tests/analysis/version-1/lasting.smpi");
    fs::copy(recording, scratch.path("run.smpi")).unwrap();
    scratch.write("old", "old");
    for line in [
        "smpi-launch --replay run.smpi --trace /dev/stdout",
        "smpi replay run.smpi --trace /dev/stdout",
        "smpi sweep run.smpi --latency 1us..1ms --points 60000 --jobs 1",
    ] {
        with_stalled_reader(&scratch, &format!("{line} --timeout 0.3 --json old"))
            .failure(124, &["timeout"]);
        assert_eq!(scratch.read("old"), "old");
    }
}

#[test]
fn a_signal_waits_for_neither_the_solver_nor_the_reader_of_a_trace() {
    let program = compile("tests/analysis/cases.c");
    for (flags, signal, status) in [
        ("--jitter 30us", Signal::INT, 130),
        ("--trace /dev/fd/5 5<>unread", Signal::TERM, 143),
    ] {
        let scratch = Scratch::new();
        let line = format!(
            "mkfifo unread; exec smpi-launch -n 2 --compute off --record run.smpi {flags} \"$1\" flood"
        );
        let mut job = Job::start(scratch.shell(&line).arg(&program));
        job.read_lines(2);
        job.signal(signal);
        eventually("the job has ended", || job.processes().is_empty());
        job.finish().failure(status, &["interrupted by"]);
        let replay = scratch.smpi("replay run.smpi --jitter 0");
        replay.failure(0, &["the recorded job failed", "interrupted by"]);
    }
}
