//! The program's own clocks and sleeps.

use crate::support::*;

#[test]
fn clocks_and_sleeps_follow_simulated_time() {
    // The sleeps add up to more than the launcher's timeout.
    launch(
        "-n 2 --latency 1s --compute off",
        "tests/clocks/clocks.c",
        "simulated",
    )
    .success();
}

#[test]
fn a_flag_leaves_them_real() {
    launch(
        "-n 2 --latency 1000s --compute off --real-clocks",
        "tests/clocks/clocks.c",
        "real",
    )
    .success();
}

fn waits(flags: &str, name: &str) {
    let folder = scratch_folder();
    let mut launcher = launcher(&format!("{flags} --compute off"));
    run(launcher
        .arg(compile("tests/clocks/waits.c"))
        .arg(name)
        .current_dir(&folder))
    .success();
}

#[test]
fn a_wait_that_times_out_moves_the_clock() {
    waits("-n 1", "timeouts");
}

#[test]
fn timers_expire_at_their_simulated_deadline() {
    waits("-n 1", "timers");
}

#[test]
fn an_event_loop_reaches_its_deadline_under_steady_input() {
    waits("-n 1", "chatter");
}

#[test]
fn a_sleep_loop_outlasts_a_child_or_a_late_file() {
    waits("-n 1", "child");
    waits("-n 1", "file");
}

#[test]
fn the_simulation_does_not_overtake_a_timed_wait() {
    waits("-n 2", "overtaken");
}

#[test]
fn the_monotonic_clock_does_not_jump_by_the_skew_between_calendars() {
    let folder = scratch_folder();
    let library = compile_library("tests/clocks/skew.c", folder.path());
    for skew in [1000, -1000] {
        let script = format!(
            "SKEW={skew} LD_PRELOAD=$LD_PRELOAD:{} \"$0\" start",
            library.display()
        );
        run(shell("-n 1", &script).arg(compile("tests/clocks/waits.c"))).success();
    }
}
