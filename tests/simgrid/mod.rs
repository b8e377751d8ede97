//! SimGrid's macros. A CI check compares the same program's times with SimGrid's.

use std::fs;

use crate::support::*;

const MACROS: &str = "tests/simgrid/macros.c";
const MEANINGLESS: &str = "the program's results are meaningless";

fn seconds(flags: &str, case: &str) -> f64 {
    launch(&format!("--compute off {flags}"), MACROS, case)
        .success()
        .trim()
        .parse()
        .unwrap()
}

#[test]
fn declared_work_counts_without_measured_computing_and_in_a_replay() {
    let folder = scratch_folder();
    let recording = folder.path().join("run.smpi");
    // The hosts do 1 Gflop/s, and this machine is said to do twice that.
    let platform = format!(
        "--platform {:?} --cfg=smpi/host-speed:2Gf",
        repository("platforms/flat.xml")
    );
    assert_eq!(
        seconds(
            &format!("-n 1 {platform} --record {recording:?}"),
            "declared"
        ),
        211_112.0
    );
    assert_eq!(seconds("-n 1", "declared"), 111_111.0);
    let mut replay = command(env!("CARGO_BIN_EXE_smpi"));
    let summary = run(replay
        .arg("replay")
        .arg(recording)
        .args(["--json", "/dev/stdout"]))
    .success();
    let summary: serde_json::Value = serde_json::from_str(&summary).unwrap();
    assert_eq!(
        summary["simulated_seconds"].as_f64().unwrap().round(),
        211_112.0
    );
}

#[test]
fn folded_messages_take_the_time_of_real_ones() {
    let ordinary = seconds("-n 4 --net 25gbe", "ordinary");
    for (transport, case) in [("quic", "folded"), ("quic", "mixed"), ("shm", "mixed")] {
        assert_eq!(
            seconds(&format!("-n 4 --net 25gbe --transport {transport}"), case),
            ordinary
        );
    }
}

#[test]
fn gigabytes_of_folded_memory_are_exchanged_without_a_copy_and_the_run_warns() {
    // There is room for the 4 GiB of addresses, and for no message beside them.
    let mut job = shell("-n 4 --compute off", "ulimit -v 5000000; exec \"$0\" huge");
    run(job.arg(compile(MACROS))).failure(0, &["17.18 GB of memory were folded", MEANINGLESS]);
}

#[test]
fn the_private_parts_of_partly_folded_memory_arrive() {
    launch("-n 2", MACROS, "partial").success();
}

#[test]
fn the_settings_decide_which_allocations_fold() {
    for (flags, folded) in [
        ("", "10000\n"),
        ("--cfg=smpi/auto-shared-malloc-thresh:4e6", "10111\n"),
        (
            "--cfg=smpi/auto-shared-malloc-thresh:4e6 --cfg=smpi/shared-malloc:no",
            "00000\n",
        ),
    ] {
        let outcome = launch(&format!("-n 1 {flags}"), MACROS, "allocators");
        assert_eq!(outcome.stderr.contains(MEANINGLESS), folded.contains('1'));
        assert_eq!(outcome.success(), folded);
    }
}

#[test]
fn sampled_loops_run_a_few_iterations_on_each_rank_or_in_all() {
    let outcome = launch("-n 4", MACROS, "sampled");
    outcome.failure(0, &["sampling skipped 11,977 iterations", MEANINGLESS]);
    assert_eq!(outcome.stdout, "12 3 8\n");
}

#[test]
fn the_rest_of_simgrids_api_fails_to_compile_by_name() {
    let folder = scratch_folder();
    fs::write(
        folder.path().join("app.c"),
        "#include <mpi.h>\nint main(void) { smpi_bench_end(); }\n",
    )
    .unwrap();
    run(command(COMPILER).current_dir(&folder).args(["-c", "app.c"]))
        .failure(1, &["smpi_bench_end", "SimGrid's own API"]);
}
