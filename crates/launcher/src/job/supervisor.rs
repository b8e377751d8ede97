//! Starts the ranks through their agents, watches them, and ends them.

use std::env;
use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Signal, getpid, kill_process};
use smpi_coordinator::network::Scenario;
use smpi_mpi_core::group::ProcessId;
use smpi_mpi_core::time::Span;
use smpi_proto::{Credentials, Ticket};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{Instant, interval_at, sleep, timeout};

use super::console::Console;
use super::input::Input;
use super::link::Link;
use super::rendezvous::Addresses;
use super::roster::{Failure, Roster, TIME_FOR_LAST_WORDS};
use super::worlds::Worlds;
use super::{Event, signals};
use crate::agent::probe::Probe;
use crate::agent::protocol::{Order, Program, Report};
use crate::analysis::{Outputs, StatusLine, describe_progress};
use crate::launch::{LOG_VARIABLE, VERBOSE_LEVEL};
use crate::options::Options;
use crate::process_tree::describe_end;
use crate::service::{Service, ServiceConfig, ServiceEvent, Totals};

/// As the command `timeout` exits.
const TIMED_OUT: u8 = 124;
const BROKEN_PIPE: u8 = 128 + libc::SIGPIPE as u8;
/// Agents that say nothing for this long after the order to stop are given up.
const TIME_TO_STOP: Duration = Duration::from_secs(10);

pub struct Supervisor<'a> {
    pub options: &'a Options,
    pub console: Console,
    pub credentials: Credentials,
    pub links: Vec<Link>,
    pub sender: UnboundedSender<Event>,
    pub probe: Option<Probe>,
    events: UnboundedReceiver<Event>,
    deferred: Option<Event>,
    service_sender: UnboundedSender<ServiceEvent>,
    service_events: UnboundedReceiver<ServiceEvent>,
    service: Option<Service>,
    input: Input,
    roster: Roster,
    reader_has_gone: bool,
    interrupted: bool,
}

impl<'a> Supervisor<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        let (service_sender, service_events) = mpsc::unbounded_channel();
        signals::listen(&sender).context("cannot handle signals")?;
        if let Some(limit) = options.flags.timeout() {
            let sender = sender.clone();
            tokio::spawn(async move {
                sleep(limit).await;
                sender.send(Event::TimedOut).is_ok()
            });
        }
        Ok(Self {
            options,
            console: Console::open(options.flags.tag_output, options.ranks(), sender.clone())?,
            credentials: Credentials::fresh(),
            links: Vec::new(),
            input: Input::open(sender.clone())?,
            sender,
            events,
            deferred: None,
            probe: None,
            service_sender,
            service_events,
            service: None,
            roster: Roster::default(),
            reader_has_gone: false,
            interrupted: false,
        })
    }

    /// When this returns, no process of the job is left and its output has been written.
    pub async fn run(
        &mut self,
        scenario: Option<Scenario>,
        outputs: Option<Outputs>,
    ) -> (Option<Failure>, Option<Totals>) {
        let mut failure = self.supervise(scenario, outputs).await.err();
        self.stop(&mut failure).await;
        let (totals, observed) = self.service.take().map(Service::finish).unzip();
        let late_failure = self.flush_console().await;
        if let Some(mut timeline) = observed.flatten() {
            let cause = failure.as_ref().map(|failure| self.describe(failure));
            match (Outputs::conclude(&mut timeline, cause.as_deref()), &failure) {
                (Ok(()), _) => {}
                (Err(error), None) => failure = Some(error.into()),
                (Err(error), Some(_)) => self.console.notice(format!("smpi-launch: {error:#}")),
            }
        }
        (failure.or(late_failure), totals)
    }

    async fn supervise(
        &mut self,
        scenario: Option<Scenario>,
        outputs: Option<Outputs>,
    ) -> Result<(), Failure> {
        let addresses = self.start_agents().await?;
        let apps = &self.options.apps;
        let app_numbers: Vec<u32> = (0..)
            .zip(apps)
            .flat_map(|(number, app)| std::iter::repeat_n(number, app.ranks))
            .collect();
        let mut worlds = Worlds::new(self.options, &addresses);
        let world = worlds.first(scenario.as_ref());
        let config = ServiceConfig {
            credentials: self.credentials.clone(),
            bind: addresses.launcher,
            ports: self.options.flags.machines.ports.clone(),
            app_numbers,
            universe_size: self.options.universe_size,
            scenario,
            outputs,
            pacing: self.options.flags.pacing(),
        };
        let service = Service::start(config, self.service_sender.clone());
        let service = self
            .service
            .insert(service.context("cannot start the coordinator")?);
        let coordinator = service.address();
        tracing::debug!("the coordinator listens on {coordinator}");

        for (process, program) in world {
            self.start(process, program, coordinator, &addresses);
        }
        let started = Instant::now();
        let mut ticks = interval_at(started + StatusLine::INTERVAL, StatusLine::INTERVAL);
        // The log does not pass through the console.
        let shows_progress = StatusLine::is_possible() && !tracing::dispatcher::has_been_set();
        loop {
            tokio::select! {
                event = self.next_event() => match event {
                    Event::Service(ServiceEvent::Spawn { parent, first, programs, hosts }) => {
                        for (process, program) in worlds.spawn(parent, first, programs, hosts) {
                            self.start(process, program, coordinator, &addresses);
                        }
                    }
                    event => self.handle(event)?,
                },
                _ = ticks.tick(), if shows_progress => {
                    let totals = self.service.as_ref().map(Service::progress).unwrap_or_default();
                    let text = describe_progress(totals.simulated, started.elapsed(), totals.messages);
                    self.console.progress(text);
                }
            }
            if let Some(outcome) = self.roster.outcome() {
                return outcome;
            }
        }
    }

    fn start(
        &mut self,
        process: ProcessId,
        mut program: Program,
        coordinator: SocketAddr,
        addresses: &Addresses,
    ) {
        let machine = self.options.placement.machine_of(process);
        let ticket = Ticket {
            credentials: self.credentials.clone(),
            coordinator,
            bind: addresses.machines[machine],
            ports: self.options.flags.machines.ports.clone(),
            process,
        };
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

    /// The service goes first: it has spoken of a rank's `MPI_Finalize` before that rank can exit.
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
                chatter,
            } => {
                self.links[machine].is_open = false;
                match outcome {
                    Ok(()) if chatter.is_empty() => {}
                    Ok(()) => self.console.notice(chatter),
                    Err(error) if chatter.is_empty() => {
                        return Err(self.blame(machine, format!("{error:#}")));
                    }
                    Err(error) => return Err(self.blame(machine, format!("{error:#}: {chatter}"))),
                }
            }
            Event::Unreachable { machine, cause } if self.links[machine].is_open => {
                self.links[machine].abandon();
                return Err(self.blame(machine, cause));
            }
            Event::Unreachable { .. } => {}
            Event::Service(ServiceEvent::Joined(rank)) => return self.roster.joined(rank),
            Event::Service(ServiceEvent::Finalized(rank)) => self.roster.finalized(rank),
            Event::Service(ServiceEvent::Aborted {
                process,
                code,
                cause,
            }) => {
                return Err(Failure::aborted(process, code, &cause));
            }
            Event::Service(ServiceEvent::Failed(cause)) => return Err(Failure::new(1, cause)),
            // It gets here only while the job is being stopped.
            Event::Service(ServiceEvent::Spawn { .. }) => {}
            Event::Signal(signal) => return self.handle_signal(signal),
            Event::Input(bytes) => {
                if bytes.is_empty() {
                    self.console.input_ended();
                }
                if let Some(rank) = self.options.input_rank {
                    self.links[self.options.placement.machine_of(rank)].send(Order::Input(bytes));
                }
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
            Event::TimedOut => {
                let limit = Span::from(self.options.flags.timeout().unwrap_or_default());
                return Err(Failure::new(
                    TIMED_OUT,
                    format!("timeout: the job was ended after {limit}"),
                ));
            }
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
                return Err(self.blame(
                    machine,
                    format!("cannot reach machine {}: {cause}", peer.name),
                ));
            }
            Report::Started { process, pid } => {
                tracing::debug!("rank {process} is process {pid}");
                if self.options.input_rank == Some(process) {
                    self.input.request();
                }
            }
            Report::NotStarted {
                process,
                status,
                cause,
            } => {
                return Err(Failure::of_rank(
                    process,
                    status,
                    format!("cannot start: {cause}"),
                ));
            }
            Report::Output {
                process,
                stream,
                bytes,
            } => self.console.output(machine, process, stream, bytes),
            Report::InputWritten => self.input.request(),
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
                return self.roster.exited(process, status);
            }
            Report::Failed(cause) => return Err(self.blame(machine, cause)),
        }
        Ok(())
    }

    fn handle_signal(&mut self, signal: Signal) -> Result<(), Failure> {
        if let Some(name) = signals::ending(signal) {
            self.interrupted = true;
            let failure = Failure::new(
                128 + signal.as_raw() as u8,
                format!("interrupted by {name}"),
            );
            return Err(Failure { signal, ..failure });
        }
        if signal == Signal::TSTP && !self.options.placement.is_local() {
            // The agents would take our silence for a partition.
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

    async fn stop(&mut self, failure: &mut Option<Failure>) {
        // After a good run, only what the ranks left in the background is still there.
        let (patience, signal) = (failure.as_ref())
            .map_or((TIME_FOR_LAST_WORDS, Signal::TERM), |failure| {
                (failure.patience, failure.signal)
            });
        for link in &self.links {
            link.send(Order::Stop {
                patience,
                signal: signal.as_raw(),
            });
            if !link.is_ready {
                link.abandon();
            }
        }
        while let Some(open) = self.links.iter().position(|link| link.is_open) {
            let silence = || Event::Unreachable {
                machine: open,
                cause: "the agent does not answer".into(),
            };
            let event = timeout(TIME_TO_STOP, self.next_event())
                .await
                .unwrap_or_else(|_| silence());
            let aborted = matches!(event, Event::Service(ServiceEvent::Aborted { .. }));
            let may_lose_output = matches!(
                event,
                Event::OutputFailed(_) | Event::Closed { .. } | Event::Unreachable { .. }
            );
            match (self.handle(event), &*failure) {
                (Err(new), None) if may_lose_output => *failure = Some(new),
                // The rank's exit overtook its explanation.
                (Err(new), Some(old)) if aborted && new.rank == old.rank => *failure = Some(new),
                _ => {}
            }
        }
    }

    /// Waits for a slow reader of our output, unless a signal has told us to go.
    pub async fn flush_console(&mut self) -> Option<Failure> {
        let (mut written, mut failure) = (self.console.finish(), None);
        loop {
            tokio::select! {
                biased;
                event = self.events.recv() => match event {
                    Some(event @ (Event::OutputFailed(_) | Event::Signal(_))) => {
                        failure = failure.or(self.handle(event).err());
                    }
                    _ => continue,
                },
                _ = &mut written => return failure,
                () = sleep(TIME_FOR_LAST_WORDS), if self.interrupted => return failure,
            }
        }
    }

    pub fn reader_has_gone(&self) -> bool {
        self.reader_has_gone
    }

    pub fn blame(&self, machine: usize, cause: impl Display) -> Failure {
        let placement = &self.options.placement;
        match placement.is_local() {
            true => Failure::new(1, cause.to_string()),
            false => Failure::new(
                1,
                format!("machine {}: {cause}", placement.machines()[machine].name),
            ),
        }
    }

    pub fn describe(&self, failure: &Failure) -> String {
        let placement = &self.options.placement;
        match failure.rank {
            None => failure.message.clone(),
            Some(rank) if placement.is_local() => format!("rank {rank} {}", failure.message),
            Some(rank) => {
                let machine = &placement.machines()[placement.machine_of(rank)].name;
                format!("rank {rank} on machine {machine} {}", failure.message)
            }
        }
    }
}
