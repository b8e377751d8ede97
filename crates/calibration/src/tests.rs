//! Results are made up here, for a network of 2 us and 1 GB/s with a handshake from 16 KiB.

use smpi_coordinator::network::{Channel, Source};
use smpi_scenario::cluster_file::ClusterFile;

use crate::{Calibration, Results, Scope};

const LATENCY: f64 = 2e-6;
const GAP: f64 = 0.25e-6;

fn one_way(bytes: f64) -> f64 {
    LATENCY * if bytes < 16384.0 { 1.0 } else { 3.0 } + bytes / 1e9
}

/// A window of 64 messages, and its acknowledgement.
fn window(bytes: f64) -> f64 {
    one_way(bytes) + 63.0 * GAP.max(bytes / 1e9) + LATENCY
}

fn table(head: &str, row: impl Fn(f64) -> String) -> String {
    let sizes = (0..=22).map(|power| 1u32 << power);
    let rows = sizes.map(|bytes| format!("{bytes:<10}{}\n", row(bytes.into())));
    head.to_owned() + &rows.collect::<String>()
}

fn osu_latency() -> String {
    let head = "# OSU MPI Latency Test v5.8\n# Size  Latency (us)\n";
    table(head, |bytes| format!("{:.2}", one_way(bytes) * 1e6))
}

fn osu_rate(name: &str, factor: f64) -> String {
    let head = format!("# OSU MPI {name} Test v5.8\n# Size  Bandwidth (MB/s)\n");
    table(&head, |bytes| {
        format!("{:.2}", factor * 64.0 * bytes / window(bytes) / 1e6)
    })
}

fn osu_pairs() -> String {
    let head = "# OSU MPI Multiple Bandwidth / Message Rate Test v5.8\n\
        # [ pairs: 4 ] [ window size: 64 ]\n# Size  MB/s  Messages/s\n";
    table(head, |bytes| {
        let rate = 2.0 * 64.0 / window(bytes);
        format!("{:.2} {rate:.2}", rate * bytes / 1e6)
    })
}

fn imb() -> String {
    let head = "#---\n# Intel(R) MPI Benchmarks 2021.3\n# Benchmarking PingPong\n\
        # #processes = 2\n#bytes #repetitions t[usec] Mbytes/sec\n";
    let row = |bytes| format!("1000 {:.2} 1.00", one_way(bytes) * 1e6);
    table(head, row) + "# Benchmarking Allreduce\n#bytes #repetitions t_min\n0 1000 0.1 0.1 0.1\n"
}

/// The files are called `0`, `1` and so on.
fn calibrate(files: &[&str]) -> Result<Calibration, String> {
    let mut results = Results::default();
    for (index, text) in files.iter().enumerate() {
        let (name, text) = (index.to_string(), text.to_string());
        (results.add(&Source { name, text }, Scope::Network)).map_err(|error| error.to_string())?;
    }
    Calibration::new(results, None).map_err(|error| error.to_string())
}

fn network(files: &[&str]) -> Channel {
    let (name, text) = (String::new(), calibrate(files).unwrap().text);
    let file = ClusterFile::read(&Source { name, text }).unwrap();
    file.figures(1).network
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!(
        (value / expected - 1.0).abs() < 0.02,
        "{value}, not {expected}"
    );
}

#[track_caller]
fn assert_refused(files: &[&str], place: &str, cause: &str) {
    let message = calibrate(files).err().expect("an error");
    assert!(message.starts_with(place), "{message}");
    assert!(message.contains(cause), "{message}");
}

#[test]
fn the_fit_finds_the_network_and_gives_its_benchmarks_back() {
    let texts = [
        osu_latency(),
        osu_rate("Bandwidth", 1.0),
        osu_rate("Bi-Directional Bandwidth", 2.0),
        osu_pairs(),
    ];
    let files = texts.each_ref().map(String::as_str);
    let network = network(&files);
    assert_near(network.latency, LATENCY);
    assert_near(network.rank_gap, GAP);
    assert_near(network.pair_bandwidth, 1e9);
    assert_near(network.bandwidth, 2e9);
    assert_eq!((network.eager_limit, network.burst), (16384, 0));
    let calibration = calibrate(&files).unwrap();
    assert_eq!(calibration.comparisons.len(), 4);
    for comparison in &calibration.comparisons {
        assert!(comparison.median_error() < 0.05, "{}", calibration.report());
    }
}

#[test]
fn the_report_and_the_file_tell_measurements_from_defaults() {
    let calibration = calibrate(&[&osu_latency()]).unwrap();
    let report = calibration.report();
    let origin = |key| report.lines().find(|line| line.contains(key)).unwrap();
    assert!(origin("network.latency").ends_with("measured"));
    assert!(origin("network.rank_gap").ends_with("default"));
    assert!(calibration.text.contains("\nlatency = \"2 us\"\n"));
    assert!(calibration.text.contains("\n# rank_gap = "));
    assert!(calibration.warnings[0].contains("--library"));
}

#[test]
fn every_ping_pong_format_gives_the_same_network() {
    let osu_7 =
        "# OSU MPI Latency Test\n# Datatype: MPI_CHAR.\n# Size  Avg Latency(us)  Validation\n";
    let gigabits = |bytes: f64| 8.0 * bytes / one_way(bytes) / 1e9;
    let mebibits = |bytes| gigabits(bytes) * 1e9 / 1_048_576.0;
    let thrice = |rate: f64| format!("{rate:.4} ").repeat(3);
    for text in [
        table(osu_7, |it| format!("{:.2} Pass", one_way(it) * 1e6)),
        imb(),
        table("", |it| format!("{:.6} {:.8}", mebibits(it), one_way(it))),
        table("", |it| {
            format!("{}{:.2}", thrice(gigabits(it)), one_way(it) * 1e6)
        }),
        table("", |it| {
            format!("{}{:.8}", thrice(mebibits(it)), one_way(it))
        }),
    ] {
        assert_eq!(network(&[&text]), network(&[&osu_latency()]), "{text}");
    }
}

#[test]
fn noise_of_launchers_and_editors_makes_no_difference() {
    let clean = osu_latency() + &osu_rate("Bandwidth", 1.0);
    let each_line = |change: &dyn Fn(&str) -> String| clean.lines().map(change).collect::<String>();
    for noisy in [
        each_line(&|line| format!("[1,0]<stdout>:{line}\r\n")),
        each_line(&|line| format!("[0] {line}\n\n")),
        each_line(&|line| format!(" 0: {}\n", line.to_uppercase())),
        each_line(&|line| format!("{line}\n[n1:4242] 3 more processes have sent help messages\n")),
        each_line(&|line| format!("{line}\n2 total processes killed\n")),
        each_line(&|line| format!("\x1b[32m{line}\x1b[0m\r")),
        format!("Loading module\n------\n{}", clean.trim_end()),
    ] {
        assert_eq!(network(&[&noisy]), network(&[&clean]), "{noisy}");
    }
}

#[test]
fn foreign_and_damaged_files_are_named_with_their_line() {
    let whole = osu_latency();
    let first = |lines| whole.split_inclusive('\n').take(lines).collect::<String>();
    for (text, place, cause) in [
        (String::new(), "0:1:", "empty"),
        ("\nhello\n".into(), "0:2:", "not the output of"),
        ("1 2 3\n4096 5 6\n".into(), "0:1:", "not the output of"),
        (
            whole.replace("MPI Latency", "MPI Allreduce Latency"),
            "0:1:",
            "cannot calibrate",
        ),
        (first(2), "0:1:", "cut short"),
        (first(12), "0:12:", "cut short"),
        (first(24) + "4194304", "0:25:", "cut short"),
        (first(24) + "4194304 42", "0:25:", "middle of a number"),
        (first(5) + "8 nan\n", "0:6:", "not a measurement"),
        (whole.clone() + "1 2.00\n", "0:26:", "two runs"),
        (whole.replace("2.02", "0.00"), "0:7:", "zero"),
        (
            "smpi-probe version 1\nsmpi-probe nodes 2\n".into(),
            "0:2:",
            "cut short",
        ),
        (
            "smpi-probe version 1\nsmpi-probe end 3\n".into(),
            "0:2:",
            "printed 3 lines",
        ),
        ("smpi-probe version 2\n".into(), "0:1:", "another version"),
    ] {
        assert_refused(&[&text], place, cause);
    }
}

#[test]
fn files_that_contradict_each_other_are_both_named() {
    let latency = osu_latency();
    let slower = table("# OSU MPI Latency Test\n", |it| {
        format!("{:.2}", 3e6 * one_way(it))
    });
    assert_refused(&[&latency, &slower], "1:2:", "at 0:3");
    assert_refused(&[&latency, &osu_rate("Bandwidth", 0.3)], "1:25:", "at 0:25");
    assert_refused(
        &[&osu_rate("Bandwidth", 1.0)],
        "the results",
        "no ping-pong",
    );
}

#[test]
fn a_file_cut_anywhere_is_refused_or_still_right() {
    for whole in [osu_latency(), imb()] {
        let whole_rate = network(&[&whole]).bandwidth;
        for end in (0..whole.len()).step_by(3) {
            if calibrate(&[&whole[..end]]).is_ok() {
                assert_near(network(&[&whole[..end]]).bandwidth, whole_rate);
            }
        }
    }
}
