//! The command `smpi-launch`.

use std::env;
use std::process::ExitCode;

use anyhow::Result;

use crate::agent::{self, protocol::AGENT_FLAG};
use crate::options::{Options, Task};
use crate::watchdog::Watchdog;
use crate::{error_report, job, logging};

/// As clap exits for a bad flag.
const BAD_USAGE: u8 = 2;

pub fn main() -> ExitCode {
    let line: Vec<_> = env::args_os().skip(1).collect();
    let outcome = if line == [AGENT_FLAG] {
        block_on(agent::serve()).map(|()| 0)
    } else {
        Options::parse(&line).and_then(|task| match task {
            Task::Job(options) => {
                logging::start(options.flags.verbose)?;
                block_on(job::run(*options))
            }
            Task::Replay(replay) => {
                Watchdog::start("smpi-launch", replay.timeout)?;
                Ok(replay.run().map_or_else(
                    |error| {
                        error_report::print("smpi-launch", &error);
                        1
                    },
                    |()| 0,
                ))
            }
        })
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        if let Some(error) = error.downcast_ref::<clap::Error>() {
            error_report::exit_with_usage_error(error);
        }
        error_report::print("smpi-launch", &error);
        BAD_USAGE
    }))
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(work);
    // A read of standard input may never return.
    runtime.shutdown_background();
    outcome
}
