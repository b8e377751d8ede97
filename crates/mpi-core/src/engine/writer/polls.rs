//! Which polls have a result that the rank knows without asking.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::journal::{Found, Goal, Lookahead};
use crate::message::Pattern;
use crate::time::Moment;

/// How many different polls a loop may go through without asking.
const REMEMBERED_POLLS: usize = 1 << 16;

#[derive(Default)]
pub(super) struct PollCache {
    failing: FxHashSet<Goal>,
    lookahead: Lookahead,
    /// Later messages queue behind these, so they stay first until the rank receives.
    found: FxHashMap<Pattern, Found>,
}

impl PollCache {
    pub fn is_known_to_fail(&self, goal: &Goal, deadline: Moment) -> bool {
        deadline < self.lookahead.quiet_until && self.failing.contains(goal)
    }

    pub fn look_ahead(&mut self, lookahead: Lookahead) {
        if lookahead.changes != self.lookahead.changes || self.failing.len() == REMEMBERED_POLLS {
            self.failing.clear();
        }
        self.lookahead = lookahead;
    }

    /// It must follow [`Self::look_ahead`].
    pub fn remember_failure(&mut self, goal: &Goal) {
        if !self.failing.contains(goal) {
            self.failing.insert(goal.clone());
        }
    }

    pub fn found_before(&self, pattern: &Pattern) -> Option<Found> {
        self.found.get(pattern).copied()
    }

    pub fn remember_find(&mut self, pattern: Pattern, found: Found) {
        self.found.insert(pattern, found);
    }

    pub fn forget_finds(&mut self) {
        self.found.clear();
    }

    pub fn note_activity(&mut self) {
        if self.lookahead.is_watched {
            self.forget_lookahead();
        }
    }

    pub fn forget_lookahead(&mut self) {
        self.lookahead.quiet_until = Moment::START;
    }
}
