//! The MPI objects through their Rust API, without C.
//!
//! A test starts this same test program under the launcher, where each rank runs that one test.

#[path = "../../examples/ring.rs"]
mod example;

use std::env;

use smpi_rank_daemon::mpi::{self, Comm, ErrorClass, Result, ThreadLevel};

use crate::support::{launcher, run};

const IS_RANK: &str = "SMPI_TEST_IS_RANK";
const PASSED: &str = "this rank has passed";

/// In a rank, runs `program`. Otherwise starts the ranks, two on each host, and returns their output.
fn on_ranks(ranks: usize, test: &str, program: impl FnOnce() -> Result<()>) -> Option<String> {
    if env::var_os(IS_RANK).is_some() {
        program().unwrap();
        println!("{PASSED}");
        return None;
    }
    let (_crate, test) = test.split_once("::").unwrap();
    let mut job = launcher(&format!("-n {ranks} --ranks-per-host 2"));
    job.arg(env::current_exe().unwrap())
        .args(["--exact", test, "--nocapture"]);
    let output = run(job.env(IS_RANK, "1")).success();
    assert_eq!(output.matches(PASSED).count(), ranks, "{output}");
    Some(output)
}

fn in_world(body: fn(Comm) -> Result<()>) -> Result<()> {
    mpi::init(ThreadLevel::Single)?;
    body(Comm::world()?)?;
    mpi::finalize()
}

/// Makes a test of each named function of the module, which gets the world and runs on every rank.
macro_rules! on_each_rank {
    ($ranks:literal: $($name:ident)*) => {
        mod on_each_rank {$(
            #[test]
            fn $name() {
                let test = concat!(module_path!(), "::", stringify!($name));
                crate::rust_api::on_ranks($ranks, test, || crate::rust_api::in_world(super::$name));
            }
        )*}
    };
}

// After the macro, which they use.
mod communication;
mod communicators;
mod keyvals;

fn class_of<T>(result: Result<T>) -> Option<ErrorClass> {
    result.err().map(|error| error.class)
}

#[test]
fn the_example_runs_under_the_launcher() {
    let test = concat!(module_path!(), "::the_example_runs_under_the_launcher");
    if let Some(output) = on_ranks(4, test, example::main) {
        assert!(
            output.contains("the token came back as 6, and pi is about 3.141593"),
            "{output}"
        );
    }
}
