//! Spawning, ports, names and joining.

use crate::support::*;

#[test]
fn spawned_ranks_continue_the_placement_and_agree_with_lockstep() {
    let output = |pacing| {
        let flags = format!("-n 2 -x INHERITED=yes --compute off {pacing}");
        launch(&flags, "tests/dynamic/spawn.c", "").success()
    };
    let ahead = output("");
    assert_eq!(ahead.lines().count(), 5);
    assert_eq!(sorted_lines(&ahead), sorted_lines(&output("--lockstep")));
}

#[test]
fn a_child_that_fails_ends_the_job() {
    launch("-n 2 -x INHERITED=no", "tests/dynamic/spawn.c", "")
        .failure(7, &["aborted with code 7"]);
}

#[test]
fn clients_find_a_server_or_give_up() {
    for network in ["--compute off", "--net none"] {
        launch(&format!("-n 3 {network}"), "tests/dynamic/ports.c", "").success();
    }
}
