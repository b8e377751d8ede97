//! Serves the coordinator to the ranks on a thread of its own.

mod connections;
pub mod doubts;
mod driver;
mod measuring;
mod mistakes;
mod server;
mod wall;

use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use smpi_analysis::outputs::Outputs;
use smpi_analysis::summary::Totals;
use smpi_coordinator::network::Scenario;
use smpi_coordinator::timeline::Timeline;
use smpi_mpi_core::ProcessId;
pub use smpi_mpi_core::journal::Pacing;
use smpi_mpi_core::journal::Site;
pub use smpi_mpi_core::registry::Program;
use smpi_proto::Credentials;
use smpi_proto::shm::Segment;
use tokio::sync::mpsc::UnboundedSender;

use self::connections::{Connections, Stop};
use self::server::Server;

pub struct ServiceConfig {
    pub credentials: Credentials,
    pub bind: IpAddr,
    pub ports: Option<RangeInclusive<u16>>,
    pub segment: Option<Arc<Segment>>,
    /// One for each rank.
    pub app_numbers: Vec<u32>,
    pub universe_size: Option<u32>,
    /// `None`: a plain MPI.
    pub scenario: Option<Scenario>,
    pub outputs: Option<Outputs>,
    pub pacing: Pacing,
    pub polls_before_skip: Option<u64>,
    /// It is a pass of `--precise`.
    pub is_precise: bool,
}

#[derive(Debug)]
pub enum ServiceEvent {
    /// With the process id on its machine.
    Joined(ProcessId, u32),
    /// A signal is about to kill the rank. These are its callers, the innermost first.
    Crashed(ProcessId, Vec<Site>),
    /// Sent before the rank's `MPI_Finalize` returns.
    Finalized(ProcessId),
    Aborted {
        process: ProcessId,
        code: i32,
        cause: String,
        site: Option<Site>,
    },
    /// Start these programs, as the processes from `first` on.
    Spawn {
        parent: ProcessId,
        first: ProcessId,
        programs: Vec<Program>,
        /// The simulated host of each new process.
        hosts: Vec<Option<String>>,
    },
    Failed(String),
}

struct Shared {
    stop: Arc<Stop>,
    totals: Mutex<Totals>,
}

pub struct Service {
    address: SocketAddr,
    shared: Arc<Shared>,
    thread: JoinHandle<Option<Box<Timeline>>>,
}

impl Service {
    pub fn start(
        config: ServiceConfig,
        events: UnboundedSender<ServiceEvent>,
    ) -> anyhow::Result<Self> {
        let connections = Connections::open(&config)?;
        let address = connections.address();
        let shared = Arc::new(Shared {
            stop: connections.stop(),
            totals: Mutex::default(),
        });
        let server = Server::new(config, connections, events, shared.clone());
        let thread = std::thread::Builder::new()
            .name("coordinator".into())
            .spawn(|| server.run())?;
        Ok(Self {
            address,
            shared,
            thread,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn progress(&self) -> Totals {
        self.shared.totals()
    }

    /// Makes the thread end after the simulation's current event.
    pub fn stop(self) -> StoppingService {
        self.shared.stop.request();
        StoppingService(self)
    }
}

pub struct StoppingService(Service);

impl StoppingService {
    /// With the timeline, if it is observed.
    pub fn join(self) -> (Totals, Option<Box<Timeline>>) {
        // A panic there has been reported as a failure already.
        let timeline = self.0.thread.join().unwrap_or_default();
        (self.0.shared.totals(), timeline)
    }
}

impl Shared {
    fn totals(&self) -> Totals {
        self.totals
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    fn publish(&self, totals: Totals) {
        *self.totals.lock().unwrap_or_else(PoisonError::into_inner) = totals;
    }
}
