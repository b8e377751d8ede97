//! Ranks with several threads.

use crate::support::*;

fn threads(flags: &str, name: &str) -> Outcome {
    launch(flags, "tests/threads/threads.c", name)
}

#[test]
fn threads_communicate_at_once() {
    for mode in ["", "--compute off", "--net none"] {
        threads(&format!("-n 2 {mode}"), "exchange").success();
    }
}

#[test]
fn a_thread_that_calls_late_is_no_deadlock() {
    threads("-n 2 --compute off", "late").success();
}

#[test]
fn a_thread_may_spin_until_the_wait_of_another_ends() {
    for mode in ["", "--compute off"] {
        threads(&format!("-n 2 {mode}"), "spin").success();
    }
}

#[test]
fn a_deadlock_among_threads_is_found() {
    threads("-n 2", "deadlock").failure(1, &["deadlock", "tag 0", "tag 1"]);
}

#[test]
fn a_stretch_counts_as_its_busiest_thread() {
    threads("-n 1", "busiest").success();
}

#[test]
fn a_thread_that_a_child_or_a_signal_will_wake_is_no_deadlock() {
    for waker in ["child", "alarm"] {
        threads("-n 2 --compute off", waker).success();
    }
}

#[test]
fn threads_may_overlap_although_the_program_asked_for_less() {
    threads("-n 2", "crossed").success();
    threads("-n 2", "crossed funneled").success();
}

#[test]
fn a_thread_that_computes_does_not_delay_the_calls_of_another() {
    threads("-n 2", "beside").success();
}

#[test]
fn threads_whose_locks_are_not_seen_get_a_warning() {
    for (flags, output) in [("", "nothing"), ("", "number"), ("--summary", "word")] {
        let outcome = threads(&format!("-n 1 {flags}"), output);
        outcome.failure(0, &["warning", "threads outside GNU OpenMP"]);
    }
}

#[test]
fn a_run_that_prints_only_words_has_no_time_to_doubt() {
    let outcome = threads("-n 1", "word");
    assert_eq!(outcome.stderr, "");
    assert_eq!(outcome.success(), "done\n");
}

fn build_openmp(flags: &[&str], output: &std::path::Path) {
    let mut compiler = command(COMPILER);
    compiler.args(["-O1", "-fopenmp", "-I"]);
    compiler.args(["tests/support", "tests/threads/openmp.c"].map(repository));
    run(compiler.args(flags).arg("-o").arg(output)).success();
}

#[test]
fn openmp_loops_take_the_time_that_their_cores_and_locks_allow() {
    let folder = scratch_folder();
    let program = folder.path().join("openmp");
    build_openmp(&[], &program);
    let loops = ["static", "dynamic", "tasks", "critical", "lock", "turns"];
    for (flags, parallel) in [
        ("", 4.0),
        ("--cores-per-host 2", 8.0),
        ("--cores-per-host 1", 16.0),
    ] {
        let mut launcher = launcher(&format!("-n 1 {flags}"));
        launcher.envs([("OMP_NUM_THREADS", "4"), ("OMP_WAIT_POLICY", "active")]);
        let times = run(launcher.arg(&program).args(loops)).success();
        let expected = [parallel, parallel, parallel, 16.0, 16.0, 16.0];
        assert_eq!(times.lines().count(), expected.len());
        for (time, expected) in times.lines().zip(expected) {
            let ratio = time.parse::<f64>().unwrap() / expected;
            assert!(
                (0.95..1.5).contains(&ratio),
                "{flags}: {loops:?} took\n{times}"
            );
        }
    }
}

#[test]
fn a_library_may_bring_an_openmp_runtime_of_its_own() {
    let folder = scratch_folder();
    let library = folder.path().join("library.so");
    build_openmp(&["-shared", "-fPIC"], &library);
    let mut launcher = launcher("-n 1");
    launcher.env("OMP_NUM_THREADS", "4");
    run(launcher
        .arg(compile("tests/threads/loads_openmp.c"))
        .arg(library))
    .success();
}
