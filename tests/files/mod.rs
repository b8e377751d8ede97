//! Parallel I/O.

use std::fs;

use crate::support::*;

/// Returns the file that the program leaves.
fn written_by(flags: &str, source: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("data");
    run(launcher(flags).arg(compile(source)).arg(&file)).success();
    fs::read(file).unwrap()
}

#[test]
fn views_interleave_the_ranks_data() {
    let expected: Vec<u8> = (0..300_000 * 3_i32).flat_map(i32::to_ne_bytes).collect();
    assert!(written_by("-n 3", "tests/files/views.c") == expected);
}

#[test]
fn the_shared_pointer_moves_in_simulated_order() {
    for pacing in ["", "--lockstep"] {
        let flags = format!("-n 4 --compute off --latency 1ms {pacing}");
        let text = written_by(&flags, "tests/files/shared_pointer.c");
        assert_eq!(String::from_utf8(text).unwrap(), "0213abbcccdddd");
    }
}

#[test]
fn representations_convert_values() {
    let expected = b"\0\0\0\x01\0\0\0\0\xff\xff\xff\xfe078";
    assert_eq!(
        written_by("-n 1", "tests/files/representations.c"),
        expected
    );
}

#[test]
fn misuse_gives_the_standards_error_classes_on_every_rank() {
    assert_eq!(written_by("-n 2", "tests/files/errors.c"), b"");
}
