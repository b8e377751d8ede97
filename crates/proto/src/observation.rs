//! What a rank sees its program do that the simulation does not cover.

use serde::{Deserialize, Serialize};

/// A reason why another run may give other times, even with computing off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Nondeterminism {
    /// More than one of the rank's threads has communicated.
    Threads,
    /// A real wait has timed out, or a real timer has expired, and moved the simulated clock.
    TimedWait,
    /// The rank has slept again without communicating, as a loop that waits for a file does.
    RepeatedSleep,
    /// It has done so for so long that its further sleeps took no real time.
    EndlessSleep,
    /// Python's threads have contended for the interpreter lock, and each wait for it reads the clock.
    InterpreterLock,
    /// The rank shares a window's memory with other ranks.
    SharedWindow,
    /// It has called `MPI_Win_sync` on such a window, as a loop that spins on a flag does.
    SharedWindowSync,
}

impl Nondeterminism {
    pub const ALL: [Self; 7] = [
        Self::Threads,
        Self::TimedWait,
        Self::RepeatedSleep,
        Self::EndlessSleep,
        Self::InterpreterLock,
        Self::SharedWindow,
        Self::SharedWindowSync,
    ];
}

/// The addresses of the program's own sockets, each as a hash of its kind and its port or path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OwnSockets {
    /// Where it has accepted connections, or has bound a socket for datagrams.
    pub served: Vec<u64>,
    /// What it has connected or sent to.
    pub reached: Vec<u64>,
}
