//! Starts the ranks through their agents, and watches them.

use std::collections::HashMap;
use std::env;
use std::fmt::Display;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::{Signal, getpid, kill_process};
use smpi_analysis::outputs::Outputs;
use smpi_analysis::recording::LiveRecording;
use smpi_analysis::status_line::{StatusLine, describe_progress};
use smpi_coordinator::network::Scenario;
use smpi_mpi_core::group::ProcessId;
use smpi_mpi_core::journal::Site;
use smpi_proto::shm::{Segment, SegmentName};
use smpi_proto::{Credentials, MessageTransport, Pass, Ticket};
use smpi_rank_daemon::DEBUGGER_VARIABLE;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, interval_at};

use super::console::Console;
use super::ending::StartUp;
use super::input::Input;
use super::link::Link;
use super::passes::{HeldOutput, Setting, progress_prefix};
use super::rank_files::RankFiles;
use super::rendezvous::Addresses;
use super::roster::{Failure, Roster};
use super::worlds::Worlds;
use super::{Event, signals};
use crate::agent::create_segment;
use crate::agent::probe::Probe;
use crate::agent::protocol::{Order, Program, Purpose, Report};
use crate::logging::{LOG_VARIABLE, VERBOSE_LEVEL};
use crate::options::Options;
use crate::process_tree::describe_end;
use crate::service::{Service, ServiceConfig, ServiceEvent};
use crate::watchdog::Watchdog;

const BROKEN_PIPE: u8 = 128 + libc::SIGPIPE as u8;

pub struct Supervisor<'a> {
    pub options: &'a Options,
    pub console: Console,
    pub credentials: Credentials,
    pub links: Vec<Link>,
    pub sender: UnboundedSender<Event>,
    pub probe: Option<Probe>,
    pub events: UnboundedReceiver<Event>,
    pub service: Option<Service>,
    pub watchdog: Watchdog,
    pub recording: Option<LiveRecording>,
    pub start_up: StartUp,
    /// The job was interrupted, and the reader of our output has been given up.
    pub console_stalled: bool,
    segment_name: SegmentName,
    pub held_output: HeldOutput,
    /// `None` while the ranks have printed nothing.
    pub has_printed_number: Option<bool>,
    /// The callers of each rank that has crashed.
    pub crashes: HashMap<ProcessId, Vec<Site>>,
    pub has_debugger: bool,
    deferred: Option<Event>,
    service_sender: UnboundedSender<ServiceEvent>,
    service_events: UnboundedReceiver<ServiceEvent>,
    input: Input,
    roster: Roster,
    reader_has_gone: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(options: &'a Options, watchdog: Watchdog, rank_files: RankFiles) -> Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        let (service_sender, service_events) = mpsc::unbounded_channel();
        let interruptions = sender.clone();
        watchdog.on_interruption(move |cause| _ = interruptions.send(Event::Interrupted(cause)));
        signals::listen(&watchdog, &sender).context("cannot handle signals")?;
        Ok(Self {
            options,
            console: Console::open(
                options.flags.tag_output,
                options.ranks(),
                rank_files,
                sender.clone(),
            )?,
            credentials: Credentials::fresh(),
            links: Vec::new(),
            input: Input::open(sender.clone(), options.flags.precise)?,
            sender,
            events,
            segment_name: SegmentName::fresh(),
            held_output: HeldOutput::default(),
            has_printed_number: None,
            crashes: HashMap::new(),
            has_debugger: false,
            deferred: None,
            probe: None,
            service_sender,
            service_events,
            service: None,
            roster: Roster::default(),
            reader_has_gone: false,
            watchdog,
            recording: None,
            start_up: StartUp::default(),
            console_stalled: false,
        })
    }

    /// Returns when every rank has exited, or the job has failed. Call [`Self::end`] next.
    pub async fn supervise(
        &mut self,
        scenario: Option<Scenario>,
        outputs: Option<Outputs>,
    ) -> Result<(), Failure> {
        let addresses = self.start_agents().await?;
        let pass = self.options.flags.precise.then_some(Pass::Last);
        if pass.is_some() {
            self.prepare_last_pass(&addresses).await?;
        }
        self.run_pass(scenario, outputs, &addresses, pass).await
    }

    /// Runs the program once.
    pub async fn run_pass(
        &mut self,
        scenario: Option<Scenario>,
        outputs: Option<Outputs>,
        addresses: &Addresses,
        pass: Option<Pass>,
    ) -> Result<(), Failure> {
        self.recording = outputs.as_ref().and_then(Outputs::recording);
        self.roster = Roster::default();
        let apps = &self.options.apps;
        let app_numbers: Vec<u32> = (0..)
            .zip(apps)
            .flat_map(|(number, app)| std::iter::repeat_n(number, app.ranks))
            .collect();
        let mut worlds = Worlds::new(self.options, addresses);
        let world = worlds.first(scenario.as_ref());
        let config = ServiceConfig {
            credentials: self.credentials.clone(),
            bind: addresses.launcher,
            ports: self.options.flags.machines.ports.clone(),
            segment: self.share_memory(),
            app_numbers,
            universe_size: self.options.universe_size,
            scenario,
            outputs,
            pacing: self.options.flags.pacing(),
            polls_before_skip: self.options.flags.skip_after,
            is_precise: pass.is_some(),
        };
        let service = Service::start(config, self.service_sender.clone());
        let service = self
            .service
            .insert(service.context("cannot start the coordinator")?);
        let coordinator = service.address();
        tracing::debug!("the coordinator listens on {coordinator}");

        for (process, program) in world {
            self.start(process, program, (coordinator, addresses, pass));
        }
        let started = Instant::now();
        let mut ticks = interval_at(started + StatusLine::INTERVAL, StatusLine::INTERVAL);
        let shows_progress = self.shows_progress();
        loop {
            tokio::select! {
                event = self.next_event() => match event {
                    Event::Service(ServiceEvent::Spawn { parent, first, programs, hosts }) => {
                        for (process, program) in worlds.spawn(parent, first, programs, hosts) {
                            self.start(process, program, (coordinator, addresses, pass));
                        }
                    }
                    event => self.handle(event)?,
                },
                _ = ticks.tick(), if shows_progress => {
                    let totals = self.service.as_ref().map(Service::progress).unwrap_or_default();
                    let text = describe_progress(totals.simulated, started.elapsed(), totals.messages);
                    self.console.progress(format!("{}{text}", progress_prefix(pass)));
                }
            }
            if let Some(outcome) = self.roster.outcome() {
                return outcome;
            }
        }
    }

    /// The log does not pass through the console.
    pub fn shows_progress(&self) -> bool {
        StatusLine::is_possible()
            && self.options.flags.debug.is_none()
            && !tracing::dispatcher::has_been_set()
    }

    pub fn note_exit(&mut self, process: ProcessId) {
        if self.options.input_rank == Some(process) {
            self.input.note_exit();
        }
    }

    fn feed_input(&mut self) {
        if let Some((rank, chunk)) = self.options.input_rank.zip(self.input.next_chunk()) {
            self.links[self.options.placement.machine_of(rank)].send(Order::Input(chunk));
        }
    }

    /// Tells each agent of the memory that its ranks share, and returns that of this machine.
    fn share_memory(&self) -> Option<Arc<Segment>> {
        let (name, ranks) = (self.segment_name, self.options.ranks());
        let segment = create_segment(name, ranks);
        let path = segment.as_ref().and_then(Segment::path);
        let carries_messages = self.options.flags.transport() == MessageTransport::SharedMemory;
        for (link, machine) in self.links.iter().zip(self.options.placement.machines()) {
            match (machine.needs_login(), &path) {
                (false, Some(path)) => link.send(Order::UseSegment(path.clone())),
                (true, _) if carries_messages => link.send(Order::CreateSegment { name, ranks }),
                _ => {}
            }
        }
        segment.map(Arc::new)
    }

    pub fn start(
        &mut self,
        process: ProcessId,
        mut program: Program,
        (coordinator, addresses, pass): Setting,
    ) {
        let machine = self.options.placement.machine_of(process);
        let ticket = Ticket {
            credentials: self.credentials.clone(),
            coordinator,
            bind: addresses.machines[machine],
            ports: self.options.flags.machines.ports.clone(),
            process,
            segment: self.segment_name,
            transport: self.options.flags.transport(),
            pass,
        };
        if matches!(pass, Some(Pass::Logging { .. })) {
            program.purpose = Purpose::Log;
        }
        if self.options.flags.debug == Some(process.0) {
            (program.variables).push((
                DEBUGGER_VARIABLE.into(),
                std::process::id().to_string().into(),
            ));
        }
        program.reads_input = self.options.input_rank == Some(process);
        program
            .variables
            .push((Ticket::VARIABLE.into(), ticket.encode().into()));
        if self.options.flags.verbose
            && env::var_os(LOG_VARIABLE).is_none_or(|level| level.is_empty())
        {
            program
                .variables
                .insert(0, (LOG_VARIABLE.into(), VERBOSE_LEVEL.into()));
        }
        self.roster.started(process);
        self.links[machine].send(Order::Start(process, program));
    }

    /// The service's events come first, so that a rank's `MPI_Finalize` is seen before its exit.
    pub async fn next_event(&mut self) -> Event {
        let event = match self.deferred.take() {
            Some(event) => event,
            None => tokio::select! {
                Some(event) = self.service_events.recv() => return Event::Service(event),
                Some(event) = self.events.recv() => event,
            },
        };
        match self.service_events.try_recv() {
            Ok(earlier) => {
                self.deferred = Some(event);
                Event::Service(earlier)
            }
            Err(_) => event,
        }
    }

    pub fn handle(&mut self, event: Event) -> Result<(), Failure> {
        match event {
            Event::Report(machine, report) => return self.handle_report(machine, report),
            Event::Closed {
                machine,
                outcome,
                diagnostics,
            } => {
                self.links[machine].is_open = false;
                match outcome {
                    Ok(()) if diagnostics.is_empty() => {}
                    Ok(()) => self.console.notice(diagnostics),
                    Err(error) if diagnostics.is_empty() => {
                        return Err(self.machine_failure(machine, format!("{error:#}")));
                    }
                    Err(error) => {
                        return Err(
                            self.machine_failure(machine, format!("{error:#}: {diagnostics}"))
                        );
                    }
                }
            }
            Event::Unreachable { machine, cause } if self.links[machine].is_open => {
                self.links[machine].abandon();
                return Err(self.machine_failure(machine, cause));
            }
            Event::Unreachable { .. } => {}
            Event::Service(ServiceEvent::Joined(rank, pid)) => {
                if self.options.flags.debug == Some(rank.0) {
                    self.start_debugger(pid)?;
                }
                self.start_up.joined += 1;
                if let Some(recording) = &self.recording
                    && self.start_up.joined == self.options.ranks()
                {
                    (recording.start_saving()).context("cannot save the recording")?;
                }
                return self.roster.joined(rank);
            }
            Event::Service(ServiceEvent::Finalized(rank)) => self.roster.finalized(rank),
            Event::Service(ServiceEvent::Aborted {
                process,
                code,
                cause,
                site,
            }) => return Err(Failure::aborted(process, code, &cause, site)),
            Event::Service(ServiceEvent::Crashed(rank, callers)) => {
                _ = self.crashes.insert(rank, callers)
            }
            Event::DebuggerEnded(has_succeeded) => self.end_debugger(has_succeeded)?,
            Event::Service(ServiceEvent::Failed(cause)) => return Err(Failure::new(1, cause)),
            // It gets here only while the job is being stopped.
            Event::Service(ServiceEvent::Spawn { .. }) => {}
            Event::Signal(signal) => return self.handle_signal(signal),
            Event::Input(bytes) => {
                if bytes.is_empty() {
                    self.console.input_ended();
                }
                self.input.add(bytes)?;
                self.feed_input();
            }
            Event::OutputWritten { machine, bytes } => self.links[machine].output_written(bytes),
            Event::OutputFailed(error) => {
                self.reader_has_gone |= error.kind() == io::ErrorKind::BrokenPipe;
                let status = if self.reader_has_gone { BROKEN_PIPE } else { 1 };
                return Err(Failure::new(
                    status,
                    format!("cannot write the job's output: {error}"),
                ));
            }
            Event::Interrupted(interruption) => return Err(interruption.into()),
        }
        Ok(())
    }

    fn handle_report(&mut self, machine: usize, report: Report) -> Result<(), Failure> {
        match report {
            Report::Ready { .. } | Report::Reached { .. } => {}
            Report::PeerLost { peer, cause } => {
                let peer = self
                    .options
                    .placement
                    .machines()
                    .get(peer)
                    .context("no such machine")?;
                return Err(self.machine_failure(
                    machine,
                    format!("cannot reach machine {}: {cause}", peer.name),
                ));
            }
            Report::Started { process, pid } => {
                tracing::debug!("rank {process} is process {pid}");
                self.start_up.started += 1;
                if self.options.input_rank == Some(process) {
                    self.input.note_start();
                    self.feed_input();
                }
            }
            Report::NotStarted {
                process,
                status,
                cause,
            } => {
                self.start_up.failed |= process.index() < self.options.ranks();
                return Err(Failure::of_rank(
                    process,
                    status,
                    format!("cannot start: {cause}"),
                ));
            }
            Report::Output {
                process,
                stream,
                purpose,
                bytes,
            } => match purpose {
                Purpose::Rehearsal { .. } => {}
                Purpose::Log if !self.held_output.is_released => {
                    self.links[machine].output_written(bytes.len());
                    self.held_output.add((machine, process, stream, bytes));
                }
                _ => {
                    // No bytes mark the end of a stream.
                    if !bytes.is_empty() {
                        let has_number = self.has_printed_number.get_or_insert(false);
                        *has_number = *has_number || bytes.iter().any(u8::is_ascii_digit);
                    }
                    self.console.output(machine, process, stream, bytes)
                }
            },
            Report::InputWritten => {
                self.input.note_written();
                self.feed_input();
            }
            Report::Signalled(libc::SIGSTOP) => {
                kill_process(getpid(), Signal::STOP).context("cannot stop")?
            }
            Report::Signalled(_) | Report::Stopped => {}
            Report::Exited {
                process,
                wait_status,
            } => {
                let status = ExitStatus::from_raw(wait_status);
                tracing::debug!("rank {process} {}", describe_end(status));
                self.note_exit(process);
                return self.roster.exited(process, status);
            }
            Report::Failed(cause) => return Err(self.machine_failure(machine, cause)),
        }
        Ok(())
    }

    fn handle_signal(&mut self, signal: Signal) -> Result<(), Failure> {
        if signal == Signal::TSTP && !self.options.placement.is_local() {
            // The agents would conclude from our silence that the network has failed.
            self.console
                .notice("smpi-launch: a job on other machines cannot be suspended".into());
        } else {
            let signal = if signal == Signal::TSTP {
                Signal::STOP
            } else {
                signal
            };
            self.links
                .iter()
                .for_each(|link| link.send(Order::Signal(signal.as_raw())));
        }
        Ok(())
    }

    pub fn reader_has_gone(&self) -> bool {
        self.reader_has_gone
    }

    pub fn machine_failure(&self, machine: usize, cause: impl Display) -> Failure {
        let placement = &self.options.placement;
        match placement.is_local() {
            true => Failure::new(1, cause.to_string()),
            false => Failure::new(
                1,
                format!("machine {}: {cause}", placement.machines()[machine].name),
            ),
        }
    }
}
