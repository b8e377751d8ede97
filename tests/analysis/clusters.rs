//! Cluster files, in each command that takes one.

use super::*;

pub const CLUSTER: &str = r#"
library = "openmpi-4.1"

[network]
latency = "10us"
bandwidth = "1GB/s"
eager_limit = "32KiB"

[node]
latency = "1us"
pair_bandwidth = "4GB/s"
copy_bandwidth = "5GB/s"
reduce_bandwidth = "2GB/s"
"#;

const SITES: &str = r#"
[[site]]
name = "east"
nodes = 1
[[site]]
name = "west"
nodes = 2
[[link]]
between = ["east", "west"]
latency = "5ms"
bandwidth = "100MB/s"
"#;

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("c.toml", CLUSTER);
    scratch.write("sites.toml", [CLUSTER, SITES].concat());
    scratch
}

impl Scratch {
    /// The microseconds that a message takes in a ping-pong.
    fn one_way(&self, flags: &str, bytes: u32) -> f64 {
        let flags = format!("-n 2 --compute off {flags}");
        (self.launch(&flags, "examples/pingpong.c", &format!("3 {bytes}"))).success();
        self.seconds() / 8.0 * 1e6
    }
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!(
        (value / expected - 1.0).abs() < 1e-3,
        "{value}, not {expected}"
    );
}

#[test]
fn a_message_takes_what_the_file_and_the_flags_say() {
    let scratch = scratch();
    for (flags, bytes, micros) in [
        ("--net c.toml", 1000, 11.0),
        ("--net c.toml", 100_000, 130.0),
        ("--net c.toml --latency 50us", 100_000, 250.0),
        ("--net c.toml --bandwidth 100MB/s", 1000, 20.0),
        ("--net c.toml --eager-limit 0", 1000, 31.0),
        ("--net c.toml --library mpich", 20_000, 50.0),
        ("--net c.toml --ranks-per-host 2", 1000, 1.25),
        ("--net c.toml --model plain", 100_000, 110.0),
        ("--net 10gbe --model plain", 100_000, 105.0),
        ("--net sites.toml", 100_000, 3.0 * 5010.0 + 1000.0),
        (
            "--model cluster --latency 10us --bandwidth 1GB/s",
            100_000,
            130.0,
        ),
    ] {
        println!("{flags}");
        assert_near(scratch.one_way(flags, bytes), micros);
    }
}

#[test]
fn only_a_job_without_a_preset_or_a_file_is_called_ideal() {
    let scratch = scratch();
    for (flags, start) in [
        ("", "ideal: "),
        ("--net ib", "infiniband: "),
        ("--net c.toml", "c.toml: "),
    ] {
        scratch.one_way(flags, 8);
        let network = scratch.json("summary.json")["network"].take();
        assert!(network.as_str().unwrap().starts_with(start), "{network}");
    }
}

#[test]
fn packing_and_reducing_take_the_models_time() {
    let scratch = scratch();
    let seconds = |flags: &str| {
        let flags = format!("-n 2 --compute off --net c.toml {flags}");
        (scratch.launch(&flags, "tests/analysis/packing.c", "")).success();
        scratch.seconds()
    };
    assert_near(seconds("--model plain --record run.smpi"), 1.01e-3);
    let live = seconds("");
    // The receive is posted early, so all of the handshake follows the sender's work.
    assert_near(live, 1.03e-3 + 3.0 * 0.2e-3 + 0.5e-3);
    assert_eq!(seconds("--lockstep"), live);
    assert_eq!(scratch.replay("run.smpi --model cluster"), live);
}

#[test]
fn lockstep_running_ahead_and_replay_agree_under_each_library() {
    let scratch = scratch();
    for (seed, library) in ["mpich", "openmpi-4.0", "openmpi-4.1", "openmpi-5"]
        .iter()
        .enumerate()
    {
        let launch = |flags: &str| {
            let flags = format!("-n 6 --compute off {flags}");
            (scratch.launch(&flags, "tests/analysis/steady.c", &format!("{seed} 60"))).success();
            scratch.seconds()
        };
        let (net, progress) = (
            ["c.toml", "sites.toml"][seed / 2],
            ["calls", "async"][seed % 2],
        );
        let flags =
            format!("--net {net} --ranks-per-host 2 --library {library} --progress {progress}");
        let live = launch(&format!("{flags} --record here.smpi"));
        assert_eq!(launch(&format!("{flags} --lockstep")), live, "{flags}");
        assert_eq!(scratch.replay("here.smpi"), live, "{flags}");
        launch("--record ideal.smpi");
        assert_eq!(
            scratch.replay(&format!("ideal.smpi {flags}")),
            live,
            "{flags}"
        );
    }
}

#[test]
fn a_recording_carries_its_cluster_file_into_replays_and_sweeps() {
    let scratch = scratch();
    scratch.one_way("--net c.toml --record run.smpi", 100_000);
    let live = scratch.seconds();
    fs::remove_file(scratch.path("c.toml")).unwrap();
    assert_eq!(scratch.replay("run.smpi"), live);
    let sweep = |axis: &str| {
        (scratch.smpi(&format!("sweep run.smpi {axis} --json s.json"))).success();
        let second = scratch.json("s.json")["points"][1]["simulated_seconds"].take();
        second.as_f64().unwrap() / 8.0 * 1e6
    };
    assert_near(sweep("--latency 10us,50us"), 250.0);
    assert_near(sweep("--net wan,sites.toml"), 16_030.0);
}

#[test]
fn a_mistake_stops_the_job_and_no_output_replaces_the_file() {
    let scratch = scratch();
    scratch.write("bad.toml", CLUSTER.replace("eager_limit", "eager_limt"));
    for (flags, cause) in [
        (
            "--net bad.toml",
            "bad.toml:7:1: [network] has no `eager_limt`",
        ),
        ("--net missing.toml", "missing.toml"),
        ("--net sites.toml", "too few for 4 ranks"),
        ("--net c.toml --record c.toml", "c.toml"),
    ] {
        (scratch.case(&format!("-n 4 {flags}"), "rings 8")).failure(2, &[cause]);
    }
    assert_eq!(scratch.read("c.toml"), CLUSTER);
}
