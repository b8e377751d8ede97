//! Presets, topologies, SimGrid's files and disturbances, tested with real jobs.

use std::fs;

use crate::support::*;

const SMPI: &str = env!("CARGO_BIN_EXE_smpi");

/// The second word of each line, by the first.
fn times(output: &str) -> Vec<f64> {
    let fields = output.lines().map(|line| line.split_once(' ').unwrap());
    let mut times: Vec<(u64, f64)> = fields
        .map(|(key, time)| (key.parse().unwrap(), time.parse().unwrap()))
        .collect();
    times.sort_by_key(|&(key, _)| key);
    times.into_iter().map(|(_, time)| time).collect()
}

/// When the last rank ends a pattern of 1 MB messages, which take 1 ms each when alone.
fn pattern(flags: &str, name: &str) -> f64 {
    let flags = format!("--compute off --latency 0 --bandwidth 1GB/s {flags}");
    let output = launch(&flags, "examples/patterns.c", &format!("{name} 1000000")).success();
    times(&output).into_iter().fold(0.0, f64::max)
}

#[track_caller]
fn assert_close(seconds: f64, expected: f64) {
    assert!(
        (seconds - expected).abs() <= 1e-3 * expected + 5e-9,
        "{seconds} is not {expected}"
    );
}

fn smpi(line: &str) -> Outcome {
    run(command(SMPI)
        .current_dir(repository(""))
        .args(line.split(' ')))
}

#[test]
fn the_seed_decides_the_order_in_a_farm() {
    let farm = |flags: &str| {
        launch(
            &format!("-n 6 --compute off --jitter 30us {flags}"),
            "examples/farm.c",
            "60 0",
        )
        .success()
    };
    let first = farm("--seed 1");
    assert_eq!(farm("--seed 1"), first);
    assert_eq!(farm("--seed 1 --lockstep"), first);
    let order = |line: &str| line.split(' ').next().unwrap().to_owned();
    assert_ne!(order(&farm("--seed 2")), order(&first));
}

#[test]
fn messages_keep_their_order_under_heavy_jitter() {
    launch(
        "-n 2 --compute off --jitter 1ms --jitter-distribution pareto",
        "tests/networks/ordered.c",
        "",
    )
    .success();
}

#[test]
fn an_oversubscribed_tree_is_slower_across_its_leaves() {
    assert_close(pattern("-n 8 --topology fat-tree:4x2", "bisect"), 1e-3);
    assert_close(
        pattern("-n 8 --topology fat-tree:4x2,oversubscription=8", "bisect"),
        8e-3,
    );
}

#[test]
fn ranks_on_one_host_share_its_link() {
    assert_close(pattern("-n 6 --ranks-per-host 3", "bisect"), 3e-3);
    assert_close(pattern("-n 2 --ranks-per-host 2", "shift"), 0.1e-3);
}

#[test]
fn messages_wait_for_slow_and_cut_links() {
    assert_close(
        pattern("-n 3 --slow-link host1=4@0.5ms..1.5ms", "shift"),
        1.75e-3,
    );
    assert_close(pattern("-n 3 --cut-link host1@0.5ms..2s", "shift"), 2.0005);
}

#[test]
fn a_permanent_cut_ends_the_job() {
    for flags in ["--cut-link host1_DOWN", "--cut-link host1_DOWN@100us.."] {
        let outcome = launch(
            &format!("-n 2 --compute off {flags}"),
            "tests/networks/ordered.c",
            "",
        );
        outcome.failure(1, &["link `host1_DOWN`", "never comes back"]);
    }
}

#[test]
fn slow_and_crowded_hosts_compute_for_longer() {
    let flags = "-n 5 --ranks-per-host 4 --cores-per-host 1 --slow-host host1=30";
    let stretch = times(&launch(flags, "tests/networks/stretch.c", "").success());
    assert!(
        stretch[..4]
            .iter()
            .all(|factor| (2.5..6.0).contains(factor)),
        "{stretch:?}"
    );
    assert!((20.0..45.0).contains(&stretch[4]), "{stretch:?}");
}

#[test]
fn an_smpirun_line_gives_simgrids_times() {
    let table = fs::read_to_string(repository("platforms/expected.tsv")).unwrap();
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|line| line.split('\t').collect())
        .filter(|row: &Vec<_>| row[2] == "patterns stagger 262144")
        .collect();
    assert_eq!(rows.len(), 5);
    for row in rows {
        let platform = repository("platforms").join(row[0]);
        let flags = format!(
            "-np 16 -platform '{}' --cfg=smpi/wtime:0",
            platform.display()
        );
        let output = launch(
            &flags,
            "examples/patterns.c",
            "stagger 262144 --cfg=smpi/simulate-computation:no",
        )
        .success();
        let expected = times(&row[3].replace(' ', "\n").replace('=', " "));
        assert_eq!(times(&output).len(), expected.len());
        times(&output)
            .into_iter()
            .zip(expected)
            .for_each(|(time, expected)| assert_close(time, expected));
    }
}

/// SimGrid's default, incremental sharing ends rank 1 4.5% earlier than `network/optim:Full`.
#[test]
fn sharing_is_exact_where_simgrids_default_is_not() {
    let folder = scratch_folder();
    let platform = folder.path().join("p.xml");
    let cluster =
        r#"<cluster id="c" prefix="n" radical="0-4" speed="1Gf" bw="125MBps" lat="50us"/>"#;
    fs::write(
        &platform,
        format!(r#"<platform version="4.1">{cluster}</platform>"#),
    )
    .unwrap();
    let flags = format!("-np 6 -platform '{}' --compute off", platform.display());
    let ends = times(&launch(&flags, "examples/patterns.c", "stagger 4000").success());
    assert_close(ends[0], 2.310347174e-4);
    assert_close(ends[1], 2.533276834e-4);
}

#[test]
fn files_saved_on_windows_place_the_ranks() {
    let folder = scratch_folder();
    let platform = fs::read_to_string(repository("platforms/two-sites.xml")).unwrap();
    let wide = format!("\u{feff}{}", platform.replace('\n', "\r\n"));
    fs::write(
        folder.path().join("p.xml"),
        wide.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    fs::write(
        folder.path().join("hosts"),
        "\u{feff}# west first\r\nw3 slots=2\r\ne1\r\n",
    )
    .unwrap();
    let mut job = launcher("-platform p.xml -hostfile hosts");
    let names = run(job
        .current_dir(folder.path())
        .arg(compile("tests/networks/names.c")))
    .success();
    assert_eq!(sorted_lines(&names), ["0 w3 2", "1 w3 2", "2 e1 1"]);
}

#[test]
fn a_simulated_hosts_name_resolves_to_its_real_machine() {
    for flags in ["-n 3", "-n 3 --ranks-per-host 2 --real-clocks"] {
        launch(flags, "tests/networks/resolve.c", "").success();
    }
}

#[test]
fn a_bad_platform_stops_the_job_before_any_rank_starts() {
    let folder = scratch_folder();
    let platform = fs::read_to_string(repository("platforms/two-sites.xml")).unwrap();
    let lines: Vec<_> = platform
        .lines()
        .filter(|line| !line.contains("zoneRoute"))
        .collect();
    fs::write(folder.path().join("p.xml"), lines.join("\n")).unwrap();
    let outcome = run(shell("-n 9 -platform p.xml", "echo started").current_dir(folder.path()));
    assert!(
        outcome
            .stderr
            .contains("p.xml:4:3: zone `world` has no route from `west` to `east`"),
        "{outcome:?}"
    );
    assert!(
        outcome.status != Some(0) && outcome.stdout.is_empty(),
        "{outcome:?}"
    );
}

#[test]
fn a_look_alike_character_is_named_in_files_and_in_flags() {
    let folder = scratch_folder();
    let platform = fs::read_to_string(repository("platforms/two-sites.xml")).unwrap();
    fs::write(folder.path().join("p.xml"), platform.replace("0-7", "0−7")).unwrap();
    let cases = [
        ("-platform p.xml", "`−` is U+2212, not the ASCII `-`"),
        ("--latency 1e–3s", "U+2013"),
        ("--bandwidth 1\u{a0}000Mbps", "U+00A0"),
        ("--topology fat‑tree", "U+2011"),
        ("--slow-host hоst1=2", "U+043E"),
        ("--cfg=smpi/host–speed:1Gf", "U+2013"),
        ("--collective bcast=“linear”", "U+201C"),
    ];
    for (flags, note) in cases {
        for (program, line) in [
            (SMPI, format!("platform -n 2 {flags}")),
            (
                env!("CARGO_BIN_EXE_smpi-launch"),
                format!("-n 2 {flags} true"),
            ),
        ] {
            let outcome = run(command(program)
                .current_dir(folder.path())
                .args(line.split(' ')));
            assert!(
                outcome.status != Some(0) && outcome.stderr.contains(note),
                "{line}: {outcome:?}"
            );
        }
    }
}

#[test]
fn the_manuals_transcripts_are_true() {
    let read = |page| fs::read_to_string(repository(page)).unwrap();
    let manual = read("docs/networks.md") + &read("docs/cluster-files.md");
    let transcripts: Vec<_> = manual
        .split("```")
        .filter_map(|block| block.strip_prefix("console\n$ smpi "))
        .collect();
    assert_eq!(transcripts.len(), 3);
    for transcript in transcripts {
        let (line, output) = transcript.split_once('\n').unwrap();
        assert_eq!(smpi(line).success(), output);
    }
}
