//! Sweeps, on a program whose time has a formula.

use super::*;

/// Four round trips of a million bytes take 8 × (latency + 10⁶ B / bandwidth).
fn scratch() -> Scratch {
    let scratch = Scratch::new();
    let flags = "-n 2 --compute off --latency 100us --bandwidth 1GB/s --record run.smpi";
    scratch
        .launch(flags, "examples/pingpong.c", "3 1000000")
        .success();
    scratch
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!(
        (value.as_f64().unwrap() / expected - 1.0).abs() < 0.008,
        "{value} is not {expected}"
    );
}

#[test]
fn it_finds_how_much_latency_a_run_can_bear() {
    let scratch = scratch();
    let text = scratch
        .smpi("sweep run.smpi --latency 1us..10ms --json s.json --csv s.csv --plot s.svg")
        .success();
    assert_has(
        &text,
        &[
            "10 ms",
            "88 ms",
            " 1% slower at 11 us",
            "10% slower at 101 us",
        ],
    );
    let results = scratch.json("s.json");
    assert_eq!(results["points"].as_array().unwrap().len(), 13);
    for (index, share) in [0.01, 0.05, 0.1].into_iter().enumerate() {
        assert_near(
            &results["latency_thresholds"][index]["latency_seconds"],
            1e-6 + share * 1001e-6,
        );
    }
    assert_eq!(
        results["points"][3]["simulated_seconds"],
        scratch.replay("run.smpi --latency 10us")
    );
    let csv = scratch.read("s.csv");
    assert!(
        csv.starts_with("latency_seconds,simulated_seconds,relative_to_best\n1e-6,0.008008"),
        "{csv}"
    );
    assert_eq!(scratch.read("s.svg").matches("<circle").count(), 13);
}

#[test]
fn it_finds_where_bandwidth_stops_helping() {
    let scratch = scratch();
    let json = scratch
        .smpi("sweep run.smpi --bandwidth 1GB/s..10TB/s --points 3 --json /dev/stdout")
        .success();
    let results: Value = serde_json::from_str(&json).unwrap();
    assert_near(
        &results["bandwidth_thresholds"][0]["bandwidth_bytes_per_second"],
        1e6 / 1e-6,
    );
    let text = scratch
        .smpi("sweep run.smpi --bandwidth 1Gbps,10Gbps")
        .success();
    assert_has(
        &text,
        &["still helps at 10 Gbit/s", "from 7.2 ms to 800 us"],
    );
}

#[test]
fn it_replays_every_combination() {
    let scratch = Scratch::new();
    scratch.case("-n 5 --record run.smpi", "late 1").success();
    scratch.smpi("sweep run.smpi --net 1gbe,10gbe --collective allreduce=ring,auto --compute 2,off --json s.json").success();
    let results = scratch.json("s.json");
    assert_eq!(results["points"].as_array().unwrap().len(), 8);
    for point in results["points"].as_array().unwrap() {
        let (net, algorithm, speed) = (&point["net"], &point["allreduce"], &point["compute_speed"]);
        let flags =
            format!("run.smpi --net {net} --collective allreduce={algorithm} --compute {speed}");
        assert_eq!(
            point["simulated_seconds"],
            scratch.replay(&flags),
            "{flags}"
        );
    }
}

#[test]
fn bad_ranges_are_explained() {
    let scratch = Scratch::new();
    for (flags, cause) in [
        ("", "nothing to vary"),
        ("--latency 1..10ms", "needs a unit"),
        ("--bandwidth 1Gbps..unlimited", "finite ends"),
        ("--net 1gbe,none", "`none` simulates nothing"),
        ("--net 1gbe,2gbe", "`2gbe` is neither a cluster file"),
        ("--collective allreduce=ring,rung", "rung"),
        (
            "--latency 1us..1s --compute 1..1000 --points 1000",
            "at most 100000 points",
        ),
    ] {
        scratch
            .smpi(&format!("sweep run.smpi {flags}"))
            .failure(1, &[cause]);
    }
}
