//! What the analyst knows of each rank and message, with the chain that has led to it.

use rustc_hash::FxHashMap;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{RequestId, SiteId};
use smpi_mpi_core::time::{Moment, Span};

use super::path::Path;
use super::{CallId, Cost, History, Place, Step, Usage};

/// A chain that has left the program, and now runs through messages.
#[derive(Clone, Default)]
pub(super) struct Chain {
    pub path: Path,
    /// When the last program on it made its call. Whoever waits before that has a late partner.
    pub ready: Moment,
}

#[derive(Clone, Default)]
pub(super) struct Message {
    pub chain: Chain,
    pub from: ProcessId,
    pub to: ProcessId,
    pub bytes: u64,
    pub call: CallId,
    pub sent: Moment,
    /// It was posted in the region.
    pub counts: bool,
}

pub(super) struct Rank {
    /// It ends where the present stretch began.
    pub path: Path,
    pub doing: Cost,
    /// The call that the rank is in, or has last left.
    pub call: CallId,
    /// The call that its next entries come from.
    pub next_call: CallId,
    pub calls: FxHashMap<SiteId, CallId>,
    /// For each request that is not complete: its call, and the chain that it has followed last.
    pub requests: FxHashMap<RequestId, (CallId, Chain)>,
    /// What has ended at the latest moment: requests, or something else that the rank waits for.
    pub ended: Vec<(Option<RequestId>, Chain)>,
    pub history: History,
    pub usage: Usage,
    pub work: FxHashMap<Place, Span>,
    /// The kinds of entry in its present call.
    pub seen: u8,
}

pub(super) fn own_step(cost: Cost, process: ProcessId, call: CallId) -> Step {
    Step {
        cost,
        process,
        peer: process,
        call,
        until: call,
    }
}

impl Message {
    pub fn travel(&mut self, cost: Cost, to: Moment) {
        let step = Step {
            peer: self.to,
            ..own_step(cost, self.from, self.call)
        };
        self.chain.path.extend(step, to);
    }
}

impl Rank {
    pub fn new(path: Path, history: History) -> Self {
        Self {
            path,
            doing: Cost::Elsewhere,
            call: CallId::default(),
            next_call: CallId::default(),
            calls: FxHashMap::default(),
            requests: FxHashMap::default(),
            ended: Vec::new(),
            history,
            usage: Usage::default(),
            work: FxHashMap::default(),
            seen: 0,
        }
    }

    /// Keeps only what the rank is doing.
    pub fn start_over(&mut self, history: History) {
        (self.path, self.usage, self.work, self.ended) = Default::default();
        self.history = history;
        (self.requests.values_mut()).for_each(|(_, chain)| *chain = Chain::default());
    }

    pub fn chain(&self) -> Chain {
        Chain {
            path: self.path.clone(),
            ready: self.path.end,
        }
    }

    pub fn request(&self, request: RequestId) -> (CallId, Chain) {
        self.requests.get(&request).cloned().unwrap_or_default()
    }

    pub fn note_end(&mut self, request: Option<RequestId>, chain: Chain) {
        let earlier = |(_, other): &(_, Chain)| other.path.end < chain.path.end;
        if self.ended.first().is_some_and(earlier) {
            self.ended.clear();
        }
        self.ended.push((request, chain));
    }
}
