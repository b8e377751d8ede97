//! The report, the trace and the progress line.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::Stdio;
use std::ptr::{null, null_mut};

use rustix::io::{FdFlags, fcntl_setfd};
use smpi_analysis::status_line::StatusLine;

use super::*;

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

#[track_caller]
pub fn assert_parts_add_up(page: &str, seconds: f64) {
    for id in ["breakdown", "critical-path"] {
        let legend = between(page, &format!("id=\"{id}\""), "</div></div>");
        let parts = legend.split("data-picoseconds=\"").skip(1);
        let picos: u64 = parts
            .map(|part| part.split('"').next().unwrap().parse::<u64>().unwrap())
            .sum();
        assert_eq!(picos, (seconds * 1e12).round() as u64, "{id}");
    }
}

/// Leaves out the warnings between the two, which depend on how busy the machine is.
fn heading_and_reason(page: &str) -> String {
    let heading = between(page, "<h1", "</h1>");
    let reason = between(page, "<p class=\"answer\">", "</p>");
    format!("{heading}</h1>{reason}")
}

fn answer(flags: &str, case: &str) -> String {
    let scratch = Scratch::new();
    scratch
        .case(&format!("{flags} --report run.html"), case)
        .success();
    let page = scratch.read("run.html");
    assert_parts_add_up(&page, scratch.seconds());
    heading_and_reason(&page)
}

#[test]
fn a_late_rank_is_named_with_the_place_of_its_work() {
    let line = line_of("after the late work");
    assert_has(
        &answer("-n 6 --latency 1us", "late 4"),
        &["limited by rank 4, which is late", &line],
    );
    assert_has(
        &answer("-n 6 --compute off", "sleepy 2"),
        &["limited by rank 2, which is late"],
    );
}

#[test]
fn a_slow_link_is_named() {
    let answer = answer("-n 6 --compute off --slow-link host3=50", "rings 500000");
    assert_has(
        &answer,
        &["limited by the bandwidth of link host3", "(200 Mbit/s)"],
    );
}

#[test]
fn an_even_network_is_blamed_as_a_whole() {
    assert_has(
        &answer("-n 6 --compute off", "rings 8"),
        &["limited by latency</h1>"],
    );
    assert_has(
        &answer("-n 6 --compute off", "rings 1000000"),
        &["limited by bandwidth</h1>"],
    );
}

#[test]
fn names_from_the_user_stay_text() {
    let scratch = Scratch::new();
    scratch.write("p.xml", platform("&lt;script>", "&lt;img &quot;"));
    let flags = "-n 2 -platform p.xml --report run.html --trace run.json --record run.smpi";
    scratch
        .case(flags, "rings 1000 '</title><script>\"\\\x01\x1b\u{ffff}'")
        .success();
    scratch
        .smpi("sweep run.smpi --latency 1us,2us --plot plot.svg")
        .success();
    let page = scratch.read("run.html");
    assert_has(&page, &["&lt;/title&gt;&lt;script&gt;", "&lt;script&gt;_"]);
    for text in [page, scratch.read("plot.svg")] {
        let own_scripts = usize::from(text.starts_with("<!DOCTYPE"));
        assert!(text.matches("<script").count() == own_scripts && !text.contains("<img"));
        assert!(!text.contains(['\x01', '\x1b', '\u{ffff}']));
    }
    assert_has(
        &scratch.json("run.json").to_string(),
        &["</title><script>", "<img"],
    );
}

#[test]
fn a_trace_covers_each_rank_and_joins_sends_to_receives() {
    let scratch = Scratch::new();
    scratch.case("-n 3 --trace run.json", "late 1").success();
    let (trace, summary) = (scratch.json("run.json"), scratch.json("summary.json"));
    let (mut slices, mut arrows) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for event in trace["traceEvents"].as_array().unwrap() {
        let nanos = |key: &str| {
            let nanos = event[key].as_f64().unwrap() * 1e3;
            assert!((nanos - nanos.round()).abs() < 1e-4, "{event}");
            nanos.round() as u64
        };
        match event["ph"].as_str().unwrap() {
            "X" if event["cat"] == "message" => {}
            "X" => (slices.entry(event["tid"].as_u64().unwrap()).or_default())
                .push((nanos("ts"), nanos("dur"))),
            phase @ ("s" | "f") => {
                (arrows.entry(event["id"].as_u64()).or_default()).push((phase, nanos("ts")))
            }
            phase => assert_eq!(phase, "M"),
        }
    }
    assert_eq!(slices.keys().collect::<Vec<_>>(), [&1, &2, &3]);
    for track in slices.values_mut() {
        track.sort_unstable();
        let end = track.iter().fold(0, |end, (start, length)| {
            assert_eq!(*start, end, "slices overlap or leave a gap");
            start + length
        });
        assert!((end as f64 - scratch.seconds() * 1e9).abs() < 0.501);
    }
    assert_eq!(summary["messages"], arrows.len());
    for ends in arrows.values() {
        assert!(
            matches!(ends[..], [("s", sent), ("f", received)] if received >= sent + 25_000),
            "{ends:?}"
        );
    }
    assert_has(&trace.to_string(), &[&line_of("after the late work")]);
}

#[test]
fn the_progress_line_gives_way_to_the_output() {
    // SAFETY: `openpty` may be given null for its options, and on success both descriptors are ours.
    let [terminal, device] = unsafe {
        let (mut terminal, mut device) = (0, 0);
        assert_eq!(
            libc::openpty(&mut terminal, &mut device, null_mut(), null(), null()),
            0
        );
        [terminal, device].map(|descriptor| OwnedFd::from_raw_fd(descriptor))
    };
    fcntl_setfd(&device, FdFlags::CLOEXEC).unwrap();
    let mut job = (launcher("")
        .arg(compile("tests/analysis/cases.c"))
        .arg("chatty"))
    .env("TERM", "xterm")
    .stdin(Stdio::piped())
    .stdout(device.try_clone().unwrap())
    .stderr(device)
    .spawn()
    .unwrap();
    let (mut terminal, mut text) = (fs::File::from(terminal), String::new());
    let mut read_until = |end: &str| {
        let (start, mut byte) = (text.len(), [0]);
        while !text[start..].ends_with(end) {
            terminal.read_exact(&mut byte).unwrap();
            text.push(byte[0].into());
        }
    };
    // The program goes on with each line of input.
    let mut input = job.stdin.take().unwrap();
    for _ in 0..2 {
        read_until("\r\x1b[Ksimulated ");
        writeln!(input).unwrap();
        read_until("begun ");
        std::thread::sleep(2 * StatusLine::INTERVAL);
        writeln!(input).unwrap();
        read_until("ended");
    }
    read_until("1 rank");
    assert!(job.wait().unwrap().success());
    let left_on_screen = text
        .lines()
        .map(|line| line.rsplit("\r\x1b[K").next().unwrap());
    let expected = ["begun ended", "begun ended", "smpi-launch: 1 rank"];
    assert_eq!(left_on_screen.take(3).collect::<Vec<_>>(), expected);
}

#[test]
fn each_host_has_a_link_of_its_own_inside() {
    let scratch = Scratch::new();
    for net in ["", "--net infiniband"] {
        let flags = format!("-n 4 --ranks-per-host 2 --compute off {net} --report run.html");
        scratch.case(&flags, "rings 1000").success();
        assert_has(&scratch.read("run.html"), &["inside host0", "inside host1"]);
    }
}

#[test]
fn without_lines_a_call_is_named_by_its_function_and_readings_split_no_work() {
    let scratch = Scratch::new();
    scratch.write(
        "timed.c",
        "#include <mpi.h>
        void timed_step(void) {
            MPI_Barrier(MPI_COMM_WORLD);
            for (double start = MPI_Wtime(); MPI_Wtime() - start < 0.002;) for (volatile int i = 0; i < 9999; i++) {}
            MPI_Barrier(MPI_COMM_WORLD);
        }
        int main(void) { MPI_Init(0, 0); timed_step(); return MPI_Finalize(); }",
    );
    run(&mut scratch.shell("smpi-cc timed.c && smpi-launch --report run.html ./a.out")).success();
    let answer = heading_and_reason(&scratch.read("run.html"));
    assert_eq!(answer.matches("(timed_step)").count(), 2, "{answer}");
    assert!(!answer.contains("MPI_Wtime"), "{answer}");
}
