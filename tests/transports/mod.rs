//! Shared memory beside QUIC.

use crate::support::*;

/// Counts the QUIC connections that ranks make.
fn dialled(flags: &str, prefix: &[&str]) -> usize {
    let mut job = launcher(&format!("-n 4 --compute off {flags}"));
    job.env("SMPI_LOG", "debug").args(prefix);
    let outcome = run(job.arg(compile("examples/halo.c")).args(["3", "8"]));
    let dialled = outcome.stderr.matches("dialling").count();
    assert!(outcome.success().starts_with("ok"));
    dialled
}

#[test]
fn both_transports_and_both_modes_print_the_same() {
    let workloads = [
        ("examples/farm.c", "200 0"),
        ("examples/halo.c", "5 8"),
        ("examples/collective.c", "alltoall 2 3000"),
        ("examples/pingpong.c", "3 8 70000 1000000"),
        ("tests/polls/loops.c", "work both 2000"),
    ];
    for (source, arguments) in workloads {
        let run = |mode: &str| launch(&format!("-n 5 --compute off {mode}"), source, arguments);
        let expected = run("--transport quic").success();
        for mode in ["--transport shm", "--transport SHM --lockstep"] {
            assert_eq!(run(mode).success(), expected, "{source} with {mode}");
        }
    }
}

#[test]
fn calls_behave_the_same_through_shared_memory() {
    for source in ["tests/point_to_point/calls.c", "tests/transports/large.c"] {
        for mode in ["", "--lockstep", "--net none", "--clock wall"] {
            let flags = format!("-n 2 --transport shm {mode}");
            assert_eq!(launch(&flags, source, "").success(), "done\n");
        }
    }
}

#[test]
fn shared_memory_needs_no_handshake() {
    assert_eq!(dialled("--transport shm", &[]), 0);
    assert!(dialled("--transport quic", &[]) >= 4);
}

#[test]
fn a_rank_that_cannot_open_the_memory_uses_quic_beside_the_others() {
    let script = r#"[ "$PMI_RANK" = 2 ] && export SMPI_SHARED_MEMORY=/dev/null; exec "$@""#;
    assert!(dialled("--transport shm", &["sh", "-c", script, "sh"]) >= 2);
}

#[test]
fn a_rank_that_dies_while_sending_ends_the_job() {
    for net in ["", "--net none"] {
        let flags = format!("-n 2 --transport shm {net}");
        launch(&flags, "tests/transports/large.c", "die").failure(142, &["rank 0", "SIGALRM"]);
    }
}

#[test]
fn the_summary_names_the_flag_where_it_would_have_helped() {
    let has_hint = |transport: &str, arguments| {
        let flags = format!("-n 2 --summary --transport {transport}");
        let outcome = launch(&flags, "examples/pingpong.c", arguments);
        outcome.stderr.contains("--transport shm")
    };
    assert!(has_hint("quic", "8 8000000"));
    assert!(!has_hint("shm", "8 8000000"));
    assert!(!has_hint("quic", "8 8"));
}
