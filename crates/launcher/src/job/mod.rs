//! One job from start to end: its agents, its ranks, their output, and its exit status.

mod console;
mod debugger;
mod diagnosis;
mod ending;
mod input;
mod lines;
mod link;
mod passes;
mod rank_files;
mod rendezvous;
mod roster;
pub mod signals;
mod supervisor;
mod worlds;

use std::env;
use std::io::{self, IsTerminal};
use std::time::Instant;

use anyhow::{Result, ensure};
use rustix::process::Signal;
use smpi_analysis::output_file::{OutputPlan, Target};
use smpi_analysis::subject::Subject;
use smpi_analysis::summary::{Summary, describe_hosts};
use smpi_proto::MessageTransport;

use self::rank_files::RankFiles;
use self::supervisor::Supervisor;
use crate::agent::protocol::Report;
use crate::options::{App, Options};
use crate::service::{Pacing, ServiceEvent};
use crate::watchdog::{Interruption, Watchdog, print_unless_stalled};

/// Everything that the supervisor reacts to.
enum Event {
    Report(usize, Report),
    /// An agent's link has closed, after its command printed `diagnostics`.
    Closed {
        machine: usize,
        outcome: Result<()>,
        diagnostics: String,
    },
    /// The probe of a machine has failed.
    Unreachable {
        machine: usize,
        cause: String,
    },
    Service(ServiceEvent),
    /// One that is passed on to the ranks.
    Signal(Signal),
    /// No bytes mean the end.
    Input(Vec<u8>),
    OutputWritten {
        machine: usize,
        bytes: usize,
    },
    OutputFailed(io::Error),
    Interrupted(Interruption),
    /// With whether gdb has succeeded.
    DebuggerEnded(bool),
}

/// Returns the exit status. An error means that no rank was started.
pub async fn run(options: Options) -> Result<u8> {
    let started = Instant::now();
    let (flags, ranks) = (&options.flags, options.ranks());
    let watchdog = Watchdog::start("smpi-launch", flags.timeout())?;
    let scenario = flags.network.resolve(ranks)?;

    let measures = scenario.as_ref().is_some_and(|it| it.measure_compute);
    ensure!(
        !flags.precise || (measures && flags.pacing() != Pacing::Wall),
        "--precise is about measured computing, which --compute off, --net none and --clock wall do without"
    );

    let mut plan = output_plan(&options);
    let json = (flags.json.as_ref().map(|path| plan.add("--json", path))).transpose()?;
    let targets = flags.outputs.check(&mut plan)?;
    let findings = (flags
        .findings
        .as_ref()
        .map(|path| plan.add("--findings", path)))
    .transpose()?;
    let rank_files = RankFiles::prepare(&flags.rank_output, ranks, plan)?;
    let json = json.map(Target::open).transpose()?;
    let subject = Subject {
        command: options.command.clone(),
        ranks,
        network: flags.network.clone(),
    };
    let is_observed = !targets.wants_nothing() || findings.is_some();
    let mut outputs = is_observed.then(|| targets.open(subject)).transpose()?;
    if let Some((outputs, findings)) = outputs.as_mut().zip(findings) {
        outputs.add_checker(findings.open()?, flags.schedule.clone().unwrap_or_default());
    }
    let writes_times = json.is_some() || outputs.is_some();

    let mut warnings = options.warnings.clone();
    warnings.extend(
        scenario
            .iter()
            .flat_map(|scenario| scenario.warnings.clone()),
    );

    let mut job = Supervisor::new(&options, watchdog, rank_files)?;
    for warning in &warnings {
        job.notice(format!("smpi-launch: warning: {warning}"));
    }
    if flags.precise {
        job.notice(passes::NOTICE.into());
    }
    if let (true, Some(scenario)) = (flags.network.map, &scenario) {
        job.notice(describe_hosts(scenario, ranks));
    }
    let displays_timing = scenario.as_ref().is_some_and(|it| it.display_timing);
    let failure = job.supervise(scenario, outputs).await.err();
    job.await_debugger(failure.as_ref()).await;
    let (failure, totals) = job.end(failure).await;

    let machines = options.placement.machines().len();
    let mut summary = Summary::new(ranks, machines, flags.network.describe(), started.elapsed());
    let shows_summary = flags.summary
        || (io::stderr().is_terminal() && failure.is_none() && flags.findings.is_none());
    if let Some(mut totals) = totals {
        // A run that shows no time has none to doubt. A silent program may write its times to a file.
        let may_show_reading = totals.has_read_clock && job.has_printed_number != Some(false);
        if !(may_show_reading || shows_summary || displays_timing || writes_times) {
            totals.doubts.clear();
        }
        summary.add(totals);
    }
    if flags.transport() == MessageTransport::Quic && ranks > machines {
        summary.hint = is_slowed_by_quic(&summary).then_some(SHARED_MEMORY_HINT);
    }
    // `smpi check` says all that in its own way.
    let is_silent = flags.findings.is_some() && job.has_joined();
    for warning in summary.warnings.iter().filter(|_| !is_silent) {
        job.notice(format!("smpi-launch: warning: {warning}"));
    }
    summary.warnings.splice(..0, warnings);
    if let Some(failure) = failure {
        summary.exit_status = failure.status;
        summary.error = Some(job.describe(&failure));
    }
    // Like other commands, we end quietly when the reader of our output has closed it.
    if let Some(error) = summary
        .error
        .as_ref()
        .filter(|_| !job.reader_has_gone() && !is_silent)
    {
        job.notice(format!("smpi-launch: {error}"));
    }
    if let Some(seconds) = summary.simulated_seconds.filter(|_| displays_timing) {
        // In the form that smpirun prints, since scripts parse it.
        job.notice(format!(
            "[{seconds:.6}] [smpi_utils/INFO] Simulated time: {seconds} seconds.\n\n\
             The simulation took {:.6} seconds",
            summary.wall_seconds
        ));
    }
    if shows_summary {
        job.notice(summary.to_string());
    }
    job.flush_notices().await;
    if let Some(file) = json.filter(|file| job.has_started() || !file.would_replace()) {
        match file
            .close_with(&summary.json())
            .map_err(anyhow::Error::from)
        {
            Err(error) if summary.error.is_some() => {
                print_unless_stalled(format!("smpi-launch: {error:#}"));
            }
            written => written?,
        }
    }
    Ok(summary.exit_status)
}

/// Names every file that the job reads or runs, so that no output replaces one.
pub fn output_plan(options: &Options) -> OutputPlan {
    let simulated = options.flags.network.files.texts().into_keys();
    let mut plan = OutputPlan::new(simulated.chain(options.input_files.iter().cloned()));
    for App { program, .. } in &options.apps {
        let own_path = program.variables.iter().rfind(|(name, _)| name == "PATH");
        let search_path = own_path.map(|(_, folders)| folders.clone());
        plan.protect_command(
            &program.path,
            &program.arguments,
            &program.directory(),
            &search_path.or(env::var_os("PATH")).unwrap_or_default(),
        );
    }
    plan
}

const SHARED_MEMORY_HINT: &str = "--transport shm gives the same simulated times sooner";

/// Whether the messages must have taken a good part of a run that was long enough to care about.
fn is_slowed_by_quic(summary: &Summary) -> bool {
    const SECONDS_PER_MESSAGE: f64 = 5e-6;
    const SECONDS_PER_BYTE: f64 = 0.5e-9;
    let spent =
        summary.messages as f64 * SECONDS_PER_MESSAGE + summary.bytes as f64 * SECONDS_PER_BYTE;
    spent > (summary.wall_seconds / 20.0).max(0.05)
}
