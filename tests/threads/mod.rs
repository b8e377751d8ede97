//! Ranks with several threads.

use crate::support::*;

fn threads(flags: &str, name: &str) -> Outcome {
    launch(flags, "tests/threads/threads.c", name)
}

#[test]
fn threads_communicate_at_once() {
    for mode in ["", "--compute off", "--net none"] {
        threads(&format!("-n 2 {mode}"), "exchange").success();
    }
}

#[test]
fn a_thread_that_calls_late_is_no_deadlock() {
    threads("-n 2 --compute off", "late").success();
}

#[test]
fn a_deadlock_among_threads_is_found() {
    threads("-n 2", "deadlock").failure(1, &["deadlock", "tag 0", "tag 1"]);
}

#[test]
fn a_stretch_counts_as_its_busiest_thread() {
    threads("-n 1", "busiest").success();
}

#[test]
fn a_thread_that_a_child_or_a_signal_will_wake_is_no_deadlock() {
    for waker in ["child", "alarm"] {
        threads("-n 2 --compute off", waker).success();
    }
}

#[test]
fn threads_may_overlap_although_the_program_asked_for_less() {
    threads("-n 2", "crossed").success();
    threads("-n 2", "crossed funneled").success();
}
