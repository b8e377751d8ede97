//! Sends, receives, probes and requests, in every mode of keeping time.

use crate::support::*;

#[test]
fn calls_behave_as_the_standard_says() {
    for mode in ["", "--lockstep", "--net none", "--clock wall"] {
        assert_eq!(
            launch(&format!("-n 2 {mode}"), "tests/point_to_point/calls.c", "").success(),
            "done\n"
        );
    }
}
