//! What a rank writes in its journal, and what the coordinator answers.
//!
//! A journal holds durations and no timestamps, so it can be played on any network.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::check::{Fact, Schedule};
use crate::collective::{Algorithms, Collective, LocalWork};
pub use crate::identifiers::{Lane, QuestionId, RequestId, SiteId, TeamId};
use crate::message::{ContextId, Envelope, Pattern, SendMode, Tag};
use crate::registry::{RegistryReply, RegistryRequest};
pub use crate::site::Site;
use crate::time::{Moment, Span};
use crate::{Group, ProcessId};

pub type Requests = SmallVec<[RequestId; 2]>;

/// A rank with this many checkpoints that are not yet played waits for the coordinator.
pub const MAX_OPEN_CHECKPOINTS: u32 = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    /// CPU time, as measured on the real machine.
    Compute(Span),
    /// The same beside threads that wait in MPI. It ends early when a wait does, and is skipped if
    /// the rank had not seen every answer. [`Notice::Overlapped`] says how much was played.
    Overlap {
        span: Span,
        answers_seen: u64,
    },
    /// Computing that the program has declared. It counts even where none is measured.
    Declared(Work),
    /// The program slept.
    Sleep(Span),
    /// The cost of a clock reading, or of a poll that the rank knew would fail.
    Delay(Span),
    /// A clock reading and its cost. Written only with [`Settings::observed`], because on another
    /// network a replay must work the cost out again.
    Reading(Span),
    /// Packing or reducing inside a call, which takes as long as the model says.
    LocalWork(LocalWork),
    /// The entries that follow come from this place.
    Site(SiteId),
    Define(Box<Definition>),
    Send {
        request: RequestId,
        to: ProcessId,
        context: ContextId,
        tag: Tag,
        bytes: u64,
        mode: SendMode,
        blocking: bool,
    },
    /// The coordinator decides what an open receive matches, and says so in its next answer.
    Receive {
        request: RequestId,
        pattern: Pattern,
        open: bool,
    },
    /// Receives the message that a probe claimed for this request.
    ReceiveClaimed(RequestId),
    Collective {
        request: RequestId,
        team: TeamId,
        lane: Lane,
        blocking: bool,
        call: Box<Collective>,
    },
    /// A one-sided operation: a message to the target and its reply, which completes the request.
    Access {
        request: RequestId,
        to: ProcessId,
        bytes: u64,
        reply_bytes: u64,
    },
    /// With `patience` this is a poll, which gives up after that long.
    Wait {
        goal: Goal,
        patience: Option<Span>,
        question: Option<QuestionId>,
    },
    Ask {
        query: Query,
        question: QuestionId,
    },
    /// Stands for the polls of a loop that only waits. It ends when their results may change.
    Skip {
        skip: Skip,
        question: QuestionId,
    },
    /// The loop that skipped is over. If it is `doubtful`, it may have been working.
    SkipsEnded {
        doubtful: bool,
    },
    Fact(Box<Fact>),
    /// `MPI_Pcontrol` switches profiling on or off.
    Profiling(bool),
    /// Whether the rank has windows, so that other ranks can change its memory.
    Windows(bool),
    /// Bounds how far a rank runs ahead: the coordinator sends one [`Notice::Credit`] for each,
    /// at the latest when it gets here.
    Checkpoint,
    /// The rank reaches [`Threading::Allowed`], so a wait alone no longer shows that it is stuck.
    ThreadsAllowed,
    /// While the wait before this entry lasts, no other thread can wake by itself.
    OthersParked,
    /// The rank reaches [`Threading::Concurrent`], so a wait no longer holds up the entries behind
    /// it. With `interrupts`, that includes the previous wait, in which a thread is still blocked.
    Threaded {
        interrupts: bool,
    },
    /// The rank uses no CPU, and the simulation may go on without it. It is ignored if the rank had
    /// not seen every answer. With `all_waiting`, only an answer can wake it.
    Idle {
        answers_seen: u64,
        all_waiting: bool,
    },
}

impl Entry {
    /// Whether the entry comes from a call of the program's, made at the last [`Entry::Site`].
    pub fn is_call(&self) -> bool {
        use Entry::*;
        matches!(
            self,
            Sleep(_)
                | Delay(_)
                | Reading(_)
                | LocalWork(_)
                | Send { .. }
                | Receive { .. }
                | ReceiveClaimed(_)
                | Collective { .. }
                | Access { .. }
                | Wait { .. }
                | Skip { .. }
                | Ask { .. }
        )
    }

    /// Whether playing it can end another rank's wait. A one-sided operation ends only polls.
    pub fn may_release_others(&self) -> bool {
        use Entry::*;
        self.is_call()
            && !matches!(
                self,
                Sleep(_)
                    | Delay(_)
                    | Reading(_)
                    | LocalWork(_)
                    | Access { .. }
                    | Wait { .. }
                    | Skip { .. }
            )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    Flops(f64),
    /// As if it had been measured on the real machine.
    OnMachine(Span),
    /// At the nominal speed of the rank's host.
    OnHost(Span),
}

impl Work {
    /// In flop/s, where nothing gives a speed.
    pub const DEFAULT_SPEED: f64 = 1e9;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skip {
    /// The loop may be working after all, so it has to get on now and then.
    pub limit: Span,
    /// The passing of time alone may end the loop.
    pub has_timeout: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SkipEnd {
    /// Something has arrived or completed, or memory that the rank can see may have changed.
    News,
    Limit,
    /// Nothing is left in the simulation that the loop could be waiting for.
    Futile,
}

/// How long the rank's failed polls will keep failing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lookahead {
    /// Unless the rank posts something, nothing reaches it before this.
    pub quiet_until: Moment,
    /// While this count stays the same, so does the result of every poll that has failed.
    pub changes: u64,
    /// Computing or sleeping ends the quiet too, since it wakes a rank that skips.
    pub is_watched: bool,
}

/// How the threads of a rank use MPI. It only ever moves down this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Threading {
    /// Calls never overlap, although threads may take turns to make them.
    #[default]
    Single,
    /// Calls have not overlapped so far, but the program has asked for `MPI_THREAD_MULTIPLE`, or a
    /// second thread has communicated.
    Allowed,
    /// Several threads call MPI.
    Concurrent,
}

impl Threading {
    /// Whether the rank's calls form one sequence. Only then does a wait hold up the rest of the
    /// journal, and only then can the rank run ahead, keep its own clock or order its atomics.
    pub fn has_one_call_order(self) -> bool {
        self != Self::Concurrent
    }

    /// Whether another thread may call MPI while one is blocked in it.
    pub fn may_call_during_wait(self) -> bool {
        self != Self::Single
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Definition {
    Site {
        id: SiteId,
        site: Site,
    },
    /// An intercommunicator's members are both groups; `split` is the size of the first.
    Team {
        id: TeamId,
        context: ContextId,
        members: Group,
        split: Option<usize>,
    },
    TeamName {
        id: TeamId,
        name: String,
    },
    TeamEnd(TeamId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Goal {
    All(Requests),
    Any(Requests),
    /// With `claim`, the message is set aside for that request.
    Probe(Box<Probe>),
}

impl Goal {
    /// A poll for this always fails. It stands for looking at memory, or at nothing.
    pub const NOTHING: Self = Self::Any(Requests::new_const());

    /// Each `MPI_Improbe` names a new request, which has no bearing on whether it fails.
    pub fn without_claim(&self) -> Cow<'_, Self> {
        match self {
            Self::Probe(probe) if probe.claim.is_some() => {
                let (pattern, claim) = (probe.pattern, None);
                Cow::Owned(Self::Probe(Box::new(Probe { pattern, claim })))
            }
            _ => Cow::Borrowed(self),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Probe {
    pub pattern: Pattern,
    pub claim: Option<RequestId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Query {
    Clock,
    Cancel(RequestId),
    Registry(Box<RegistryRequest>),
    /// Which freed requests have completed since this was last asked? These are newly freed.
    Freed(Requests),
}

impl Query {
    pub fn may_affect_others(&self) -> bool {
        matches!(self, Self::Cancel(_) | Self::Registry(_))
    }
}

/// From the coordinator to a rank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    Answer(Answer),
    Credit,
    Overlapped(Span),
    /// The simulation is held up by this rank, of whose journal it has `entries`.
    Prompt {
        entries: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub question: QuestionId,
    pub now: Moment,
    /// What open receives and claiming probes have matched since the last answer.
    pub matches: Vec<Match>,
    /// After a wildcard, the oldest messages that wait on its context, each with its sequence
    /// number. The rank can tell from these what its next wildcards match.
    pub backlog: Vec<(Envelope, u64)>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Match {
    pub request: RequestId,
    pub envelope: Envelope,
    /// How many messages the source had sent to this rank before.
    pub sequence: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// Every request is complete, the clock is read, or the receive is cancelled.
    Done,
    /// The clock is read, and every other rank waits with nothing under way.
    Alone,
    Complete(Requests),
    Found(Found),
    /// A poll or a cancellation failed.
    Failed(Lookahead),
    Skipped(SkipEnd, Lookahead),
    RegistryReply(RegistryReply),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub envelope: Envelope,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pacing {
    /// A rank asks only where the result depends on time.
    RunAhead,
    /// Every wait asks.
    Lockstep,
    /// Lockstep, with the simulation paced by the coordinator's real clock.
    Wall,
}

/// What a rank must know of the simulation to write its journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// `None`: a plain MPI, with real time and no journal.
    pub pacing: Option<Pacing>,
    pub algorithms: Algorithms,
    pub eager_limit: u64,
    pub measure_compute: bool,
    /// Whether packing and reducing take simulated time.
    pub charges_local_work: bool,
    /// Shorter bursts of computing next to communication are noise, and are dropped.
    pub compute_floor: Span,
    pub clock_tick: Span,
    /// What a failed poll costs.
    pub poll_cost: Span,
    /// How many polls in a row must fail before a loop first skips ahead.
    pub polls_before_skip: u64,
    /// Whether posting a send takes no simulated time.
    pub sends_are_free: bool,
    /// Simulated time per unit of measured time, where that is constant.
    pub steady_pace: Option<f64>,
    /// The rank's share of its host's cores, at least 1. `None`: each thread has a core.
    pub cores: Option<f64>,
    /// Entries, or KiB sent, between two checkpoints.
    pub checkpoint_interval: u64,
    /// The bytes that a rank may have sent to one peer that the peer has not really received.
    pub send_window: u64,
    /// The run is recorded or analysed.
    pub observed: bool,
    /// The run is one of `smpi check`.
    pub schedule: Option<Schedule>,
}

impl Settings {
    /// A plain MPI.
    pub fn untimed() -> Self {
        Self {
            pacing: None,
            algorithms: Algorithms::default(),
            eager_limit: 64 << 10,
            measure_compute: false,
            charges_local_work: false,
            compute_floor: Span::ZERO,
            clock_tick: Span::from_nanos(1),
            poll_cost: Span::ZERO,
            polls_before_skip: u64::MAX,
            sends_are_free: true,
            steady_pace: None,
            cores: None,
            checkpoint_interval: u64::MAX,
            send_window: Self::send_window_for(1),
            observed: false,
            schedule: None,
        }
    }

    /// All ranks may send to one, so the window is smaller in a larger job.
    pub fn send_window_for(ranks: usize) -> u64 {
        ((32 << 20) / ranks.max(1) as u64).clamp(512 << 10, 4 << 20)
    }

    /// All ranks may spin at once, and each poll takes real time.
    pub fn polls_before_skip_for(ranks: usize) -> u64 {
        ((1 << 23) / ranks.max(1) as u64).clamp(1 << 12, 1 << 20)
    }

    pub fn clock_is_simulated(&self) -> bool {
        matches!(self.pacing, Some(Pacing::RunAhead | Pacing::Lockstep))
    }
}
