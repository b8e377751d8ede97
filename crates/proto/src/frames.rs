//! What ranks and the coordinator say to each other. Ranks send each other [`PeerMessage`]s.

use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smpi_mpi_core::check::Mistake;
pub use smpi_mpi_core::engine::PeerMessage;
use smpi_mpi_core::journal::{Entry, Notice, Settings, Site};
use smpi_mpi_core::registry::Party;
use smpi_mpi_core::time::Span;
use smpi_mpi_core::{Group, ProcessId};

pub use crate::directory::{Directory, Listing};
use crate::observation::{Nondeterminism, OwnSockets};

/// The name under which the coordinator's endpoint is known.
pub const COORDINATOR: ProcessId = ProcessId(u32::MAX);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToCoordinator {
    /// The rank has called `MPI_Init`, and takes messages at this address.
    Join {
        address: SocketAddr,
        /// The real ones that it may use.
        cores: u32,
        pid: u32,
    },
    /// With `unprompted`, the rank will send more whenever it blocks, without being prompted.
    Journal {
        entries: Vec<Entry>,
        unprompted: bool,
        /// Under the wall clock, the real time that the rank has spent between calls since its last batch.
        outside: Span,
    },
    /// Sent before finalizing.
    Tally(Tally),
    OwnSockets(OwnSockets),
    /// Sent once for each cause, before the journal in which it has its effect.
    Nondeterminism(Nondeterminism),
    Abort {
        code: i32,
        cause: String,
        /// The call that has failed or aborted.
        site: Option<Site>,
    },
    /// A signal is about to kill the rank. These are its callers, the innermost first.
    Crash(Vec<Site>),
    Mistake(Mistake),
}

/// What one rank sends another through shared memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum ToNeighbor {
    Message(PeerMessage),
    /// The sender of this is able to read the receiver's memory.
    MayLend,
    /// A message whose payload the receiver reads from the sender's memory.
    Lent {
        message: PeerMessage,
        address: usize,
        bytes: usize,
    },
    /// The payload at this address has been read.
    Returned(usize),
}

/// What really happened at a rank, whatever the simulation says.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub messages: u64,
    pub bytes: u64,
    /// Measured only under the wall clock.
    pub in_calls: Span,
    /// In the last pass of `--precise`: the computing that had a rehearsed time, and the rest.
    pub rehearsed: Span,
    pub unrehearsed: Span,
    pub threads: ThreadUse,
    pub has_read_clock: bool,
    /// The program has gone on after an MPI error, or has tried to cancel a send.
    pub expects_leftovers: bool,
    /// The most at any one time.
    pub folded_bytes: u64,
    /// Of sampled loops.
    pub skipped_iterations: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ThreadUse {
    /// The CPU time that took no simulated time, because threads used it side by side.
    pub saved: Span,
    /// The same if the machine had too few real cores for its OpenMP teams, and otherwise zero.
    pub saved_by_crowded_team: Span,
    /// The CPU time of threads and tasks whose waits for each other are not seen.
    pub unfollowed: Span,
    /// The size of the largest OpenMP team.
    pub team: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ToRank {
    /// The payload lists more processes, numbered on from those that the rank knows.
    Directory,
    /// Every process of the rank's world has joined.
    Welcome(Box<Welcome>),
    Notice(Notice),
    /// The launcher knows why the rank aborts or crashes.
    AbortNoted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    pub world: Group,
    pub parents: Option<Party>,
    /// The calendar time at which the job started.
    pub epoch: Duration,
    pub app_number: u32,
    /// `MPI_UNIVERSE_SIZE`, if the command line sets it.
    pub universe_size: Option<u32>,
    /// `None`: there is no simulated host, so the real one counts.
    pub host_name: Option<String>,
    pub settings: Settings,
}
