//! Recordings as stored files: old, cut off, damaged, foreign, or in the way.

use super::*;

/// Made once, by version 1 of the format. They must never be made again.
#[test]
fn recordings_of_version_1_still_replay() {
    let desk = Desk::new();
    let expected = fs::read_to_string(repository("tests/analysis/version-1/expected.tsv")).unwrap();
    for row in expected.lines().skip(1) {
        let [name, seconds, messages, bytes, choices] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        fs::copy(
            repository(&format!("tests/analysis/version-1/{name}")),
            desk.path(name),
        )
        .unwrap();
        assert_eq!(desk.replay(name), seconds.parse::<f64>().unwrap(), "{name}");
        let summary = desk.json("summary.json");
        let counts = ["messages", "bytes", "recorded_choices"].map(|key| summary[key].to_string());
        assert_eq!(counts, [messages, bytes, choices], "{name}");
    }
}

#[test]
fn a_file_without_its_end_replays_what_it_holds_and_fails() {
    let desk = Desk::new();
    let whole = fs::read(repository("tests/analysis/version-1/lasting.smpi")).unwrap();
    desk.write("whole.smpi", &whole);
    let total = desk.replay("whole.smpi");
    let replay = |len: usize| {
        desk.write("cut.smpi", &whole[..len]);
        desk.smpi("replay cut.smpi --json summary.json")
            .failure(1, &["cut.smpi has no end marker"]);
        desk.seconds()
    };
    assert_eq!(replay(whole.len() - 1), total);
    let part = replay(whole.len() * 3 / 4);
    assert!(0.0 < part && part < total, "{part} of {total}");
    desk.smpi("sweep cut.smpi --latency 1us,2us")
        .failure(1, &["cut.smpi has no end marker"]);
    for len in [1, 10, 20, 40] {
        desk.write("cut.smpi", &whole[..len]);
        desk.smpi("replay cut.smpi")
            .failure(1, &["cut.smpi is cut off"]);
    }
}

#[test]
fn damage_never_passes_for_a_result() {
    let desk = Desk::new();
    let whole = fs::read(repository("tests/analysis/version-1/polls.smpi")).unwrap();
    for at in (0..whole.len()).step_by(whole.len() / 40) {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x55;
        desk.write("bad.smpi", damaged);
        desk.smpi("replay bad.smpi").failure(1, &["bad.smpi"]);
    }
}

#[test]
fn foreign_and_newer_files_are_refused() {
    let desk = Desk::new();
    let cases: [(&[u8], &str); 4] = [
        (b"", "is empty"),
        (
            b"hello, world\n",
            "neither an smpi recording nor a SimGrid trace",
        ),
        (
            b"\x89PNG\r\n\x1a\n\0\0\xff",
            "neither an smpi recording nor a SimGrid trace",
        ),
        (b"\x89SMPI\r\n\x1a\x02\0\0\0", "format version 2"),
    ];
    for (content, cause) in cases {
        desk.write("other.smpi", content);
        desk.smpi("replay other.smpi")
            .failure(1, &["other.smpi", cause]);
    }
    desk.smpi("replay missing.smpi")
        .failure(1, &["missing.smpi"]);
}

#[test]
fn no_output_overwrites_an_input_or_a_program() {
    let desk = Desk::new();
    fs::copy(
        repository("tests/analysis/version-1/polls.smpi"),
        desk.path("run.smpi"),
    )
    .unwrap();
    for line in [
        "replay --record",
        "replay --json",
        "sweep --latency 1us,2us --csv",
    ] {
        desk.smpi(&format!("{line} ./run.smpi run.smpi"))
            .failure(1, &["also uses it"]);
    }
    desk.replay("run.smpi");
    desk.write("app", "#!/bin/sh\n");
    desk.case("--report app", "rings")
        .failure(2, &["will not overwrite the program"]);
    assert_eq!(desk.read("app"), "#!/bin/sh\n");
}

#[test]
fn an_output_that_cannot_be_written_fails_the_run() {
    let desk = Desk::new();
    desk.case("--record nowhere/run.smpi", "rings")
        .failure(2, &["nowhere/run.smpi"]);
    desk.case("-n 2 --record /dev/full", "rings")
        .failure(1, &["cannot write /dev/full"]);
    desk.case("--net none --report run.html", "rings")
        .failure(2, &["need a simulated network"]);
}
