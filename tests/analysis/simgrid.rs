//! SimGrid's time-independent traces. `.ci/checks/41-simgrid-traces` compares with SimGrid itself.

use super::*;

const MACHINE: &str = "--latency 10us --bandwidth 1GB/s";
const FIRST: &str =
    "0 init\n0 compute 2e6\n0 isend 1 5 1000 0\n0 wait 0 1 5\n0 barrier\n0 finalize\n";
const SECOND: &str = "1 init\n1 recv 0 5 1000 0\n1 barrier\n1 finalize\n";
/// 2 Mflop, then 8,000 bytes, then the barrier's message back.
const SECONDS: f64 = 0.002028;

#[test]
fn a_trace_replays_from_its_index_wherever_it_has_moved() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("moved/t_files")).unwrap();
    scratch.write("moved/t", "/gone/t_files/1.txt\n/gone/t_files/2.txt\n");
    scratch.write("moved/t_files/1.txt", FIRST);
    scratch.write("moved/t_files/2.txt", SECOND);
    assert_eq!(
        scratch.replay(&format!("moved/t {MACHINE} --record t.smpi")),
        SECONDS
    );
    assert_eq!(scratch.replay("t.smpi"), SECONDS);

    let launch = |flags: &str| {
        run(launcher(&format!("-replay moved/t {MACHINE} {flags}")).current_dir(&scratch.0))
    };
    assert_has(&launch("-np 2").success(), &["2.028 ms"]);
    launch("-np 3").failure(1, &["has 2 ranks, not 3"]);
}

#[test]
fn one_file_may_hold_all_ranks_as_people_type_it() {
    let scratch = Scratch::new();
    let (mut first, mut second) = (FIRST.lines(), SECOND.lines());
    let lines = std::iter::from_fn(|| {
        Some(format!(
            "{}\r\n\r\n  {} # note\r\n",
            first.next()?,
            second.next().unwrap_or("")
        ))
    });
    scratch.write(
        "t.txt",
        format!(
            "\u{feff}# by hand\r\n{}",
            lines.collect::<String>().to_uppercase().replace(' ', "\t ")
        ),
    );
    assert_eq!(scratch.replay(&format!("t.txt {MACHINE}")), SECONDS);
}

#[test]
fn a_bad_line_is_pointed_at() {
    let scratch = Scratch::new();
    for (line, cause) in [
        ("0 teleport", "cannot be replayed"),
        ("0 send 2 0 1", "no rank 2"),
        ("0 send 1 0", "a count is missing"),
        ("0 send 1 0 many", "should be a number"),
        ("0 send 1 0 1 -1", "derived datatype"),
        ("0 bcast 1e30", "at most"),
        ("0 compute 1 2", "more than `compute` takes"),
        ("barrier", "expected a rank and an action"),
    ] {
        scratch.write("t.txt", format!("0 init\n1 init\n{line}\n"));
        scratch.smpi("replay t.txt").failure(1, &["t.txt:3", cause]);
    }
}
