//! Joining the job, and leaving it at `MPI_Finalize`.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use smpi_mpi_core::engine::Engine;
use smpi_mpi_core::journal::Settings;
use smpi_mpi_core::registry::{Registry, RegistryRequest};
use smpi_mpi_core::{ErrorClass, Group, ProcessId, Result};
use smpi_proto::frames::{Directory, Listing, ToCoordinator, ToRank, Welcome};
use smpi_proto::{Event, Pass, Spinner, Ticket, clock};

use super::abort::stdout;
use super::call::refuse_if_in_signal_handler;
use super::connections::Connections;
use super::operations::FIRST_SERIAL;
use super::passes::Passes;
use super::reactor::Reactor;
use super::state::{Job, State};
use super::{
    Daemon, Identity, background, crash, debugger, host_names, program_clock, thread_events,
};
use crate::guest::environment::LibraryEnvironment;
use crate::guest::real_time::RealTime;
use crate::guest::{logging, observation, threads};

/// Processes can be spawned without limit, so by default the universe is this much larger than the job.
const SPARE_UNIVERSE: u32 = 64;

static DAEMON: OnceLock<Result<Daemon>> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

type Failure = Box<dyn std::error::Error>;

impl Daemon {
    /// Joins the job that the launcher started, or runs as a job of one. Returns once every rank
    /// of the world has joined.
    pub fn start() -> Result<&'static Self> {
        let _real_time = RealTime::begin();
        let _environment = LibraryEnvironment::enter();
        let (joined, mut first) = (clock::wall_time(), false);
        let started = DAEMON.get_or_init(|| {
            first = true;
            Self::join()
                .map_err(|cause| ErrorClass::Other.because(format!("cannot join the job: {cause}")))
        });
        let daemon = started.as_ref().map_err(Clone::clone)?;
        if first && daemon.identity.job.is_some() {
            threads::track_existing();
            if matches!(daemon.lock().job, Job::Joined(_)) {
                background::spawn(daemon).map_err(|cause| {
                    ErrorClass::Other.because(format!("cannot start a thread: {cause}"))
                })?;
            }
            daemon.adopt_this_thread();
            crash::watch();
            if debugger::allow() {
                daemon.lock().watch.is_debugged = true;
                debugger::await_attachment();
            }
            let settings = daemon.settings();
            if settings.measure_compute {
                threads::ledger().millicores = settings.cores.map(|cores| (cores * 1e3) as u32);
                thread_events::follow_openmp();
            }
            host_names::attach();
            program_clock::attach(daemon.simulated_clock.then_some(daemon.epoch), joined);
        }
        Ok(daemon)
    }

    /// `None` before the start, and in a child that `fork` made, which is no rank.
    pub fn get() -> Option<&'static Self> {
        DAEMON
            .get()?
            .as_ref()
            .ok()
            .filter(|_| !FORKED.load(Ordering::Relaxed))
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Returns when every process of the job has finalized. Until then, others may need this one's data.
    pub fn finalize(&self) {
        refuse_if_in_signal_handler();
        let sockets = observation::own_sockets();
        let mut state = self.lock();
        state.passes.finish();
        if matches!(state.job, Job::Left) {
            return;
        }
        state.tally.threads = state.thread_use();
        state.tally.folded_bytes = crate::guest::folding::peak_bytes();
        let tally = ToCoordinator::Tally(state.tally);
        state.tell_coordinator(&tally);
        state.tell_coordinator(&ToCoordinator::OwnSockets(sockets));
        drop(state);
        self.ask_registry(RegistryRequest::Finalize);
        let mut state = self.lock();
        state.flush(&self.reactor);
        state.job = Job::Left;
        state.engine.close();
        state.fire_timer(&self.reactor);
        self.reactor.ring_bell();
    }

    fn join() -> Result<Self, Failure> {
        let mut reactor = Reactor::new()?;
        let mut passes = Passes::default();
        let (process, job_name, job, directory, welcome) = match std::env::var_os(Ticket::VARIABLE)
        {
            Some(ticket) => {
                let ticket = Ticket::decode(ticket.as_bytes())?;
                logging::start(ticket.process);
                prepare_process();
                let (job, directory, welcome);
                if ticket.pass == Some(Pass::Rehearsal) {
                    (passes, directory, welcome) = Passes::rehearse(ticket.process)?;
                    job = Job::Left;
                } else {
                    let connections;
                    (connections, directory, welcome) = connect(&ticket, &mut reactor)?;
                    passes = Passes::join(ticket.pass, ticket.process, (&directory, &welcome))?;
                    job = Job::Joined(Box::new(connections));
                }
                (
                    ticket.process,
                    Some(ticket.coordinator),
                    job,
                    directory,
                    welcome,
                )
            }
            None => {
                let listing = Listing {
                    address: SocketAddr::from((Ipv4Addr::LOCALHOST, 0)),
                    host: 0,
                };
                let mut directory = Directory::default();
                directory.push(listing, None);
                let welcome = Welcome {
                    world: Group::consecutive(ProcessId(0), 1),
                    parents: None,
                    epoch: Duration::ZERO,
                    app_number: 0,
                    universe_size: None,
                    host_name: None,
                    settings: Settings::untimed(),
                };
                (
                    ProcessId(0),
                    None,
                    Job::Alone(Registry::new(1)),
                    directory,
                    welcome,
                )
            }
        };
        // SAFETY: the handler only stores to an atomic, which a child of `fork` may do.
        unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
        let Welcome {
            world,
            epoch,
            parents,
            app_number,
            universe_size,
            host_name,
            settings,
        } = welcome;
        tracing::info!("joined a world of {} ranks", world.size());
        let host_name = host_name.unwrap_or_else(|| {
            rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned()
        });
        let (timed, simulated_clock) = (settings.pacing.is_some(), settings.clock_is_simulated());
        let universe_size = universe_size.unwrap_or(directory.len() as u32 + SPARE_UNIVERSE);
        let schedule = settings.schedule.clone();
        let mut state = State::new(Engine::new(process, settings), job, directory);
        state.passes = passes;
        state.take_events();
        Ok(Self {
            identity: Identity {
                process,
                world,
                parents,
                job: job_name,
                app_number,
                universe_size,
                host_name,
            },
            timed,
            simulated_clock,
            schedule,
            started: clock::now(),
            epoch,
            serial: AtomicU64::new(FIRST_SERIAL),
            has_freed_requests: AtomicBool::new(false),
            state: Mutex::new(state),
            reactor,
        })
    }
}

fn connect(
    ticket: &Ticket,
    reactor: &mut Reactor,
) -> Result<(Connections, Directory, Welcome), Failure> {
    let mut connections = Connections::open(ticket, reactor)?;
    debugger::allow();
    connections.tell_coordinator(&ToCoordinator::Join {
        address: connections.data_address(),
        cores: threads::real_cores(),
        pid: std::process::id(),
    });
    let mut directory = Directory::default();
    loop {
        reactor.watch_bell(None);
        connections.flush();
        reactor.set_timer((connections.deadline()).map(|deadline| deadline - clock::now()));
        let ready = reactor.wait_as_caller(&mut Spinner::default(), connections.uses_sockets());
        connections.receive(ready);
        while let Some(event) = connections.poll_coordinator() {
            match event {
                Event::Frame {
                    message: ToRank::Directory,
                    payload,
                    ..
                } => directory.append_encoded(&payload)?,
                Event::Frame {
                    message: ToRank::Welcome(welcome),
                    ..
                } => {
                    connections.watch_peers(reactor)?;
                    connections.adapt_to(&directory);
                    connections.flush();
                    return Ok((connections, directory, *welcome));
                }
                Event::Frame { .. } => {}
                Event::Lost { cause, .. } => return Err(cause.into()),
            }
        }
    }
}

/// The rank's output goes to a pipe, where C would hold back whole lines, and lose them if the
/// launcher has to end the job.
fn prepare_process() {
    // SAFETY: C's stream is valid for the life of the process, and glibc allows a late change of mode.
    unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0) };
}

extern "C" fn note_fork() {
    FORKED.store(true, Ordering::Relaxed);
}
