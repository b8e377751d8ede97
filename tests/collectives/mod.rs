//! Collective operations, partitioned communication and the tool interface.

use crate::support::*;

#[test]
fn every_form_gives_the_defined_result() {
    for flags in ["-n 1", "-n 6", "-n 4 --lockstep", "-n 5 --net none"] {
        launch(flags, "tests/collectives/intra.c", "").success();
    }
}

#[test]
fn groups_of_an_intercommunicator_receive_from_each_other() {
    launch("-n 5", "tests/collectives/inter.c", "").success();
}

#[test]
fn mistakes_give_their_error_classes() {
    launch("-n 4", "tests/collectives/mistakes.c", "").success();
}

#[test]
fn partitions_arrive_one_by_one() {
    for flags in ["-n 2", "-n 2 --lockstep", "-n 2 --net none"] {
        launch(flags, "tests/collectives/partitioned.c", "").success();
    }
}

#[test]
fn tools_see_settings_and_traffic() {
    launch(
        "-n 2 --lockstep --eager-limit 1KiB",
        "tests/collectives/tool.c",
        "",
    )
    .success();
}
