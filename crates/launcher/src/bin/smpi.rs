use std::io;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use smpi_analysis::{replay, sweep};
use smpi_launch::watchdog::Watchdog;
use smpi_launch::{error_report, tools};

/// Tools around smpi-launch
#[derive(Parser)]
#[command(name = "smpi", version)]
enum Tool {
    Platform(tools::ShowPlatform),
    Explain(tools::Explain),
    Calibrate(tools::Calibrate),
    Replay(replay::Replay),
    Sweep(sweep::Sweep),
    /// Print the shell commands that make smpi the mpicc and mpiexec of a build or a script
    Env,
}

fn limit_time(limit: Option<Duration>) -> anyhow::Result<()> {
    Watchdog::start("smpi", limit)?;
    Ok(())
}

fn main() -> ExitCode {
    let tool = Tool::try_parse_from(tools::with_double_dashes(std::env::args_os()))
        .unwrap_or_else(|error| error_report::exit_with_usage_error(&error));
    let outcome = match tool {
        Tool::Platform(tool) => tool.run(),
        Tool::Explain(tool) => tool.run(),
        Tool::Calibrate(tool) => tool.run(),
        Tool::Replay(tool) => limit_time(tool.timeout).and_then(|()| tool.run()),
        Tool::Sweep(tool) => limit_time(tool.timeout).and_then(|()| tool.run()),
        Tool::Env => smpi_launch::takeover::print_environment(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has closed our output, as `head` does.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            error_report::print("smpi", &error);
            ExitCode::FAILURE
        }
    }
}
