//! Recordings as stored files: old, cut off, damaged or foreign.

use super::*;

#[test]
fn recordings_of_version_1_still_replay() {
    assert_stored_times("tests/analysis/version-1");
}

#[test]
fn recordings_of_version_2_still_replay() {
    assert_stored_times("tests/analysis/version-2");
}

/// The recordings were made once, by that version of the format. They must never be made again.
fn assert_stored_times(folder: &str) {
    let (scratch, folder) = (Scratch::new(), repository(folder));
    let expected = fs::read_to_string(folder.join("expected.tsv")).unwrap();
    for row in expected.lines().skip(1) {
        let [name, seconds, messages, bytes, choices] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        fs::copy(folder.join(name), scratch.path(name)).unwrap();
        assert_eq!(
            scratch.replay(name),
            seconds.parse::<f64>().unwrap(),
            "{name}"
        );
        let summary = scratch.json("summary.json");
        let counts = ["messages", "bytes", "recorded_choices"].map(|key| summary[key].to_string());
        assert_eq!(counts, [messages, bytes, choices], "{name}");
    }
}

#[test]
fn a_file_without_its_end_replays_what_it_holds_and_fails() {
    let scratch = Scratch::new();
    let whole = fs::read(repository("tests/analysis/version-1/lasting.smpi")).unwrap();
    scratch.write("whole.smpi", &whole);
    let total = scratch.replay("whole.smpi");
    let replay = |len: usize| {
        scratch.write("cut.smpi", &whole[..len]);
        scratch
            .smpi("replay cut.smpi --json summary.json")
            .failure(1, &["cut.smpi has no end marker"]);
        scratch.seconds()
    };
    assert_eq!(replay(whole.len() - 1), total);
    let part = replay(whole.len() * 3 / 4);
    assert!(0.0 < part && part < total, "{part} of {total}");
    scratch
        .smpi("sweep cut.smpi --latency 1us,2us")
        .failure(1, &["cut.smpi has no end marker"]);
    for len in [1, 10, 20, 40] {
        scratch.write("cut.smpi", &whole[..len]);
        scratch
            .smpi("replay cut.smpi")
            .failure(1, &["cut.smpi is cut off"]);
    }
}

#[test]
fn damage_never_passes_for_a_result() {
    let scratch = Scratch::new();
    let whole = fs::read(repository("tests/analysis/version-1/polls.smpi")).unwrap();
    for at in (0..whole.len()).step_by(whole.len() / 40) {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x55;
        scratch.write("bad.smpi", damaged);
        scratch.smpi("replay bad.smpi").failure(1, &["bad.smpi"]);
    }
}

#[test]
fn foreign_and_newer_files_are_refused() {
    let scratch = Scratch::new();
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
        (b"\x89SMPI\r\n\x1a\x03\0\0\0", "format version 3"),
    ];
    for (content, cause) in cases {
        scratch.write("other.smpi", content);
        scratch
            .smpi("replay other.smpi")
            .failure(1, &["other.smpi", cause]);
    }
    scratch
        .smpi("replay missing.smpi")
        .failure(1, &["missing.smpi"]);
}
