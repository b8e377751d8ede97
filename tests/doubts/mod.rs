//! A run says so when its program does something that the simulation does not cover.

use std::process::Command;

use serde_json::Value;

use crate::support::*;

const FLAGS: &str = "-n 2 --ranks-per-host 2 --compute off --json /dev/stdout";

/// Whether the run claims to be reproducible, and its warnings.
fn verdict(launcher: &mut Command) -> (bool, String) {
    let summary: Value = serde_json::from_str(&run(launcher).success()).unwrap();
    (
        summary["reproducible"] == true,
        summary["warnings"].to_string(),
    )
}

fn verdict_on(name: &str) -> (bool, String) {
    verdict(
        launcher(FLAGS)
            .arg(compile("tests/doubts/unsimulated.c"))
            .arg(name),
    )
}

#[test]
fn a_plain_program_is_reproducible_and_gets_no_warning() {
    for name in ["plain", "itself"] {
        assert_eq!(verdict_on(name), (true, "[]".into()), "{name}");
    }
}

#[test]
fn what_depends_on_real_time_is_not_reproducible() {
    for name in ["threads", "timeout", "sleeps"] {
        assert_eq!(verdict_on(name), (false, "[]".into()), "{name}");
    }
}

#[test]
fn data_that_bypasses_mpi_gets_a_warning() {
    let socket = "rank 1 reached rank 0 over a socket";
    for (name, phrase) in [("tcp", socket), ("udp", socket), ("spin", "shared window")] {
        let (reproducible, warnings) = verdict_on(name);
        assert!(!reproducible, "{name}");
        assert!(
            warnings.contains(phrase) && warnings.contains("not simulated"),
            "{warnings}"
        );
    }
}

#[test]
fn a_job_that_never_calls_mpi_gets_a_warning() {
    let (reproducible, warnings) = verdict(launcher(FLAGS).arg("true"));
    assert!(!reproducible);
    assert!(
        warnings.contains("no rank called MPI_Init") && warnings.contains("not simulated"),
        "{warnings}"
    );
}

#[test]
fn a_report_repeats_the_warning_and_gives_no_advice_on_the_network() {
    let page = run(launcher("-n 2 --report /dev/stdout").arg("true")).success();
    assert!(page.contains("Warning: no rank called MPI_Init"));
    assert!(page.contains("says nothing about the network"));
}
