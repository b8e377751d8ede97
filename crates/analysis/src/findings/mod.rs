//! Where a run's time went, worked out as it is played, in memory that its length does not change.

mod analyst;
mod calls;
mod chain;
mod excerpt;
mod history;
mod limit;
mod path;

use rustc_hash::FxHashMap;
use smpi_coordinator::timeline::Traffic;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::{Moment, Span};

pub use self::analyst::Analyst;
pub use self::calls::{Call, CallId, CallUsage, Sizes, Usage};
pub use self::excerpt::{Excerpt, Window};
pub use self::history::{Activity, Breakdown, History};
pub use self::limit::{Limit, ranked};
pub use self::path::{Cost, Step};

/// Where a rank works: between two calls, or twice the same for a sleep.
pub type Place = (CallId, CallId);

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Of the region, as is everything else.
    pub total: Span,
    /// The length of the whole run, if the region is only a part of it.
    pub whole: Option<Span>,
    /// About how much of that is noise in the measured computing.
    pub noise: Span,
    pub ranks: Vec<History>,
    /// By rank, as is `work`. The times are in `ranks`.
    pub usage: Vec<Usage>,
    /// It lists every two calls that have followed each other.
    pub work: Vec<FxHashMap<Place, Span>>,
    pub calls: Vec<CallUsage>,
    pub pairs: FxHashMap<(ProcessId, ProcessId), Traffic>,
    pub sizes: Sizes,
    /// The longest steps come first. Together they last as long as the run.
    pub critical_path: Vec<(Step, Span)>,
}

/// Something to draw in a trace.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// The earlier marks lie before the region.
    StartOver,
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

    /// The estimate is for the whole run, of which the region is taken to have its share.
    pub fn with_noise(self, noise: Option<Span>) -> Self {
        let whole = self.whole.unwrap_or(self.total).0.max(1);
        let noise = (noise.unwrap_or_default()).scaled(self.total.0 as f64 / whole as f64);
        Self { noise, ..self }
    }

    /// A sum over the ranks, for the average one.
    pub fn mean(&self, sum: Span) -> Span {
        Span(sum.0 / self.ranks.len().max(1) as u64)
    }

    pub fn call(&self, id: CallId) -> &Call {
        &self.calls[id.0 as usize].call
    }
}
