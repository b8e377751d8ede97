//! What a failed poll costs, and which polls are known to fail without asking.

use crate::journal::Goal;
use crate::time::{Moment, Span};

/// The k-th failed poll in a row waits up to k times this, so that spinning ends.
const POLL_STEP: Span = Span::from_nanos(100);
/// A loop that computes this long between polls is working, not spinning.
const WORK_BETWEEN_POLLS: Span = Span::from_micros(2);
/// How many different failing polls a loop may alternate between without asking.
const REMEMBERED_POLLS: usize = 8;

#[derive(Default)]
pub(super) struct PollCache {
    failures_in_a_row: u64,
    /// Polls that will keep failing until `quiet_until`.
    failing: Vec<Goal>,
    quiet_until: Moment,
}

impl PollCache {
    /// How long the next poll waits before it fails.
    pub fn patience(&self) -> Span {
        POLL_STEP.times(self.failures_in_a_row + 1)
    }

    pub fn is_known_to_fail(&self, goal: &Goal, deadline: Moment) -> bool {
        deadline < self.quiet_until && self.failing.contains(goal)
    }

    pub fn count_failure(&mut self) {
        self.failures_in_a_row += 1;
    }

    pub fn end_streak(&mut self) {
        self.failures_in_a_row = 0;
    }

    pub fn note_computing(&mut self, computed: Span) {
        if computed > WORK_BETWEEN_POLLS {
            self.end_streak();
        }
    }

    pub fn remember(&mut self, goal: &Goal, now: Option<Moment>, quiet_until: Moment) {
        if now.is_none_or(|now| now >= self.quiet_until) || self.failing.len() == REMEMBERED_POLLS {
            self.forget();
        }
        self.failing.push(goal.clone());
        self.quiet_until = quiet_until;
    }

    pub fn forget(&mut self) {
        self.failing.clear();
    }
}
