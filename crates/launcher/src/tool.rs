//! The command `smpi`.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use smpi_analysis::{diff, replay, sweep};

use crate::watchdog::{Interruption, Watchdog};
use crate::{error_report, takeover, tools};

/// Where 1 is an answer, an error needs another status.
const NO_ANSWER: u8 = 2;

/// Tools around smpi-launch
#[derive(Parser)]
#[command(name = "smpi", version)]
pub enum Tool {
    Check(tools::Check),
    Scale(tools::Scale),
    Diff(diff::Diff),
    Replay(replay::Replay),
    Sweep(sweep::Sweep),
    Platform(tools::ShowPlatform),
    Explain(tools::Explain),
    Calibrate(tools::Calibrate),
    /// Print the shell commands that make smpi the mpicc and mpiexec of a build or a script
    Env,
    Manuals(tools::Manuals),
}

pub fn main() -> ExitCode {
    let line: Vec<OsString> = std::env::args_os().collect();
    let command = line.get(1).and_then(|word| word.to_str());
    let error = match run(command, &line) {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => return ExitCode::FAILURE,
        Err(error) => error,
    };
    if let Some(error) = error.downcast_ref::<clap::Error>() {
        error_report::exit_with_usage_error(error);
    }
    // The reader has closed our output, as `head` does.
    if (error.downcast_ref::<io::Error>()).is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    error_report::print("smpi", &error);
    ExitCode::from(match (error.downcast_ref::<Interruption>(), command) {
        (Some(interruption), _) => interruption.status,
        (None, Some("diff" | "check")) => NO_ANSWER,
        (None, _) => 1,
    })
}

/// False if the tool has worked, and its answer is a bad one.
fn run(command: Option<&str>, line: &[OsString]) -> Result<bool> {
    // These take the launcher's flags too, in all the forms that clap cannot parse.
    match command {
        Some("check") => return tools::Check::main(&line[2..]),
        Some("scale") => return tools::Scale::main(&line[2..]).map(|()| true),
        _ => {}
    }
    let limit_time = |limit: Option<Duration>| Watchdog::start("smpi", limit);
    match Tool::try_parse_from(tools::with_double_dashes(line.iter().cloned()))? {
        Tool::Check(_) | Tool::Scale(_) => unreachable!("it has been run above"),
        Tool::Diff(tool) => return limit_time(tool.timeout).map(|_| tool.run())?,
        Tool::Replay(tool) => limit_time(tool.timeout).map(|_| tool.run())?,
        Tool::Sweep(tool) => limit_time(tool.timeout).map(|_| tool.run())?,
        Tool::Platform(tool) => tool.run(),
        Tool::Explain(tool) => tool.run(),
        Tool::Calibrate(tool) => tool.run(),
        Tool::Manuals(tool) => tool.run(Tool::command()),
        Tool::Env => takeover::print_environment(),
    }
    .map(|()| true)
}
