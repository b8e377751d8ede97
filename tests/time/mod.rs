//! Simulated times against the model's formula, and the same results in both modes.

use crate::support::*;

const BYTES_PER_SECOND: f64 = 1.25e9;

/// The workloads print a key and a time on each line.
fn times(output: &str) -> Vec<(usize, f64)> {
    let parse = |line: &str| {
        line.split_once(' ')
            .map(|(key, time)| (key.parse().unwrap(), time.parse().unwrap()))
    };
    output.lines().map(|line| parse(line).unwrap()).collect()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!(
        (actual - expected).abs() <= 1e-6 * expected,
        "{actual} is not {expected}"
    );
}

fn behaviour(flags: &str, name: &str) -> Outcome {
    launch(flags, "tests/time/behaviour.c", name)
}

#[test]
fn ping_pong_takes_latency_plus_size_over_bandwidth() {
    for (flag, latency) in [("1us", 1e-6), ("0.05ms", 50e-6), ("100ms", 0.1)] {
        let flags = format!("-n 2 --compute off --latency {flag}");
        let times =
            times(&launch(&flags, "examples/pingpong.c", "1 0 1 65535 65536 4194304").success());
        assert_eq!(times.len(), 5);
        for (bytes, time) in times {
            assert_near(time, latency + bytes as f64 / BYTES_PER_SECOND);
        }
    }
}

#[test]
fn an_incast_shares_the_receivers_link() {
    for bytes in [2000, 262_144] {
        let output = launch(
            "-n 16 --compute off",
            "examples/patterns.c",
            &format!("incast {bytes}"),
        )
        .success();
        let (_, time) = times(&output)
            .into_iter()
            .find(|(rank, _)| *rank == 0)
            .unwrap();
        assert_near(time, 25e-6 + 15.0 * f64::from(bytes) / BYTES_PER_SECOND);
    }
}

#[test]
fn both_modes_print_the_same() {
    let workloads = [
        ("farm", "200 0"),
        ("halo", "5 8"),
        ("collective", "alltoall 2 100"),
        ("collective", "allreduce 2 20000"),
    ];
    for (name, arguments) in workloads {
        let run = |mode: &str| {
            launch(
                &format!("-n 7 --compute off {mode}"),
                &format!("examples/{name}.c"),
                arguments,
            )
            .success()
        };
        let expected = run("--lockstep");
        assert!(!expected.is_empty());
        assert_eq!([run(""), run("")], [expected.clone(), expected], "{name}");
    }
}

#[test]
fn a_plain_mpi_runs_the_workloads() {
    assert!(
        launch("-n 4 --net none", "examples/halo.c", "5 8")
            .success()
            .starts_with("ok")
    );
    assert_eq!(
        launch("-n 4 --net none", "examples/farm.c", "50 0")
            .success()
            .lines()
            .count(),
        1
    );
}

#[test]
fn computing_counts_as_cpu_time_scaled_by_the_speed() {
    behaviour("-n 6", "compute 1").success();
    behaviour("-n 2 --compute 4", "compute 4").success();
}

#[test]
fn a_computing_rank_does_not_hold_up_the_others() {
    behaviour("-n 3", "overtake").success();
}

#[test]
fn a_rank_that_uses_no_cpu_is_left_behind_and_the_summary_says_so() {
    let outcome = behaviour("-n 3 --compute off --summary", "stall");
    outcome.failure(0, &["not reproducible"]);
}

#[test]
fn polls_and_clock_loops_end() {
    for mode in ["", "--lockstep"] {
        behaviour(&format!("-n 2 --compute off --latency 1ms {mode}"), "spin").success();
    }
}

#[test]
fn a_rank_far_ahead_waits_for_the_simulation() {
    behaviour("-n 2 --compute off", "flood").success();
}

#[test]
fn a_stopped_rank_keeps_its_connections() {
    behaviour("-n 2", "stop").success();
}

#[test]
fn under_the_wall_clock_the_delays_really_pass() {
    let started = std::time::Instant::now();
    let times = times(
        &launch(
            "-n 2 --clock wall --latency 20ms",
            "examples/pingpong.c",
            "3 0",
        )
        .success(),
    );
    assert!(times[0].1 >= 0.95 * 0.02, "{times:?}");
    assert!(started.elapsed().as_secs_f64() >= 0.9 * 8.0 * 0.02);
}

#[test]
fn a_network_too_fast_for_real_time_earns_a_warning() {
    launch(
        "-n 2 --clock wall --latency 1ns",
        "examples/pingpong.c",
        "500 0",
    )
    .failure(0, &["could not keep up"]);
}
