//! A replay gives the time that a live run would.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::*;

/// Every flag is given, so that none is left over from the recording.
fn machine(random: &mut ChaCha8Rng) -> String {
    let flags: [(&str, &[&str]); 9] = [
        ("--latency", &["0", "1us", "40us", "2ms"]),
        ("--bandwidth", &["100Mbps", "10Gbps", "unlimited"]),
        (
            "--topology",
            &["star", "torus", "fat-tree:2x4,oversubscription=2"],
        ),
        ("--ranks-per-host", &["1", "2"]),
        ("--eager-limit", &["0", "2000", "64KiB", "1MiB"]),
        ("--model", &["plain", "simgrid"]),
        ("--collective", &["allreduce=ring", "allreduce=auto"]),
        ("--jitter", &["0", "5us"]),
        ("--cfg", &["smpi/or:0:0:0", "smpi/or:0:2e-6:1e-10"]),
    ];
    flags
        .map(|(flag, values)| format!("{flag} {}", values.choose(random).unwrap()))
        .join(" ")
}

#[test]
fn a_replay_on_any_network_gives_exactly_the_time_of_a_live_run_there() {
    let (scratch, random) = (Scratch::new(), &mut ChaCha8Rng::seed_from_u64(7));
    for seed in 0..4 {
        let launch = |flags: &str| {
            let flags = format!("-n {} --compute off {flags}", 4 + seed % 3);
            scratch
                .launch(&flags, "tests/analysis/steady.c", &format!("{seed} 50"))
                .success();
            scratch.seconds()
        };
        let here = machine(random);
        assert_eq!(
            launch(&format!("--record run.smpi {here}")),
            scratch.replay("run.smpi"),
            "{here}"
        );
        assert_eq!(scratch.json("summary.json")["recorded_choices"], 0);
        for there in [machine(random), machine(random)] {
            let replayed = scratch.replay(&format!("run.smpi {there}"));
            assert_eq!(
                launch(&there),
                replayed,
                "seed {seed}, from {here} to {there}"
            );
        }
    }
}

#[test]
fn a_replay_keeps_and_counts_the_choices() {
    let scratch = Scratch::new();
    scratch
        .launch(
            "-n 4 --compute off --record run.smpi",
            "examples/farm.c",
            "50 0",
        )
        .success();
    assert_eq!(scratch.seconds(), scratch.replay("run.smpi"));
    let output = scratch
        .smpi("replay run.smpi --slow-link host1=1000")
        .success();
    assert_has(&output, &["choices kept    53"]);
    // A live run would give the slow worker fewer tasks.
    let replayed = scratch.replay("run.smpi --slow-link host1=1000");
    scratch
        .launch(
            "-n 4 --compute off --slow-link host1=1000",
            "examples/farm.c",
            "50 0",
        )
        .success();
    assert!(
        replayed > 2.0 * scratch.seconds(),
        "{replayed} against {}",
        scratch.seconds()
    );
}

#[test]
fn every_kind_of_choice_replays_to_the_same_time_and_on_other_networks() {
    let scratch = Scratch::new();
    for (ranks, case) in [
        (2, "lasting 3000"),
        (3, "locks"),
        (3, "polls"),
        (2, "threads"),
        (2, "spawn"),
    ] {
        scratch
            .case(
                &format!("-n {ranks} --compute off --record run.smpi --report run.html"),
                case,
            )
            .success();
        let live = scratch.seconds();
        report::assert_parts_add_up(&scratch.read("run.html"), live);
        assert_eq!(
            scratch.replay("run.smpi --record copy.smpi --report run.html"),
            live,
            "{case}"
        );
        report::assert_parts_add_up(&scratch.read("run.html"), live);
        assert_eq!(scratch.replay("copy.smpi"), live, "{case}");
        assert!(
            scratch.replay("run.smpi --latency 0 --bandwidth unlimited") < live,
            "{case}"
        );
        assert!(scratch.replay("run.smpi --latency 1ms") > live, "{case}");
    }
}

#[test]
fn measured_computing_can_be_scaled_or_dropped() {
    let scratch = Scratch::new();
    scratch
        .case(
            "-n 2 --latency 0 --bandwidth unlimited --record run.smpi",
            "late 1",
        )
        .success();
    let live = scratch.seconds();
    assert_eq!(scratch.replay("run.smpi"), live);
    assert!((scratch.replay("run.smpi --compute 4") * 4.0 / live - 1.0).abs() < 1e-6);
    assert_eq!(scratch.replay("run.smpi --compute off"), 0.0);

    scratch
        .case("-n 2 --compute off --record run.smpi", "late 1")
        .success();
    scratch
        .smpi("replay run.smpi --compute 2")
        .failure(0, &["recorded with --compute off"]);
}

#[test]
fn a_failed_job_replays_as_far_as_it_got() {
    let scratch = Scratch::new();
    scratch
        .case(
            "-n 3 --compute off --record run.smpi --report run.html",
            "aborts",
        )
        .failure(3, &[]);
    assert_has(
        &scratch.read("run.html"),
        &["The job did not finish", "rank 1"],
    );
    scratch
        .smpi("replay run.smpi --json summary.json")
        .failure(0, &["the recorded job failed", "rank 1"]);
    assert!(scratch.seconds() >= 25e-6);
}

#[test]
fn a_deadlock_names_its_line() {
    let (scratch, line) = (Scratch::new(), line_of("never sent"));
    scratch
        .case("-n 2", "deadlock")
        .failure(1, &["deadlock", &line]);
    scratch
        .case("-n 2 --record run.smpi", "deadlock")
        .failure(1, &[&line]);
    let live = scratch.seconds();
    assert_eq!(scratch.replay("run.smpi"), live);
}

#[test]
fn a_replay_finds_a_deadlock_that_the_eager_limit_hid() {
    let scratch = Scratch::new();
    scratch.case("-n 2 --record run.smpi", "unsafe").success();
    scratch
        .smpi("replay run.smpi --eager-limit 1000")
        .failure(1, &["deadlock", "MPI_Send", "cases.c:"]);
}

#[test]
fn an_order_that_cannot_be_kept_is_not_called_a_deadlock() {
    let scratch = Scratch::new();
    let launch = |flags: &str, case| {
        let flags = format!("-n 3 --compute off {flags}");
        scratch.launch(&flags, "tests/analysis/orders.c", case)
    };
    for case in ["lock", "wildcard", "probe", "waitany", "test", "threads"] {
        launch("--eager-limit 0", case).success();
        launch("--record run.smpi", case).success();
        let replay = scratch.smpi("replay run.smpi --eager-limit 0");
        replay.failure(
            1,
            &[
                "the recorded order cannot be kept",
                "rank 0 waits in MPI_Send",
            ],
        );
        assert!(!replay.stderr.contains("deadlock"), "{case}: {replay:?}");
        assert_eq!(replay.stderr.contains("recorded turn"), case == "lock");
    }
    launch("--record run.smpi", "unsafe").success();
    let replay = scratch.smpi("replay run.smpi --eager-limit 0");
    replay.failure(1, &["deadlock at", "kept 1 choice"]);
}

#[test]
fn a_recording_carries_its_platform() {
    let scratch = Scratch::new();
    scratch.write("flat.xml", platform("flat", "n"));
    scratch
        .case(
            "-n 4 -platform flat.xml --compute off --record run.smpi",
            "rings 1000",
        )
        .success();
    fs::remove_file(scratch.path("flat.xml")).unwrap();
    assert_eq!(scratch.seconds(), scratch.replay("run.smpi"));
}
