//! Windows and one-sided communication.

use crate::support::*;

#[test]
fn every_operation_works_on_every_kind_of_window_in_every_kind_of_epoch() {
    for network in ["--ranks-per-host 3", "--net none"] {
        let flags = format!("-n 3 {network}");
        launch(&flags, "tests/one_sided/operations.c", "").success();
    }
}

#[test]
fn wrong_calls_give_the_standards_error_classes() {
    launch("-n 2", "tests/one_sided/errors.c", "").success();
}

#[test]
fn sharing_memory_across_hosts_says_how_to_place_the_ranks() {
    launch("-n 2", "tests/one_sided/errors.c", "fatal")
        .failure(49, &["MPI_ERR_RMA_SHARED", "--ranks-per-host"]);
}

#[test]
fn operations_cost_what_the_manual_says() {
    launch("-n 2 --compute off", "tests/one_sided/timing.c", "").success();
}

#[test]
fn contention_is_settled_as_in_lockstep() {
    let output = |pacing| {
        let flags = format!("-n 4 --compute off {pacing}");
        launch(&flags, "tests/one_sided/contention.c", "").success()
    };
    let ahead = output("");
    assert_eq!(ahead.lines().count(), 4);
    assert_eq!(sorted_lines(&ahead), sorted_lines(&output("--lockstep")));
}
