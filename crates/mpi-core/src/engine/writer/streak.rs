//! Tells a loop that only waits from one that works between its polls.
//!
//! Nothing but the outcome proves which it is. So a loop pays for every poll until it has used up the
//! budget of its call site, and the outcome of each streak moves that budget. The decisions depend
//! only on what the program has seen, and so are the same in every mode.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::journal::{SiteId, Skip, SkipEnd};
use crate::time::Span;

/// The fewest polls between two skips.
const SHORTEST_ROUND: u64 = 64;
/// A loop with more different polls than this is not repeating itself.
const MOST_POLLS: usize = 1 << 16;
const LEAST_BUDGET: u64 = 1 << 12;
/// A streak that comes to nothing leaves a budget of so many times what it spent.
const SETBACK: u64 = 4;
/// With this much computing for each poll, a loop is more than a call and a branch. It then needs
/// [`SETBACK`] times the budget, and what it skips is doubted.
const SOME_WORK: Span = Span::from_nanos(150);
/// With this much it never skips. Even an interpreter's empty loop takes less.
const MUCH_WORK: Span = Span::from_micros(2);
/// The k-th skip lasts up to k steps. Where its end may be noticed late, they are the short ones.
const STEP: Span = Span::from_micros(10);
const SHORT_STEP: Span = Span::from_micros(1);

/// What one poll takes from the budget. Those that take more real time use it up sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weight {
    Poll = 1,
    OwnWindow = 8,
    RoundTrip = 32,
    /// Of a shared window or the registry, or by a rank whose threads all call MPI.
    Slow = 256,
}

#[derive(Default)]
struct Streak {
    /// Of the first poll that was counted.
    site: SiteId,
    budget: u64,
    polls: u64,
    spent: u64,
    computed: Span,
    /// For each different poll, when it was last made.
    last_made: FxHashMap<u64, u64>,
    longest_cycle: u64,
    /// The last poll that was new, or that a skip followed.
    round_start: u64,
    reads_clock: bool,
    has_round_trips: bool,
    /// It polls what no event at the rank need mark.
    sees_changes_late: bool,
    skips: u64,
    /// The poll that the last skip followed.
    last_skip: u64,
    /// The last poll that news followed.
    last_news: Option<u64>,
}

#[derive(Default)]
pub(super) struct Streaks {
    budgets: FxHashMap<SiteId, u64>,
    first_budget: u64,
    current: Streak,
}

impl Streaks {
    pub fn new(first_budget: u64) -> Self {
        Self {
            first_budget,
            ..Self::default()
        }
    }

    pub fn is_running(&self) -> bool {
        self.current.polls > 0
    }

    pub fn note_computing(&mut self, computed: Span) {
        if self.is_running() {
            self.current.computed += computed;
        }
    }

    pub fn note_reading(&mut self) {
        // One reading may be a program timing itself. A timeout is read in every round.
        self.current.reads_clock |= self.current.polls >= SHORTEST_ROUND;
    }

    /// `poll` is the question together with its result.
    pub fn count(&mut self, poll: &impl Hash, weight: Weight, site: SiteId) {
        let streak = &mut self.current;
        streak.polls += 1;
        streak.spent += weight as u64;
        streak.sees_changes_late |= weight != Weight::Poll;
        streak.has_round_trips |= weight == Weight::RoundTrip;
        if streak.polls < SHORTEST_ROUND {
            return;
        }
        if streak.polls == SHORTEST_ROUND {
            let budget = self.budgets.get(&site).unwrap_or(&self.first_budget);
            (streak.site, streak.budget) = (site, *budget);
        }
        if streak.spent < streak.budget / 2 {
            streak.round_start = streak.polls;
            return;
        }
        if streak.last_made.len() == MOST_POLLS {
            streak.last_made.clear();
        }
        match (streak.last_made).insert(FxBuildHasher.hash_one(poll), streak.polls) {
            Some(last) => streak.longest_cycle = streak.longest_cycle.max(streak.polls - last),
            None => {
                streak.round_start = streak.polls;
                // A fetch has seen its flag change.
                if weight == Weight::RoundTrip && streak.skips > 0 {
                    streak.last_news = Some(streak.polls);
                }
            }
        }
    }

    pub fn due_skip(&mut self, has_windows: bool) -> Option<Skip> {
        let streak = &mut self.current;
        if streak.polls < streak.round_start + streak.round() || streak.spent < streak.budget {
            return None;
        }
        let works = streak.works(MUCH_WORK)
            || (streak.works(SOME_WORK) && streak.spent / SETBACK < streak.budget);
        // That is how a benchmark times one-sided operations.
        if works || (streak.has_round_trips && streak.reads_clock) {
            return None;
        }
        (streak.round_start, streak.last_skip) = (streak.polls, streak.polls);
        streak.skips += 1;
        let step = match streak.reads_clock || streak.sees_changes_late || has_windows {
            true => SHORT_STEP,
            false => STEP,
        };
        Some(Skip {
            limit: step.times(streak.skips),
            has_timeout: streak.reads_clock,
        })
    }

    pub fn note_skip(&mut self, end: SkipEnd) {
        if end == SkipEnd::News {
            self.current.last_news = Some(self.current.polls);
        }
    }

    /// Whether the last skip ended on news, and the loop has not gone round since. A loop that
    /// ends then has probably found in memory what it waited for.
    pub fn follows_news(&self) -> bool {
        let streak = &self.current;
        (streak.last_news).is_some_and(|news| streak.polls - news <= 2 * streak.round())
    }

    /// If the streak has skipped, says whether that is doubtful.
    pub fn end(&mut self, has_succeeded: bool) -> Option<bool> {
        if !self.is_running() {
            return None;
        }
        let streak = std::mem::take(&mut self.current);
        // A loop that ends on its first look at the clock after a skip was waiting for that time.
        let has_timed_out = streak.reads_clock
            && streak.skips > 0
            && streak.polls - streak.last_skip <= streak.longest_cycle;
        let has_succeeded = has_succeeded || has_timed_out;
        let has_waited = has_succeeded && !streak.works(SOME_WORK);
        if streak.polls >= SHORTEST_ROUND {
            let Streak { budget, spent, .. } = streak;
            let budget = match (has_waited, has_succeeded, streak.skips) {
                (true, ..) => budget.saturating_sub(spent).max(LEAST_BUDGET.min(budget)),
                (_, true, _) => budget,
                (.., 0) => budget.max(spent.saturating_mul(SETBACK)),
                _ => spent.max(self.first_budget).saturating_mul(SETBACK),
            };
            self.budgets.insert(streak.site, budget);
        }
        (streak.skips > 0).then_some(!has_waited)
    }
}

impl Streak {
    /// So many polls include each of the loop's at least once.
    fn round(&self) -> u64 {
        SHORTEST_ROUND.max(2 * self.longest_cycle)
    }

    fn works(&self, for_each_poll: Span) -> bool {
        self.computed > for_each_poll.times(self.polls)
    }
}
