//! The library leaves the process that hosts it working.

use crate::support::*;

#[test]
fn floating_point_traps_flags_and_rounding_stay_the_programs() {
    for mode in ["traps", "flags"] {
        launch("-n 2", "tests/guest/floats.c", mode).success();
    }
}

#[test]
fn a_signal_handler_can_abort_wherever_the_signal_lands() {
    for mode in ["abort"; 6].into_iter().chain(["malloc"; 2]) {
        launch("-n 2", "tests/guest/signals.c", mode)
            .failure(7, &["MPI_Abort was called with code 7"]);
    }
}

#[test]
fn a_signal_handler_can_read_the_clock_during_a_call() {
    launch("-n 2", "tests/guest/signals.c", "clock").success();
}

#[test]
fn communicating_from_a_signal_handler_during_a_call_is_refused() {
    let outcome = launch("-n 2", "tests/guest/signals.c", "barrier");
    outcome.failure(16, &["MPI_Barrier was called from a signal handler"]);
}

#[test]
fn large_thread_local_data_leaves_our_thread_its_stack() {
    launch("-n 2", "tests/guest/exchange.c", "").success();
}

#[test]
fn a_constructor_can_wait_for_a_thread_that_calls_mpi() {
    let folder = scratch_folder();
    let library = compile_library("tests/guest/loader.c", folder.path());
    let output = launch("-n 2", "tests/guest/loader.c", library.to_str().unwrap()).success();
    assert_eq!(output, "constructed\n".repeat(2));
}

#[test]
fn a_library_with_much_static_thread_local_data_loads_behind_a_wrapper() {
    let folder = scratch_folder();
    let library = compile_library("tests/guest/static_tls.c", folder.path());
    let script = format!("LD_PRELOAD=$LD_PRELOAD:{} \"$0\"", library.display());
    run(shell("-n 2", &script).arg(compile("tests/guest/exchange.c"))).success();
}
