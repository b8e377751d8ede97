//! Lets an observer follow the simulation. It cannot change what happens.

use std::any::Any;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Entry, Goal, Outcome, RequestId, SiteId};
use smpi_mpi_core::message::Envelope;
use smpi_mpi_core::registry::RegistryRequest;
use smpi_mpi_core::time::{Moment, Span};

use super::Timeline;
use super::noise::NoiseGauge;
use super::waits::{Awaited, Wait};

pub trait Observer: Any + Send {
    fn observe(&mut self, now: Moment, event: &TraceEvent);
}

/// Names a message from [`TraceEvent::Posted`] until [`TraceEvent::Retired`], and is then reused.
pub type MessageKey = usize;

#[derive(Clone, Copy, Debug)]
pub enum TraceEvent<'a> {
    /// The rank has got to this entry of its journal.
    Entry(ProcessId, &'a Entry),
    /// The simulation goes on without the rank, until its next entry or the end of a wait.
    Absent(ProcessId, Absence),
    /// So much of the rank's [`Entry::Overlap`] has been played, and it ends.
    Overlapped(ProcessId, Span),
    Spawned {
        parent: ProcessId,
        count: usize,
    },
    /// `at` is later than now if the sender has overheads to pay first.
    Posted {
        key: MessageKey,
        from: ProcessId,
        to: ProcessId,
        bytes: u64,
        at: Moment,
        origin: Origin,
    },
    /// A receive of the program's has found its message.
    Matched(ProcessId, RequestId, Envelope),
    Cancelled(ProcessId, RequestId),
    /// The message could not leave before `at`, when this receive was posted.
    HeldBack {
        key: MessageKey,
        at: Moment,
        receiver: RequestId,
    },
    /// The message's latency has passed, or under the cluster model that of one of its packets.
    LatencyPassed(MessageKey),
    /// Under the cluster model, one of the message's packets has left. With the sender's request,
    /// if that completes it.
    Departed(MessageKey, Option<RequestId>),
    /// The rank has made the MPI call for which this was waiting.
    Progressed(ProcessId, Delayed),
    /// With the sender's request, if the delivery completes it.
    Delivered(MessageKey, Option<RequestId>),
    /// The message is delivered and, unless it is a one-sided operation, has its receive.
    Retired(MessageKey, Option<RequestId>),
    Completed(ProcessId, RequestId),
    /// A probe has found this message, and its wait is about to end.
    Found(MessageKey),
    /// What `by` has just done ends a wait of `process` for a reply.
    Released {
        process: ProcessId,
        by: ProcessId,
    },
    /// Without an outcome, the simulation is over and the rank still waits.
    WaitEnded {
        process: ProcessId,
        site: SiteId,
        purpose: Purpose<'a>,
        outcome: Option<&'a Outcome>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Delayed {
    Message(MessageKey),
    Collective(RequestId),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Absence {
    /// One of its threads waits in a call.
    Waiting,
    /// The simulation keeps pace with the real clock, and the rank is between calls.
    Computing,
    /// It waits for something other than MPI.
    Elsewhere,
}

#[derive(Clone, Copy, Debug)]
pub enum Origin {
    /// The entry that the sender has just got to.
    Program,
    /// A round of this collective of the sender's.
    Collective(RequestId),
    /// The one-sided operation that has just been retired.
    Reply,
}

#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    Goal(&'a Goal),
    RegistryReply(&'a RegistryRequest),
}

/// Without an observer, each event costs two comparisons.
#[derive(Default)]
pub(super) struct ObserverSlot {
    observer: Option<Box<dyn Observer>>,
    noise: Option<NoiseGauge>,
}

impl ObserverSlot {
    #[inline]
    pub fn notify(&mut self, now: Moment, event: TraceEvent) {
        if let Some(noise) = &mut self.noise {
            noise.observe(now, &event);
        }
        if let Some(observer) = &mut self.observer {
            observer.observe(now, &event);
        }
    }
}

impl Wait {
    pub(super) fn ending<'a>(
        &'a self,
        process: ProcessId,
        outcome: Option<&'a Outcome>,
    ) -> TraceEvent<'a> {
        TraceEvent::WaitEnded {
            process,
            site: self.site,
            purpose: match &self.awaited {
                Awaited::Goal { goal, .. } => Purpose::Goal(goal),
                Awaited::RegistryReply { request, .. } => Purpose::RegistryReply(request),
            },
            outcome,
        }
    }
}

impl Timeline {
    /// Call it before anything is played, and before the ranks get their settings.
    pub fn observe(&mut self, observer: impl Observer) {
        self.observer.observer = Some(Box::new(observer));
        self.settings.observed = true;
    }

    /// For computing that was measured on a crowded machine. Call it before anything is played.
    pub fn gauge_noise(&mut self) {
        self.observer.noise = self.settings.measure_compute.then(NoiseGauge::default);
    }

    /// About how much of the simulated time is noise, if that is gauged.
    pub fn noise(&self) -> Option<Span> {
        Some(self.observer.noise.as_ref()?.estimate(self.now))
    }

    pub fn observer<O: Observer>(&mut self) -> Option<&mut O> {
        (self.observer.observer.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// Tells the observer which waits have not ended, and hands it back.
    pub fn dismiss<O: Observer>(&mut self) -> Option<Box<O>> {
        for (process, rank) in (0..).map(ProcessId).zip(&self.ranks) {
            for wait in &rank.waits {
                self.observer.notify(self.now, wait.ending(process, None));
            }
        }
        (self.observer.observer.take()? as Box<dyn Any>)
            .downcast()
            .ok()
    }

    #[inline]
    pub(super) fn notify(&mut self, event: TraceEvent) {
        self.observer.notify(self.now, event);
    }
}
