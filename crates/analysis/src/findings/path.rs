//! The chain of work and messages that led to some moment.
//!
//! Every rank and message carries its chain forward, so the critical path is known when the run
//! ends, with no record of the run. Chains share their beginnings, and long ones are summed up.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::{Moment, Span};

use super::CallId;

const LINKS_BEFORE_SUMMING: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cost {
    Computing,
    Latency,
    Bandwidth,
    /// What sending, receiving and packing cost the CPU.
    Overhead,
    /// Polls that failed, and waits that never ended.
    Polling,
    /// Sleeping, reading the clock, or waiting for something other than MPI.
    Elsewhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step {
    pub cost: Cost,
    pub process: ProcessId,
    /// Where a message went; else `process`.
    pub peer: ProcessId,
    /// For computing, the call after which it began; `until` is the one that ended it. For a
    /// message, the call that waited for it; `until` is the one that sent it.
    pub call: CallId,
    pub until: CallId,
}

struct Link {
    step: Step,
    span: Span,
    earlier: Option<Arc<Link>>,
}

#[derive(Clone, Default)]
pub(super) struct Path {
    pub end: Moment,
    summed: Option<Arc<FxHashMap<Step, Span>>>,
    latest: Option<Arc<Link>>,
    links: usize,
}

impl Path {
    pub fn extend(&mut self, step: Step, to: Moment) {
        if to > self.end {
            let (span, earlier) = (to - self.end, self.latest.take());
            self.latest = Some(Arc::new(Link {
                step,
                span,
                earlier,
            }));
            (self.end, self.links) = (to, self.links + 1);
        }
    }

    /// The same path, with its steps after `since` counted for the call that has waited for them.
    pub fn awaited_in(&self, call: CallId, since: Moment) -> Self {
        let (mut path, mut tail) = (self.clone(), SmallVec::<[_; 8]>::new());
        while let Some(link) = path.latest.take_if(|_| path.end > since) {
            tail.push((link.step, path.end));
            (path.end, path.links) = (Moment(path.end.0 - link.span.0), path.links - 1);
            path.latest = link.earlier.clone();
        }
        if tail.iter().all(|(step, _)| step.call == call) {
            return self.clone();
        }
        for (step, end) in tail.into_iter().rev() {
            path.extend(Step { call, ..step }, end);
        }
        path
    }

    /// Sums up the links once that costs no more than it took to add them.
    pub fn tidy(&mut self) {
        let summed = self.summed.as_ref().map_or(0, |summed| summed.len());
        if self.links > summed.max(LINKS_BEFORE_SUMMING) {
            self.summed = Some(Arc::new(self.totals()));
            (self.latest, self.links) = (None, 0);
        }
    }

    pub fn totals(&self) -> FxHashMap<Step, Span> {
        let mut totals = self.summed.as_deref().cloned().unwrap_or_default();
        for link in std::iter::successors(self.latest.as_deref(), |link| link.earlier.as_deref()) {
            *totals.entry(link.step).or_default() += link.span;
        }
        totals
    }
}

/// One collective can make a chain too long for the stack to drop by recursion.
impl Drop for Link {
    fn drop(&mut self) {
        let mut earlier = self.earlier.take();
        while let Some(mut link) = earlier.and_then(Arc::into_inner) {
            earlier = link.earlier.take();
        }
    }
}
