//! One rank at run time: its connections, its progress and its compute clock.
//!
//! The daemon lives inside the program's process. It runs on the calling thread during an MPI call,
//! and on a thread of its own while the program computes.

mod abort;
mod background;
mod blocking;
mod call;
pub mod float_environment;
mod host_names;
mod joining;
mod logging;
pub mod mpi;
mod observation;
mod operations;
mod outside_waits;
mod preload;
mod program_clock;
mod reactor;
mod recycler;
mod sites;
mod sleepers;
mod state;
mod stopwatch;
mod team;
mod thread_sanitizer;
mod thread_states;
mod threads;
mod watch;

use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

pub use smpi_mpi_core::engine::{Completion, Patience, Quorum, Target};
pub use smpi_mpi_core::journal::{Found, Lane, RequestId};
use smpi_mpi_core::registry::Party;
use smpi_mpi_core::{Group, ProcessId};
pub use smpi_proto::observation::Nondeterminism;

pub use self::abort::abort;
pub use self::call::{CallGuard, is_in_call};
pub use self::observation::note as note_nondeterminism;
pub use self::preload::PRELOADED_LIBRARY;
pub use self::program_clock::REAL_CLOCKS_VARIABLE;
use self::reactor::Reactor;
pub use self::recycler::Recycler;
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
    started: Instant,
    /// The calendar time at which the simulated clock showed zero.
    epoch: Duration,
    /// Numbers contexts and teams.
    serial: AtomicU64,
    has_orphans: AtomicBool,
    state: Mutex<State>,
    reactor: Reactor,
}
