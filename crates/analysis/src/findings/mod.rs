//! Where a run's time went, worked out as it is played, in memory that its length does not change.

mod analyst;
mod history;
mod limit;
mod path;

use rustc_hash::FxHashMap;
use smpi_coordinator::timeline::Traffic;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::{Moment, Span};

pub use self::analyst::Analyst;
pub use self::history::{Activity, Breakdown, History};
pub use self::limit::{Limit, ranked};
pub use self::path::{Cost, Step};

/// Counts the places from which any rank calls MPI. The first stands for the program's start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Call {
    pub function: String,
    /// File and line.
    pub source: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct CallUsage {
    pub call: Call,
    /// Summed over the ranks. Computing belongs to no call.
    pub time: Breakdown,
    pub sent: Traffic,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub total: Span,
    /// About how much of that is noise in the measured computing.
    pub noise: Span,
    pub ranks: Vec<History>,
    pub calls: Vec<CallUsage>,
    pub pairs: FxHashMap<(ProcessId, ProcessId), Traffic>,
    /// By the number of bits in a message's size.
    pub sizes: Vec<Traffic>,
    /// The longest steps come first. Together they last as long as the run.
    pub critical_path: Vec<(Step, Span)>,
}

/// Something to draw in a trace.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Stretch {
        process: ProcessId,
        activity: Activity,
        call: CallId,
        from: Moment,
        to: Moment,
    },
    Message {
        from: ProcessId,
        to: ProcessId,
        bytes: u64,
        call: CallId,
        sent: Moment,
        received: Moment,
    },
}

impl Findings {
    /// Of the average rank.
    pub fn breakdown(&self) -> Breakdown {
        Breakdown::mean(self.ranks.iter().map(|rank| &rank.total))
    }

    pub fn call(&self, id: CallId) -> &Call {
        &self.calls[id.0 as usize].call
    }
}
