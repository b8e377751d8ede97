//! What the timeline knows of one rank.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smpi_mpi_core::collective::Hierarchy;
use smpi_mpi_core::journal::{
    Definition, Entry, Match, QuestionId, RequestId, Site, SiteId, TeamId, Threading,
};
use smpi_mpi_core::matching::{Matcher, Posting};
use smpi_mpi_core::message::{ContextId, Pattern};
use smpi_mpi_core::time::{Moment, Span};
use smpi_mpi_core::wait_any::Watched;
use smpi_mpi_core::{Group, ProcessId};

use super::collectives::Run;
use super::credit::{Checkpoints, InFlight};
use super::freed::Freed;
use super::overlap::Overlap;
use super::progress::Step;
use super::protocol::SendQueues;
use super::skips::Skipper;
use super::waits::{Deadline, Wait};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Activity {
    /// Playing, or due to resume.
    #[default]
    Busy,
    Blocked,
    Idle {
        all_waiting: bool,
    },
    Finished,
}

/// A request that is not complete. One that the rank has posted and that is not listed is complete.
pub(super) enum Pending {
    Sending(usize),
    Accessing(ProcessId),
    Receiving {
        pattern: Pattern,
        posting: Posting,
        open: bool,
        posted: Moment,
    },
    /// A probe has set this message aside.
    Claimed(usize),
    Collective(Box<Run>),
}

pub(super) struct Team {
    pub context: ContextId,
    pub members: Group,
    pub split: Option<usize>,
    pub name: String,
    pub hierarchy: OnceCell<Arc<Hierarchy>>,
}

#[derive(Default)]
pub(super) struct Rank {
    pub journal: VecDeque<Entry>,
    pub submitted: u64,
    pub checkpoints: Checkpoints,
    pub in_flight: InFlight,
    pub activity: Activity,
    pub threading: Threading,
    /// The send at the front of the journal has paid its CPU overhead.
    pub overhead_paid: bool,
    pub site: SiteId,
    pub sites: FxHashMap<SiteId, Site>,
    pub teams: FxHashMap<TeamId, Team>,
    pub pending: FxHashMap<RequestId, Pending>,
    /// When each receive completed, and what it costs the CPU once the rank waits for it.
    pub receive_overheads: FxHashMap<RequestId, (Moment, Span)>,
    pub matcher: Matcher<RequestId, usize>,
    pub collective_matcher: Matcher<RequestId, usize>,
    pub send_queues: SendQueues,
    /// What waits for the rank's next MPI call.
    pub delayed_steps: Vec<Step>,
    pub waits: Vec<Wait>,
    pub watched: Watched,
    pub freed: Freed,
    pub review_due: bool,
    /// When its pause or its poll ends at the latest.
    pub resumes_at: Option<Moment>,
    /// It computes or sleeps.
    pub is_working: bool,
    pub overlap: Option<Overlap>,
    /// How often something has arrived or completed here.
    pub changes: u64,
    pub has_windows: bool,
    pub skipper: Skipper,
    pub is_listed_as_poller: bool,
    pub unreported_matches: Vec<Match>,
    /// The context of the last receive with a wildcard source since the rank's last answer.
    pub wildcard_context: Option<ContextId>,
    pub answers: u64,
    /// How many messages from or to the rank are sharing links.
    pub flows: u32,
    /// The number of processes when it was last computed, and the least delay to any of them.
    pub nearest: Option<(usize, Span)>,
}

impl Rank {
    /// Whether the rank might go on although the simulation has nothing for it.
    pub fn may_wake(&self) -> bool {
        match self.activity {
            Activity::Idle { all_waiting } => !all_waiting,
            Activity::Blocked => {
                self.threading.may_call_during_wait()
                    && !self.is_finalizing()
                    && self.entry_behind_wait().is_none()
            }
            Activity::Busy | Activity::Finished => false,
        }
    }

    /// Whether a second thread called MPI during the wait that blocks the rank.
    pub fn is_interrupted(&self) -> bool {
        let mut behind = self
            .journal
            .iter()
            .filter(|entry| !matches!(entry, Entry::Checkpoint | Entry::OthersParked));
        self.activity == Activity::Blocked
            && behind.next() == Some(&Entry::Threaded { interrupts: true })
    }

    /// Whether its only thread waits for the answer to a poll.
    pub fn has_open_poll(&self) -> bool {
        let is_poll = |wait: &Wait| matches!(wait.deadline, Some(Deadline::Poll(_)));
        self.threading == Threading::Single
            && match self.journal.back() {
                Some(Entry::Wait {
                    patience, question, ..
                }) => patience.and(*question).is_some(),
                Some(_) => false,
                None => (self.waits.iter()).any(|wait| is_poll(wait) && wait.question.is_some()),
            }
    }

    /// Its open poll has been answered.
    pub fn forget_question(&mut self, answered: QuestionId) {
        let written = self.journal.iter_mut().filter_map(|entry| match entry {
            Entry::Wait { question, .. } => Some(question),
            _ => None,
        });
        for question in written.chain(self.waits.iter_mut().map(|wait| &mut wait.question)) {
            question.take_if(|question| *question == answered);
        }
    }

    fn is_finalizing(&self) -> bool {
        self.waits.iter().any(Wait::is_finalize)
    }

    fn entry_behind_wait(&self) -> Option<&Entry> {
        self.journal
            .iter()
            .find(|entry| **entry != Entry::Checkpoint)
    }

    pub fn define(&mut self, definition: Definition) {
        match definition {
            Definition::Site { id, site } => drop(self.sites.insert(id, site)),
            Definition::Team {
                id,
                context,
                members,
                split,
            } => {
                self.teams.insert(
                    id,
                    Team {
                        context,
                        members,
                        split,
                        name: String::new(),
                        hierarchy: OnceCell::new(),
                    },
                );
            }
            Definition::TeamName { id, name } => {
                if let Some(team) = self.teams.get_mut(&id) {
                    team.name = name;
                }
            }
            Definition::TeamEnd(id) => drop(self.teams.remove(&id)),
        }
    }
}
