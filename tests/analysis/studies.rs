//! `smpi scale`, `smpi diff`, and regions.

use super::*;

const PROGRAM: &str = "tests/analysis/planted.c";

impl Scratch {
    fn scale(&self, flags: &str, arguments: &str) -> Outcome {
        let program = compile(PROGRAM).display().to_string();
        self.smpi(&format!(
            "scale --compute off --json study.json {flags} '{program}' {arguments}"
        ))
    }

    fn record(&self, fault: &str) {
        let flags = format!("-n 4 --compute off --record {fault}.smpi --report {fault}.html");
        self.launch(&flags, PROGRAM, fault).success();
    }

    fn points(&self, key: &str) -> Vec<Value> {
        let study = self.json("study.json");
        (study["points"].as_array().unwrap().iter())
            .map(|point| point[key].clone())
            .collect()
    }
}

fn line(comment: &str) -> String {
    let source = fs::read_to_string(repository(PROGRAM)).unwrap();
    format!(
        "planted.c:{}",
        source.lines().position(|it| it.contains(comment)).unwrap() + 1
    )
}

#[test]
fn each_point_equals_a_live_run() {
    let scratch = Scratch::new();
    for (fault, live) in [("allreduce", [true, false]), ("wildcard", [true, true])] {
        let flags = "-n 3 --net infiniband,1gbe --ranks-per-host 2";
        scratch.scale(flags, &format!("{fault} {{n}}")).success();
        assert_eq!(scratch.points("live"), live);
        for (net, seconds) in ["infiniband", "1gbe"]
            .iter()
            .zip(scratch.points("simulated_seconds"))
        {
            let flags = format!("-n 3 --net {net} --ranks-per-host 2 --compute off");
            scratch.launch(&flags, PROGRAM, fault).success();
            assert_eq!(seconds, scratch.seconds());
        }
    }
}

#[test]
fn each_planted_fault_is_found_as_the_cause() {
    let scratch = Scratch::new();
    for (fault, cause, ranks, phrase) in [
        (
            "serial",
            "serial_part",
            8,
            "rank 0 works alone for 20 ms".into(),
        ),
        (
            "repeated",
            "repeated_serial_part",
            8,
            "every rank repeats".into(),
        ),
        ("imbalance", "imbalance", 8, line("the usual one")),
        ("turns", "dependencies", 8, "take turns".into()),
        ("allreduce", "transfer", 8, line("the extra one")),
    ] {
        let text = scratch.scale("-n 8,2 --bandwidth 1Gbps", fault).success();
        let limit = &scratch.json("study.json")["limits"][0];
        assert_eq!(
            (&limit["cause"], &limit["ranks"]),
            (&cause.into(), &ranks.into()),
            "{text}"
        );
        assert_has(&text, &["efficiency falls below 70% at 8 ranks", &phrase]);
    }
    let text = scratch.scale("-n 1,4 --weak", "weak").success();
    assert_has(&text, &["stays above 70% up to 4 ranks"]);
}

#[test]
fn a_size_that_fails_loses_no_other_and_a_study_resumes() {
    let scratch = Scratch::new();
    scratch.write(
        "=net<b>.toml",
        "[network]\nlatency = '1us'\nbandwidth = '1Gbps'\n",
    );
    let flags =
        "-n 2,4,5 --net '=net<b>.toml' --keep kept --csv s.csv --plot s.svg --report s.html";
    let recordings = || {
        let files = fs::read_dir(scratch.path("kept")).unwrap().flatten();
        let kept = files.filter(|file| !file.file_name().to_string_lossy().starts_with('4'));
        let mut times =
            Vec::from_iter(kept.map(|file| file.metadata().unwrap().modified().unwrap()));
        times.sort();
        times
    };
    (scratch.scale(flags, "four")).failure(1, &["4 ranks on", "four ranks will not do"]);
    let (first, seconds) = (recordings(), scratch.points("simulated_seconds"));
    assert_eq!(
        Vec::from_iter(seconds.iter().map(Value::is_null)),
        [false, true, false]
    );
    scratch.scale(flags, "four").failure(1, &[]);
    assert_eq!(
        (recordings(), scratch.points("simulated_seconds")),
        (first, seconds)
    );
    assert_has(
        &scratch.read("s.csv"),
        &["ranks,net,", "\n2,'=net<b>.toml,1,"],
    );
    for picture in ["s.svg", "s.html"].map(|name| scratch.read(name)) {
        assert!(picture.contains("=net&lt;b&gt;") && !picture.contains("net<b>"));
    }
}

#[test]
fn a_comparison_names_the_call_that_changed() {
    let scratch = Scratch::new();
    ["plain", "allreduce"]
        .iter()
        .for_each(|fault| scratch.record(fault));
    let slower = scratch.smpi("diff plain.smpi allreduce.smpi --fail-above 5% --report diff.html");
    slower.failure(1, &["more than 5% slower"]);
    let extra = format!("MPI_Allreduce ({}), new", line("the extra one"));
    for text in [slower.stdout, scratch.read("diff.html")] {
        assert_has(&text, &[&extra, "0 to 40", "% slower", "exact"]);
    }
    let faster = scratch.smpi("diff allreduce.smpi plain.smpi --fail-above 0");
    assert_has(&faster.success(), &["% faster", ", gone"]);
    scratch
        .smpi("diff plain.smpi missing.smpi")
        .failure(2, &["missing.smpi"]);

    scratch
        .case("-n 2 --record measured.smpi", "late 1")
        .success();
    let same = scratch.smpi("diff measured.smpi measured.smpi").success();
    assert_has(&same, &["as before", "within the noise"]);
}

#[test]
fn a_region_leaves_the_start_up_out_everywhere() {
    let scratch = Scratch::new();
    ["plain", "start-up", "region"]
        .iter()
        .for_each(|fault| scratch.record(fault));
    let region = scratch.json("summary.json")["region_seconds"]
        .as_f64()
        .unwrap();
    let steps = scratch.replay("plain.smpi");
    assert!(
        (region / steps - 1.0).abs() < 0.01,
        "{region} against {steps}"
    );
    super::report::assert_parts_add_up(&scratch.read("region.html"), region);
    assert_has(
        &scratch.read("region.html"),
        &["The region takes", "limited by sleeping"],
    );

    for selection in ["region.smpi", "start-up.smpi --from 500.1ms"] {
        // A slower network moves the region's start.
        scratch
            .smpi(&format!(
                "sweep {selection} --latency 25us,10ms --json study.json"
            ))
            .success();
        let expected = [steps, scratch.replay("plain.smpi --latency 10ms")];
        for (time, expected) in scratch.points("simulated_seconds").iter().zip(expected) {
            assert!(
                (time.as_f64().unwrap() / expected - 1.0).abs() < 0.1,
                "{selection}: {time}"
            );
        }
    }
    scratch
        .smpi("diff plain.smpi region.smpi --fail-above 1%")
        .success();
    scratch.scale("-n 4", "region").success();
    assert_eq!(scratch.points("simulated_seconds"), [region]);

    scratch.replay("plain.smpi --from 5ms --until 8ms --report part.html");
    super::report::assert_parts_add_up(&scratch.read("part.html"), 0.003);
    scratch
        .smpi("replay plain.smpi --from 1s")
        .failure(0, &["leave nothing of the run"]);
}

#[test]
fn a_sweep_over_presets_draws_their_names_and_times() {
    let scratch = Scratch::new();
    scratch.record("plain");
    let table = scratch
        .smpi("sweep plain.smpi --net 1gbe,wan --plot s.svg")
        .success();
    for row in table.lines().skip(1) {
        let words: Vec<_> = row.split_whitespace().collect();
        assert_has(&scratch.read("s.svg"), &[words[0], &words[1..3].join(" ")]);
    }
}
