//! What polls cost, and loops that skip ahead.

use crate::support::*;

const POLL: f64 = 100e-9;
const FLAGS: &str = "-n 2 --compute off --latency 10us --transport shm --skip-after 10000";

fn run_loop(flags: &str, arguments: &str) -> (Vec<f64>, String) {
    let outcome = launch(flags, "tests/polls/loops.c", arguments);
    let warnings = outcome.stderr.clone();
    let parse = |line: &str| line.parse().unwrap();
    (outcome.success().lines().map(parse).collect(), warnings)
}

#[track_caller]
fn assert_between(times: &[f64], least: f64, most: f64, case: &str) {
    let is_within = |time: &f64| (least - 1e-9..=most + 1e-9).contains(time);
    assert!(
        !times.is_empty() && times.iter().all(is_within),
        "{case}: {times:?} is not from {least} to {most}"
    );
}

#[test]
fn a_loop_that_waits_for_a_message_ends_within_one_round_of_its_arrival() {
    let shapes = [
        "plain",
        "null",
        "inactive",
        "none_active",
        "found",
        "clock",
        "improbe",
        "tags",
    ];
    for shape in shapes {
        let round = if shape == "tags" { 300.0 } else { 2.0 };
        // Without skipping, it would be five million polls.
        let (times, warnings) = run_loop(FLAGS, &format!("message {shape} 500"));
        let arrival = 0.5 + 10e-6;
        assert_between(&times, arrival, arrival + 4e-9 + round * POLL, shape);
        assert_eq!(warnings, "", "{shape}");
    }
}

#[test]
fn a_loop_that_waits_for_a_flag_ends_soon_after_it_is_set() {
    for shape in ["sync", "flush", "fetch", "lock"] {
        let (times, warnings) = run_loop(FLAGS, &format!("flag {shape} 40"));
        assert_between(&times, 0.04 - 10e-6, 0.04 + 100e-6, shape);
        assert_eq!(warnings, "", "{shape}");
    }
}

#[test]
#[ignore = "long: run it with -- --ignored"]
fn a_loop_that_waits_for_a_time_or_a_name_is_late_by_one_skip_at_most() {
    // The k-th skip lasts k us, so the one that passes 0.5 s is the thousandth or an earlier one.
    for case in ["timeout", "name"] {
        let (times, warnings) = run_loop(FLAGS, &format!("{case} plain 500"));
        assert_between(&times, 0.5, 0.5 + 1000e-6, case);
        assert_eq!(warnings, "", "{case}");
    }
}

#[test]
fn a_flag_in_a_shared_window_is_seen_when_it_is_written() {
    let (times, _) = run_loop("-n 2 --ranks-per-host 2 --compute off", "flag shared 40");
    assert_between(&times, 0.04 - 2e-6, 0.04 + 2e-6, "shared");
}

#[test]
fn polls_that_nothing_could_end_cost_a_constant_each() {
    for (flags, cost) in [("", POLL), ("--poll-cost 30ns", 30e-9)] {
        let (times, warnings) = run_loop(&format!("{FLAGS} {flags}"), "work both 15000");
        assert_between(&times, 15e3 * cost, 15e3 * cost, flags);
        assert_eq!(warnings, "");
    }
}

#[test]
fn work_that_was_taken_for_waiting_gets_a_warning_and_is_not_skipped_again() {
    let (times, warnings) = run_loop(FLAGS, "work beside_sleep 14000");
    let skipped = times[0] - 14e3 * POLL;
    let amount = format!("rank 1 skipped {:.2} ms", skipped * 1e3);
    assert!(warnings.contains(&amount), "no {amount} in {warnings}");
    assert_between(&times[1..], 14e3 * POLL, 14e3 * POLL, "again");
}
