//! `--precise`.

use std::fs;

use crate::support::*;

/// With the share of the computing that kept its ordinary measure.
fn passes(flags: &str, case: &str) -> (Outcome, Option<f64>) {
    let (folder, temporary) = (scratch_folder(), scratch_folder());
    let [input, json] = ["input", "json"].map(|name| folder.path().join(name));
    fs::write(&input, "42\n").unwrap();
    let mut job = launcher(&format!("-n 3 --precise {flags} --json"));
    job.arg(&json)
        .arg(compile("tests/precise/passes.c"))
        .arg(case);
    job.env("TMPDIR", temporary.path())
        .stdin(fs::File::open(input).unwrap());
    let outcome = run(&mut job);
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
    let summary: serde_json::Value = serde_json::from_slice(&fs::read(json).unwrap()).unwrap();
    (outcome, summary["unrehearsed_share"].as_f64())
}

#[test]
fn the_last_pass_alone_prints_and_has_the_times_of_the_rehearsals() {
    for flags in ["", "--transport shm", "--lockstep --net infiniband"] {
        let (outcome, share) = passes(flags, "same");
        assert!(outcome.stderr.contains("runs the program 4 to 14 times"));
        assert_eq!(outcome.success(), "42 1\n", "{flags}");
        assert!(share.unwrap() < 0.1);
    }
}

#[test]
fn a_speed_applies_to_the_rehearsed_times() {
    assert_eq!(passes("--compute 0.5", "same").0.success(), "42 2\n");
}

#[test]
fn a_rank_that_departs_from_its_log_keeps_its_ordinary_measure() {
    let (outcome, share) = passes("", "departs");
    assert!(
        outcome
            .stderr
            .contains("kept its ordinary measure in spite of --precise")
    );
    assert_eq!(outcome.success(), "42 3\n");
    assert!(share.unwrap() > 0.9);
}

#[test]
fn a_first_pass_that_fails_shows_its_output() {
    let (outcome, _) = passes("", "fails");
    outcome.failure(3, &["rank 0 exited with status 3"]);
    assert_eq!(outcome.stdout, "42 3\n");
}

#[test]
fn it_needs_measured_computing() {
    for flags in ["--compute off", "--net none", "--clock wall"] {
        let outcome = run(&mut shell(&format!("-n 2 --precise {flags}"), "true"));
        outcome.failure(2, &["--precise is about measured computing"]);
    }
}

/// Four ranks on one real core. Gives the warnings, the report and the estimate's share.
fn crowded(factor: &str) -> (String, String, f64) {
    let folder = scratch_folder();
    let mut launcher = command("taskset");
    let core = rustix::thread::sched_getcpu().to_string();
    launcher.args(["-c", &core, LAUNCHER, "-n", "4", "--latency", "0s"]);
    launcher.args(["--record", "run.smpi", "--json", "live.json"]);
    launcher.arg(compile("tests/precise/noisy.c")).arg(factor);
    let live = run(launcher.current_dir(folder.path()));
    live.failure(0, &[]);
    let mut replay = command(env!("CARGO_BIN_EXE_smpi"));
    replay.args([
        "replay",
        "run.smpi",
        "--report",
        "run.html",
        "--json",
        "replay.json",
    ]);
    run(replay.current_dir(folder.path())).success();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let [summary, replayed] = ["live.json", "replay.json"]
        .map(|name| serde_json::from_str::<serde_json::Value>(&read(name)).unwrap());
    assert_eq!(summary["warnings"], replayed["warnings"]);
    let seconds = |key: &str| summary[key].as_f64().unwrap();
    let share = seconds("noise_seconds") / seconds("simulated_seconds");
    (live.stderr, read("run.html"), share)
}

#[test]
fn a_crowded_run_warns_of_what_may_be_noise_and_does_not_call_it_imbalance() {
    let (warnings, report, share) = crowded("1.8");
    assert!(warnings.contains("may be noise") && warnings.contains("--precise"));
    assert!(report.contains("limited by noise in the measuring"));
    assert!((0.3..0.55).contains(&share), "{share}");
}

#[test]
fn imbalance_beyond_any_noise_is_still_called_so() {
    let (_, report, share) = crowded("8");
    assert!(
        report.contains("limited by uneven work") && share < 0.2,
        "{share}"
    );
}
