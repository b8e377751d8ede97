//! One job from start to end: its agents, its ranks, their output, and the verdict.

mod console;
mod input;
mod lines;
mod link;
mod rendezvous;
mod roster;
mod signals;
mod summary;
mod supervisor;
mod worlds;

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use rustix::process::Signal;
use smpi_coordinator::network::Scenario;
use smpi_mpi_core::group::ProcessId;

pub use self::summary::Summary;
use self::supervisor::Supervisor;
use crate::agent::protocol::Report;
use crate::analysis::Subject;
use crate::options::Options;
use crate::service::ServiceEvent;

/// Everything that the supervisor reacts to.
enum Event {
    Report(usize, Report),
    /// An agent's link has closed, after its command printed `chatter`.
    Closed {
        machine: usize,
        outcome: Result<()>,
        chatter: String,
    },
    /// The probe of a machine has failed.
    Unreachable {
        machine: usize,
        cause: String,
    },
    Service(ServiceEvent),
    Signal(Signal),
    /// No bytes mean the end.
    Input(Vec<u8>),
    OutputWritten {
        machine: usize,
        bytes: usize,
    },
    OutputFailed(io::Error),
    TimedOut,
}

/// Returns the exit status. An error means that no rank was started.
pub async fn run(options: Options) -> Result<u8> {
    let started = Instant::now();
    let (flags, ranks) = (&options.flags, options.ranks());
    let scenario = flags.network.resolve(ranks)?;
    let json = flags.json.as_deref().map(create).transpose()?;
    let subject = Subject {
        command: options.command.clone(),
        ranks,
        network: flags.network.clone(),
    };
    let outputs = flags
        .outputs
        .open(subject, flags.json.iter().cloned().collect())?;
    let mut warnings = options.warnings.clone();
    warnings.extend(
        scenario
            .iter()
            .flat_map(|scenario| scenario.warnings.clone()),
    );

    let mut job = Supervisor::new(&options)?;
    for warning in &warnings {
        job.console
            .notice(format!("smpi-launch: warning: {warning}"));
    }
    if let (true, Some(scenario)) = (flags.network.map, &scenario) {
        job.console.notice(describe_hosts(scenario, ranks));
    }
    let (failure, totals) = job.run(scenario, outputs).await;

    let machines = options.placement.machines().len();
    let mut summary = Summary::new(ranks, machines, flags.network.describe(), started.elapsed());
    if let Some(totals) = totals {
        summary.add(totals);
    }
    for warning in &summary.warnings {
        job.console
            .notice(format!("smpi-launch: warning: {warning}"));
    }
    summary.warnings.splice(..0, warnings);
    if let Some(failure) = failure {
        summary.exit_status = failure.status;
        summary.error = Some(job.describe(&failure));
    }
    // Like other commands, we end quietly when our reader has had enough.
    if let Some(error) = summary.error.as_ref().filter(|_| !job.reader_has_gone()) {
        job.console.notice(format!("smpi-launch: {error}"));
    }
    if flags.summary || (io::stderr().is_terminal() && summary.error.is_none()) {
        job.console.notice(summary.to_string());
    }
    job.flush_console().await;
    if let Some(mut file) = json {
        let text = serde_json::to_string_pretty(&summary)?;
        writeln!(file, "{text}").context("cannot write the file for --json")?;
    }
    Ok(summary.exit_status)
}

/// It appends, in case the path is `/dev/stdout`.
fn create(path: &Path) -> Result<File> {
    (File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .custom_flags(libc::O_APPEND)
        .open(path))
    .with_context(|| format!("cannot create {}", path.display()))
}

pub fn describe_hosts(scenario: &Scenario, ranks: usize) -> String {
    let host = |rank| {
        scenario
            .network
            .host_name(scenario.network.host_of(ProcessId(rank)))
    };
    let lines: Vec<_> = (0..ranks as u32)
        .map(|rank| format!("[rank {rank}] -> {}", host(rank)))
        .collect();
    lines.join("\n")
}
