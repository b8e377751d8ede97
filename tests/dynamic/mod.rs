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

/// What `place.c` prints: for each process its world, rank, size, local rank, local size, node
/// rank and universe size.
fn places(flags: &str, children: &str) -> String {
    let output = launch(flags, "tests/dynamic/place.c", children).success();
    sorted_lines(&output).join(", ")
}

#[test]
fn spawned_processes_are_told_their_place_in_their_own_world() {
    assert_eq!(
        places("-n 3 --ranks-per-host 2 --host localhost:9", "2"),
        "child 0 2 0 1 1 9, child 1 2 0 1 0 9, \
         first 0 3 0 2 0 9, first 1 3 1 2 1 9, first 2 3 0 1 0 9"
    );
}

#[test]
fn a_child_that_fails_ends_the_job() {
    launch("-n 2 -x INHERITED=no", "tests/dynamic/spawn.c", "")
        .failure(7, &["aborted with code 7"]);
}

#[test]
fn clients_find_a_server_or_give_up() {
    for network in ["--compute off", "--net none"] {
        let outcome = launch(&format!("-n 3 {network}"), "tests/dynamic/ports.c", "");
        // The socket of `MPI_Comm_join` is no traffic of the program's own.
        assert!(!outcome.stderr.contains("socket"), "{outcome:?}");
        outcome.success();
    }
}
