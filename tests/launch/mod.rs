//! The launcher's command line, its input and output, and the compiler wrappers.

use crate::support::{launch, launcher, run};

#[test]
fn an_example_runs() {
    assert!(
        launch("-n 2", "examples/pingpong.c", "10 8")
            .success()
            .contains("8")
    );
}

#[test]
fn a_missing_program_is_named() {
    run(&mut launcher("-n 2 ./missing")).failure(127, &["rank 0 cannot start", "./missing"]);
}
