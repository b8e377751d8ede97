//! The daemon: the rank's connections, its progress, its clocks and its journal.
//!
//! It runs on the calling thread during an MPI call, and on a thread of its own while the program
//! computes. One lock guards its [`State`].

mod abort;
mod background;
mod blocked_threads;
mod blocking;
mod call;
pub(crate) mod checks;
mod connections;
mod crash;
mod debugger;
mod declared;
mod host_names;
mod joining;
mod loans;
mod operations;
mod outside_waits;
mod passes;
mod program_clock;
mod reactor;
mod sites;

mod state;
mod team;
mod thread_clocks;
mod thread_events;
mod watch;

use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use smpi_mpi_core::check::Schedule;
use smpi_mpi_core::registry::Party;
use smpi_mpi_core::{Group, ProcessId};

pub use self::abort::{abort, with_blame};
pub use self::call::{CallGuard, is_in_call};
pub use self::debugger::DEBUGGER_VARIABLE;
pub use self::declared::SampledLoop;
pub(crate) use self::loans::LEAST_LENT_BYTES;
pub use self::program_clock::REAL_CLOCKS_VARIABLE;
use self::reactor::Reactor;
use self::state::State;
pub use self::team::Team;

/// Who this process is in its job.
#[derive(Clone, Debug)]
pub struct Identity {
    pub process: ProcessId,
    pub world: Group,
    /// Those who spawned this world.
    pub parents: Option<Party>,
    /// Tells jobs apart. `None` without the launcher.
    pub job: Option<SocketAddr>,
    pub app_number: u32,
    pub universe_size: u32,
    pub host_name: String,
}

pub struct Daemon {
    identity: Identity,
    /// There is a journal.
    timed: bool,
    simulated_clock: bool,
    /// Under `smpi check`.
    schedule: Option<Schedule>,
    started: Instant,
    /// The calendar time at which the simulated clock showed zero.
    epoch: Duration,
    /// Numbers contexts and teams.
    serial: AtomicU64,
    has_freed_requests: AtomicBool,
    state: Mutex<State>,
    reactor: Reactor,
}
