//! Collective operations, partitioned communication and the tool interface.

use crate::support::*;

#[test]
fn every_form_gives_the_defined_result() {
    for flags in [
        "-n 1",
        "-n 6",
        "-n 4 --lockstep",
        "-n 5 --net none",
        "-n 7 --ranks-per-host 3",
    ] {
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
fn ranks_whose_data_miss_each_other_are_a_deadlock() {
    for call in ["allreduce", "alltoallv"] {
        launch("-n 4 --model simgrid", "tests/collectives/unequal.c", call)
            .failure(1, &["deadlock", call]);
    }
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

/// When the last rank ends the collective, in microseconds.
fn duration(flags: &str, call: &str) -> f64 {
    let times = launch(
        &format!("--compute off {flags}"),
        "tests/collectives/timed.c",
        call,
    )
    .success();
    let time = |line: &str| line.split(' ').nth(1).unwrap().parse::<f64>().unwrap();
    times.lines().map(time).fold(0.0, f64::max) * 1e6
}

#[test]
fn algorithms_cost_what_their_formulas_say() {
    // 8 ranks, a latency of 10 us, and 8000 bytes that take 8 us.
    for (choice, call, expected) in [
        ("barrier=dissemination", "barrier 0", 3.0 * 10.0),
        ("bcast=linear", "bcast 2000 3", 10.0 + 7.0 * 8.0),
        ("allgather=bruck", "allgather 2000", 3.0 * 10.0 + 7.0 * 8.0),
        ("alltoall=pairwise", "alltoall 2000", 7.0 * (10.0 + 8.0)),
        ("alltoall=bruck", "alltoall 2000", 3.0 * (10.0 + 4.0 * 8.0)),
        (
            "allreduce=recursive_doubling",
            "allreduce 2000",
            3.0 * (10.0 + 8.0),
        ),
        (
            "allreduce=rabenseifner",
            "iallreduce 2000",
            6.0 * 10.0 + 2.0 * 7.0,
        ),
        ("allreduce=ring", "allreduce 2000", 14.0 * (10.0 + 1.0)),
    ] {
        let flags = format!("-n 8 --latency 10us --bandwidth 1GB/s --collective {choice}");
        let measured = duration(&flags, call);
        assert!(
            (measured - expected).abs() < 0.01,
            "{choice}: {measured} us, not {expected}"
        );
    }
}

/// The times are those of SimGrid 3.32's `smpirun`, given the same flags.
#[test]
fn a_platform_selects_simgrids_algorithms() {
    let platform = repository("tests/collectives/torus.xml");
    for (ranks, call, expected) in [
        (5, "bcast 17000 3", 72.4914),
        (7, "reduce! 4000 2", 48.4707),
        (3, "allreduce+ 5000", 22.1390),
        (6, "iallreduce 300", 4.9371),
        (16, "alltoall 20", 14.2881),
        (7, "alltoallv 300", 5.1181),
        (7, "reduce_scatter 4000", 135.7333),
        (5, "scan 4000", 17.2584),
    ] {
        let flags = format!(
            "-np {ranks} -platform '{}' --cfg=smpi/wtime:0",
            platform.display()
        );
        let measured = duration(&flags, call);
        assert!(
            (measured / expected - 1.0).abs() < 1e-3,
            "{call}: {measured} us, not {expected}"
        );
    }
}
