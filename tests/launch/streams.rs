use std::fs::{self, File};

use rustix::process::Signal;

use crate::support::*;

#[test]
fn only_rank_0_reads_the_input_and_all_bytes_pass() {
    let folder = scratch_folder();
    let input = folder.path().join("input");
    let bytes: Vec<u8> = (0..3_000_001u32)
        .map(|index| (index.wrapping_mul(index) >> 7) as u8)
        .collect();
    fs::write(&input, &bytes).unwrap();
    let output = launcher("-n 3 cat")
        .stdin(File::open(input).unwrap())
        .output()
        .unwrap();
    assert!(output.status.success() && output.stdout == bytes);
}

#[test]
fn endless_input_that_nobody_reads_does_no_harm() {
    let endless = File::open("/dev/zero").unwrap();
    assert_eq!(
        run(shell("-n 2", "echo done").stdin(endless)).success(),
        "done\ndone\n"
    );
}

#[test]
fn lines_stay_whole_and_in_order() {
    let script = r#"for i in $(seq 200); do printf "$SMPI_RANK "; printf "%03000d\n" $i; done"#;
    let output = run(&mut shell("-n 6", script)).success();
    let mut counts = [0; 6];
    for line in output.lines() {
        let rank: usize = line[..1].parse().unwrap();
        counts[rank] += 1;
        assert_eq!(line, format!("{rank} {:03000}", counts[rank]));
    }
    assert_eq!(counts, [200; 6]);
}

#[test]
fn lines_longer_than_a_pipe_stay_whole() {
    let script = "head -c 1500000 /dev/zero | tr '\\0' $SMPI_RANK; echo";
    let output = run(&mut shell("-n 3", script)).success();
    assert!(sorted_lines(&output) == ["0", "1", "2"].map(|digit| digit.repeat(1_500_000)));
}

#[test]
fn tags_mark_both_streams_and_unfinished_lines() {
    let outcome = run(&mut shell(
        "-n 2 --net none --tag-output",
        "printf 'a\\nb'; echo c >&2",
    ));
    assert_eq!(
        sorted_lines(&outcome.stdout),
        ["[0] a", "[0] b", "[1] a", "[1] b"]
    );
    assert_eq!(sorted_lines(&outcome.stderr), ["[0] c", "[1] c"]);
}

#[test]
fn a_prompt_shows_before_it_is_answered() {
    let script = "[ $SMPI_RANK = 1 ] || { printf name?; read name; echo hello $name; }";
    let mut job = Job::start(&mut shell("-n 2", script));
    assert_eq!(job.read_until(b'?'), "name?");
    job.write("world\n");
    assert_eq!(job.finish().success(), "hello world\n");
}

#[test]
fn a_closed_reader_ends_the_job_quietly() {
    let mut job = Job::start(&mut launcher("-n 2 yes"));
    job.read_lines(1);
    job.close_stdout();
    let outcome = job.finish();
    assert_eq!((outcome.status, &*outcome.stderr), (Some(141), ""));
}

#[test]
fn output_that_cannot_be_written_fails_the_job() {
    let full = File::create("/dev/full").unwrap();
    run(launcher("echo lost").stdout(full)).failure(1, &["cannot write the job's output"]);
}

#[test]
fn a_failure_ends_the_ranks_while_nobody_reads_their_output() {
    let mut job = Job::start(&mut shell(
        "-n 2",
        "[ $SMPI_RANK = 0 ] || exec yes; read line; exit 3",
    ));
    job.read_lines(1);
    job.write("go\n");
    eventually("only the launcher is left", || job.processes().len() == 1);
    job.finish().failure(3, &["rank 0 exited with status 3"]);
}

#[test]
fn user_signals_reach_the_ranks() {
    let script = "trap 'echo caught; exit 0' USR1; echo ready; while :; do sleep 1 & wait; done";
    let mut job = Job::start(&mut shell("-n 2", script));
    job.read_lines(2);
    job.signal(Signal::USR1);
    assert_eq!(job.finish().success(), "caught\ncaught\n");
}

#[test]
fn suspending_the_launcher_suspends_the_ranks() {
    let mut job = Job::start(&mut shell("", "echo $$; read line"));
    let processes = [job.read_lines(1).remove(0), job.launcher().to_string()];
    let is_stopped = |id: &String| {
        fs::read_to_string(format!("/proc/{id}/stat"))
            .unwrap()
            .contains(") T ")
    };
    job.signal(Signal::TSTP);
    eventually("both are stopped", || processes.iter().all(is_stopped));
    job.signal(Signal::CONT);
    job.write("go\n");
    job.finish().success();
}
