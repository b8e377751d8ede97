//! The agent starts and watches one machine's ranks, the launcher's own machine included.
//!
//! It is a separate process so that it can end the ranks even if the launcher is killed.

pub mod addresses;
mod pipes;
pub mod probe;
mod processes;
pub mod protocol;

use std::collections::{BTreeMap, VecDeque};
use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::Signal;
use smpi_mpi_core::group::ProcessId;
use smpi_proto::Pass;
use smpi_proto::shm::{Segment, SegmentName};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::time::timeout;

use self::addresses::network_stack;
use self::pipes::Pipes;
use self::probe::AgentProbes;
pub use self::processes::raise_file_limit;
use self::processes::{Processes, Reaped};
use self::protocol::{Frames, GREETING, Order, Program, Purpose, Report, Stream, Variables};
use crate::installation::Installation;
use crate::takeover;

/// How long a process may handle the signal that ends it.
const TIME_TO_CLEAN_UP: Duration = Duration::from_millis(700);

/// A process has these even under `-envnone`, as it would after a login.
const BASIC_VARIABLES: [&str; 6] = ["HOME", "LOGNAME", "PATH", "SHELL", "TMPDIR", "USER"];

/// If we run inside another launcher's job, these describe that job and not ours.
const OUTER_JOB_VARIABLES: [&str; 5] = [
    "OMPI_UNIVERSE_SIZE",
    "PMI_FD",
    "PMI_ID",
    "PMI_PORT",
    "PMI_SPAWNED",
];

pub async fn serve() -> Result<()> {
    println!("{GREETING}{}", protocol::version());
    io::stdout().flush()?;
    let (reports, queue) = mpsc::unbounded_channel();
    let writer = tokio::spawn(protocol::write_frames(queue, tokio::io::stdout()));
    let outcome = match Agent::new(reports.clone()) {
        Ok(agent) => agent.run().await,
        Err(error) => Err(error),
    };
    if let Err(error) = &outcome {
        _ = reports.send(Report::Failed(format!("{error:#}")));
    }
    _ = reports.send(Report::Stopped);
    drop(reports);
    match outcome {
        Ok(()) => Ok(writer.await??),
        // The launcher may have stopped reading, so we do not wait long.
        Err(_) => Ok(timeout(Duration::from_millis(500), writer).await???),
    }
}

struct Agent {
    reports: UnboundedSender<Report>,
    installation: Installation,
    environment: Variables,
    segment: Option<Segment>,
    pass_folder: Option<TempDir>,
    segment_path: Option<PathBuf>,
    processes: Processes,
    pipes: Pipes,
    probes: AgentProbes,
}

impl Agent {
    fn new(reports: UnboundedSender<Report>) -> Result<Self> {
        Ok(Self {
            installation: Installation::prepare()?,
            environment: Vec::new(),
            segment: None,
            pass_folder: None,
            segment_path: None,
            processes: Processes::new().context("cannot set up a process group")?,
            pipes: Pipes::new(reports.clone()),
            probes: AgentProbes::default(),
            reports,
        })
    }

    async fn run(mut self) -> Result<()> {
        self.report(Report::Ready {
            network_stack: network_stack(),
        });
        let outcome = self.follow_orders().await;
        let (grace_period, signal) = *outcome.as_ref().unwrap_or(&(Duration::ZERO, Signal::KILL));
        self.stop(grace_period, signal).await;
        self.pipes.drain().await;
        outcome.map(drop)
    }

    /// Runs until the order to stop, and returns its grace period and signal.
    async fn follow_orders(&mut self) -> Result<(Duration, Signal)> {
        let mut orders = Frames::new(tokio::io::stdin());
        let mut terminated = signal(SignalKind::terminate())?;
        // Ranks start one at a time between other events, since the job may fail before all have.
        let mut unstarted = VecDeque::<(ProcessId, Program)>::new();
        loop {
            tokio::select! {
                biased;
                _ = terminated.recv() => bail!("the agent was killed by SIGTERM"),
                order = orders.next() => match order?.context("the launcher has gone")? {
                    Order::Environment(variables) => self.environment = variables,
                    Order::Reach { credentials, candidates, ports } => {
                        self.probes.reach(&credentials, &candidates, ports)?;
                    }
                    Order::Watch { launcher, peers } => self.probes.watch(launcher, &peers)?,
                    Order::UseSegment(path) => self.segment_path = Some(path),
                    Order::CreateSegment { name, ranks } => {
                        self.segment = create_segment(name, ranks);
                        self.segment_path = self.segment.as_ref().and_then(Segment::path);
                    }
                    Order::PreparePasses => {
                        let folder = TempDir::with_prefix("smpi-precise-");
                        self.pass_folder = Some(folder.context("cannot make a folder for --precise")?);
                    }
                    Order::Start(process, program) => unstarted.push_back((process, program)),
                    Order::Input(chunk) => self.pipes.input(chunk),
                    Order::OutputWritten(bytes) => self.pipes.output_written(bytes),
                    Order::Signal(signal) => {
                        self.processes.signal(named_signal(signal)?);
                        self.report(Report::Signalled(signal));
                    }
                    Order::Stop { grace_period, signal } => return Ok((grace_period, named_signal(signal)?)),
                },
                report = self.probes.next() => self.report(report?),
                reaped = self.processes.reap(), if self.processes.running() > 0 => self.report_exit(reaped),
                () = tokio::task::yield_now(), if unstarted.front().is_some_and(|(_, next)| self.has_room_for(next)) => {
                    if let Some((process, program)) = unstarted.pop_front()
                        && let Err(error) = self.start(process, &program)
                    {
                        self.report(not_started(process, &program, &error));
                        unstarted.clear();
                    }
                }
            }
        }
    }

    fn has_room_for(&self, program: &Program) -> bool {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        !matches!(program.purpose, Purpose::Rehearsal { .. }) || self.processes.running() < cores()
    }

    fn start(&mut self, process: ProcessId, program: &Program) -> io::Result<()> {
        let mut variables: BTreeMap<OsString, OsString> = env::vars_os().collect();
        variables.extend(self.environment.iter().cloned());
        variables.retain(|name, _| match program.clears_environment {
            true => BASIC_VARIABLES.iter().any(|basic| name == basic),
            false => !OUTER_JOB_VARIABLES.iter().any(|outer| name == outer),
        });
        variables.extend(program.variables.iter().cloned());
        if let Some(path) = &self.segment_path {
            variables.insert(Segment::VARIABLE.into(), path.into());
        }
        if let Some(folder) = &self.pass_folder {
            variables.insert(Pass::FOLDER_VARIABLE.into(), folder.path().into());
        }
        let directory = program.directory();
        takeover::prepare(
            &self.installation,
            &program.path,
            &directory,
            &mut variables,
        )?;

        self.add_valgrind_suppressions(&mut variables);

        let mut command = Command::new(&program.path);
        command
            .args(&program.arguments)
            .current_dir(&program.directory)
            .env_clear()
            .envs(variables);
        command.stdin(if program.reads_input {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        let (stdout, writer) = io::pipe()?;
        match program.merges_output {
            true => command.stderr(writer.try_clone()?),
            false => command.stderr(Stdio::piped()),
        };
        command.stdout(writer);
        let limit = match program.purpose {
            Purpose::Rehearsal { limit } => Some(limit),
            _ => None,
        };
        if limit.is_some() {
            command.stdout(Stdio::null()).stderr(Stdio::null());
        }
        let mut child = self.processes.start(process, &mut command, limit)?;
        self.report(Report::Started {
            process,
            pid: child.id(),
        });
        if let Some(pipe) = child.stdin.take() {
            self.pipes.connect_input(pipe)?;
        }
        let source = (process, program.purpose);
        self.pipes.forward(source, Stream::Stdout, stdout.into())?;
        if let Some(stderr) = child.stderr {
            self.pipes.forward(source, Stream::Stderr, stderr.into())?;
        }
        Ok(())
    }

    fn add_valgrind_suppressions(&self, variables: &mut BTreeMap<OsString, OsString>) {
        let file = self.installation.valgrind_suppressions().into_os_string();
        // Valgrind splits its options at spaces, and knows no quotes.
        if !file.as_encoded_bytes().contains(&b' ') {
            let options = variables.entry("VALGRIND_OPTS".into()).or_default();
            options.extend([" --suppressions=".into(), file]);
        }
    }

    async fn stop(&mut self, grace_period: Duration, signal: Signal) {
        if self.all_end_within(grace_period).await {
            return;
        }
        self.processes.signal(signal);
        self.processes.signal(Signal::CONT);
        if signal != Signal::KILL && self.all_end_within(TIME_TO_CLEAN_UP).await {
            return;
        }
        // In a loop, since a process may fork between being found and being killed.
        while self.processes.signal(Signal::KILL) > 0
            && !self.all_end_within(Duration::from_millis(50)).await
        {}
    }

    async fn all_end_within(&mut self, limit: Duration) -> bool {
        let all_end = async {
            while let reaped @ Reaped::Rank { .. } = self.processes.reap().await {
                self.report_exit(reaped);
            }
        };
        timeout(limit, all_end).await.is_ok()
    }

    fn report_exit(&self, reaped: Reaped) {
        if let Reaped::Rank {
            process,
            wait_status,
        } = reaped
        {
            self.report(Report::Exited {
                process,
                wait_status,
            });
        }
    }

    fn report(&self, report: Report) {
        // If the launcher has gone, we notice that when we read its next order.
        _ = self.reports.send(report);
    }
}

/// Where the system refuses, QUIC does the same work.
pub fn create_segment(name: SegmentName, ranks: usize) -> Option<Segment> {
    let segment = Segment::create(name, ranks);
    (segment.inspect_err(|cause| tracing::info!("there is no shared memory: {cause}"))).ok()
}

fn named_signal(number: i32) -> Result<Signal> {
    Signal::from_named_raw(number).with_context(|| format!("there is no signal {number}"))
}

/// The exit statuses are those that a shell gives for the same errors.
fn not_started(process: ProcessId, program: &Program, error: &io::Error) -> Report {
    let (path, directory) = (program.path.display(), program.directory());
    let (status, cause) = match error.raw_os_error() {
        _ if !directory.is_dir() => (1, format!("there is no folder {}", directory.display())),
        Some(libc::ENOENT) => (127, format!("{path}: {error}")),
        Some(libc::EMFILE) => (
            1,
            format!("{error}: each rank takes two, so raise the hard limit (ulimit -Hn)"),
        ),
        _ => (126, format!("{path}: {error}")),
    };
    Report::NotStarted {
        process,
        status,
        cause,
    }
}
