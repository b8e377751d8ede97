//! The program's own clocks and sleeps.

use crate::support::*;

#[test]
fn clocks_and_sleeps_follow_simulated_time() {
    // The sleeps add up to more than the launcher's timeout.
    launch(
        "-n 2 --latency 1s --compute off",
        "tests/clocks/clocks.c",
        "simulated",
    )
    .success();
}

#[test]
fn a_flag_leaves_them_real() {
    launch(
        "-n 2 --latency 1000s --compute off --real-clocks",
        "tests/clocks/clocks.c",
        "real",
    )
    .success();
}
