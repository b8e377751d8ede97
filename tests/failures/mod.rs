//! How a job ends when something goes wrong. Every test also checks that nothing is left.

use rustix::process::{Signal, kill_process};

use crate::support::*;

pub const MISBEHAVE: &str = "tests/failures/misbehave.c";

fn misbehave(how: &str) -> Outcome {
    let mut launcher = shell("-n 3", &format!("ulimit -c 0; exec \"$0\" {how}"));
    let outcome = Job::start(launcher.arg(compile(MISBEHAVE))).finish();
    assert!(
        outcome.stdout.starts_with(&"ready\n".repeat(3)),
        "output was lost: {outcome:?}"
    );
    outcome
}

/// Ranks that never end, under scripts that ignore signals and start `helper` in the background.
fn stubborn_job(helper: &str) -> Job {
    let script = format!("trap '' TERM INT; {helper} & \"$0\" hang; echo survived");
    let mut job = Job::start(shell("-n 3", &script).arg(compile(MISBEHAVE)));
    job.read_lines(3);
    job
}

const DAEMON: &str = "(setsid sleep 1000 &)";

#[test]
fn an_abort_gives_its_code() {
    misbehave("abort 42").failure(42, &["rank 2 aborted with code 42"]);
    misbehave("abort 256").failure(1, &["code 256"]);
}

#[test]
fn a_crash_gives_its_signal() {
    misbehave("raise 11").failure(139, &["rank 2 was killed", "SIGSEGV"]);
}

#[test]
fn an_exit_without_finalize_fails() {
    misbehave("exit 0").failure(
        1,
        &["rank 2 exited with status 0 without calling MPI_Finalize"],
    );
    misbehave("exit 5").failure(5, &["rank 2 exited with status 5"]);
}

#[test]
fn a_bad_status_after_finalize_lets_the_others_finish() {
    let outcome = misbehave("fail-late 4");
    outcome.failure(4, &["rank 2 exited with status 4"]);
    assert_eq!(outcome.stdout.matches("results").count(), 2);
}

#[test]
fn a_deadlock_is_found() {
    misbehave("deadlock").failure(1, &["deadlock", "MPI_Recv", "tag 7"]);
}

#[test]
fn a_rank_that_never_joins_fails_those_that_wait_for_it() {
    let job = Job::start(launcher("true : -n 2").arg(compile(MISBEHAVE)).arg("hang"));
    job.finish()
        .failure(1, &["rank 0 exited without calling MPI_Init"]);
}

#[test]
fn a_failure_ends_a_job_that_never_calls_mpi() {
    let job = Job::start(&mut shell(
        "-n 3",
        "[ $SMPI_RANK = 1 ] && exit 9; sleep 1000",
    ));
    job.finish().failure(9, &["rank 1 exited with status 9"]);
}

#[test]
fn what_cannot_start_is_named() {
    for (line, status, cause) in [
        (
            "sleep 1000 : ./missing",
            127,
            "rank 1 cannot start: ./missing: No such file",
        ),
        ("/etc/passwd", 126, "/etc/passwd: Permission denied"),
        ("-wdir /missing true", 1, "there is no folder /missing"),
    ] {
        Job::start(&mut launcher(line))
            .finish()
            .failure(status, &[cause]);
    }
}

#[test]
fn a_time_limit_ends_the_job() {
    Job::start(&mut launcher("--timeout 100ms sleep 1000"))
        .finish()
        .failure(124, &["timeout", "100 ms"]);
    let job = Job::start(launcher("sleep 1000").env("MPIEXEC_TIMEOUT", "0.1"));
    job.finish().failure(124, &["timeout"]);
}

#[test]
fn what_a_good_run_leaves_in_the_background_is_ended() {
    assert_eq!(
        Job::start(&mut shell("", &format!("{DAEMON}; echo done")))
            .finish()
            .success(),
        "done\n"
    );
}

#[test]
fn an_interrupt_ends_even_what_ignores_it() {
    let job = stubborn_job(DAEMON);
    job.signal(Signal::INT);
    job.finish().failure(130, &["interrupted by SIGINT"]);
}

#[test]
fn ranks_may_clean_up_when_the_launcher_is_terminated() {
    let script = "trap 'echo saved; exit' TERM; echo ready; while :; do sleep 1 & wait; done";
    let mut job = Job::start(&mut shell("", script));
    job.read_lines(1);
    job.signal(Signal::TERM);
    let outcome = job.finish();
    outcome.failure(143, &["SIGTERM"]);
    assert_eq!(outcome.stdout, "saved\n");
}

#[test]
fn a_killed_launcher_leaves_nothing() {
    let job = stubborn_job(DAEMON);
    job.signal(Signal::KILL);
    assert_eq!(job.finish().status, None);
}

#[test]
fn a_killed_agent_leaves_nothing() {
    let job = stubborn_job("sleep 1000");
    kill_process(job.agents()[0], Signal::KILL).unwrap();
    job.finish().failure(1, &["lost the agent", "SIGKILL"]);
}

#[test]
fn launcher_and_agent_killed_together_leave_nothing() {
    let job = stubborn_job("sleep 1000");
    let both = [job.launcher(), job.agents()[0]];
    for signal in [Signal::STOP, Signal::KILL] {
        // The agent may already have died of being orphaned while stopped.
        both.iter()
            .for_each(|&process| _ = kill_process(process, signal));
    }
    assert_eq!(job.finish().status, None);
}
