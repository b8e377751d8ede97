//! Senders that run ahead of their receivers. `tools/benchmark` measures how CPU time grows.

use crate::support::*;

fn run_ahead(flags: &str, case: &str) -> String {
    launch(flags, "tests/growth/run_ahead.c", case).success()
}

#[test]
fn a_backlog_takes_bounded_memory_in_every_mode() {
    for mode in ["", "--net none", "--clock wall --bandwidth 100Gbps"] {
        run_ahead(&format!("-n 3 {mode}"), "many_senders");
    }
}

#[test]
fn waiting_for_a_receiver_takes_no_simulated_time() {
    // One latency, and 64 MiB at 10 Gbit/s.
    let expected = "0.053712091\n";
    for (mode, case) in [
        ("", "many_senders"),
        ("--lockstep", "many_senders"),
        ("", "wildcard"),
    ] {
        assert_eq!(
            run_ahead(&format!("-n 2 --compute off {mode}"), case),
            expected
        );
    }
}

#[test]
fn a_receiver_may_need_the_sender_to_go_on_first() {
    run_ahead("-n 3", "ring");
    run_ahead("-n 2", "barrier_first");
    run_ahead("-n 2 --net none", "polled_message_first");
    run_ahead("-n 2 --net none", "flag_first");
}

#[test]
fn other_ways_of_sending_are_bounded_too() {
    for case in [
        "large_isends",
        "collectives",
        "puts_in_one_epoch",
        "threads",
    ] {
        run_ahead("-n 2", case);
    }
}
