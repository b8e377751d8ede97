//! Journals with the choices that a run made, so that they can be played on another network.
//!
//! `docs/recording-format.md` describes the stored form.

mod choices;
pub mod encoding;
mod file;
mod live;
mod locks;
mod player;
mod recorder;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Entry, Goal, RequestId};
use smpi_mpi_core::message::{ContextId, Tag};
use smpi_mpi_core::registry::Lock;
use smpi_mpi_core::time::Span;

pub(crate) use self::file::{Closure, Reader, Writer};
pub use self::live::LiveRecording;
pub use self::player::{Ending, PlayError, Player, Source};
pub use self::recorder::{Block, BlockKind, Recorder};

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// An entry that asks nothing and means the same on every network.
    Entry(Entry),
    /// What became of a receive of the same block. One without a result keeps its pattern.
    ReceiveResult(RequestId, ReceiveResult),
    /// The program read the clock.
    Reading,
    /// Polls for the goal failed for this long.
    Polled(Goal, Span),
    /// The same for probes that see no message before it could have travelled.
    Probed(Goal, Span),
    /// The receive was cancelled, with success.
    Cancel(RequestId),
    /// It was granted when `turn` locks that conflict with it had been released.
    Lock {
        window: ContextId,
        lock: Lock,
        turn: u64,
    },
    Unlock {
        window: ContextId,
        lock: Lock,
    },
    Spawn {
        first: ProcessId,
        count: usize,
    },
    /// The two ranks that have this number wait for each other, as at a port.
    Connection(u64),
    Finalize,
    /// The program's course here depended on time.
    Choice,
    /// A second thread calls MPI. It might have done so earlier, had the first one been waiting.
    Concurrent,
}

impl Record {
    fn polled(goal: Goal, span: Span) -> Self {
        match goal {
            Goal::Probe(_) => Self::Probed(goal, span),
            _ => Self::Polled(goal, span),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReceiveResult {
    Matched(ProcessId, Tag),
    Cancelled,
    /// It was still open when its block was written. A block of late results may tell.
    Later,
}
