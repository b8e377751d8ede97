//! The journal's entries for polls, and for the skips that stand for many of them.

use std::hash::Hash;

use super::Writer;
use super::streak::Weight;
use crate::journal::{Entry, Found, Goal, Lookahead, Outcome, QuestionId, SkipEnd};
use crate::message::Pattern;
use crate::time::Span;

/// Between two polls, computing counts down to this. Less cannot be told from the calls' own ends.
pub(super) const FLOOR_BETWEEN_POLLS: Span = Span::from_nanos(10);

#[derive(Default)]
pub(super) struct Windows {
    all: usize,
    /// Those whose memory other ranks load and store directly.
    pub shared: usize,
}

/// A skip that has begun.
pub struct Skipping(QuestionId);

impl Writer {
    pub fn add_window(&mut self, is_shared: bool) {
        self.windows.all += 1;
        self.windows.shared += usize::from(is_shared);
        if self.windows.all == 1 {
            self.polls.forget_lookahead();
            self.push(Entry::Windows(true));
        }
    }

    pub fn remove_window(&mut self, is_shared: bool) {
        self.windows.all -= 1;
        self.windows.shared -= usize::from(is_shared);
        if self.windows.all == 0 {
            self.push(Entry::Windows(false));
        }
    }

    /// Others see this rank's stores at once, so it must not get ahead of its simulated time.
    pub fn shares_memory(&self) -> bool {
        self.windows.shared > 0
    }

    /// Whether the program's last calls were polls that brought nothing.
    pub fn is_polling(&self) -> bool {
        self.streaks.is_running()
    }

    /// The program has tested what it already knows, such as a null request. True if that must cost
    /// a poll, because it may be part of a loop that waits.
    pub fn note_needless_poll(&mut self) -> bool {
        let follows_poll = self.streaks.is_running();
        if !follows_poll && self.is_timed() {
            self.count_poll(&Goal::NOTHING, Weight::Poll);
        }
        follows_poll
    }

    /// The program has taken a lock or fetched a few bytes, as it would to poll a flag.
    pub fn note_round_trip(&mut self, with_result: &impl Hash) {
        if self.is_timed() {
            self.count_poll(with_result, Weight::RoundTrip);
        }
    }

    /// The program has looked for a name or a port, which it may do until that is there.
    pub fn note_lookup(&mut self, has_found: bool) {
        match has_found {
            true => self.end_streak_with(true),
            false => self.count_poll(&Goal::NOTHING, Weight::Slow),
        }
    }

    /// The program does something that a loop which only waits would not.
    pub fn end_streak(&mut self) {
        self.end_streak_with(self.windows.all > 0 && self.streaks.follows_news());
    }

    /// Call it after each failed poll and each round trip.
    pub fn begin_skip(&mut self) -> Option<Skipping> {
        if !self.settings.clock_is_simulated() {
            return None;
        }
        let skip = self.streaks.due_skip(self.windows.all > 0)?;
        let question = self.new_question();
        self.push(Entry::Skip { skip, question });
        Some(Skipping(question))
    }

    pub fn poll_skip(&mut self, skipping: &Skipping) -> Option<()> {
        if let Outcome::Skipped(end, lookahead) = self.take_answer(skipping.0)?.outcome {
            self.polls.look_ahead(lookahead);
            self.streaks.note_skip(end);
            if end == SkipEnd::Futile {
                self.end_streak_with(false);
            }
        }
        Some(())
    }

    /// Writes a poll. `None`: it is known to fail, and its cost is charged.
    pub(in crate::engine) fn poll(&mut self, goal: &Goal, is_free: bool) -> Option<QuestionId> {
        let cost = match is_free {
            true => Span::ZERO,
            false => self.settings.poll_cost,
        };
        self.clock.begin_call();
        let computed = self.take_compute(self.floor());
        let pace = (self.settings.steady_pace).or((computed == Span::ZERO).then_some(1.0));
        let span = pace.map(|pace| computed.scaled(pace) + cost);
        if let Some((now, span)) = self.clock.now().zip(span)
            && self
                .polls
                .is_known_to_fail(&goal.without_claim(), now + span)
        {
            if self.batch.extend_polling(computed, cost) {
                self.clock.advance(span);
            } else {
                self.pass_compute(computed);
                self.pass(Entry::Delay(cost), Some(cost));
            }
            return None;
        }
        self.pass_compute(computed);
        let question = self.new_question();
        self.push(Entry::Wait {
            goal: goal.clone(),
            patience: Some(cost),
            question: Some(question),
        });
        Some(question)
    }

    /// With the lookahead, if the poll was asked.
    pub(in crate::engine) fn poll_failed(&mut self, goal: &Goal, lookahead: Option<Lookahead>) {
        let goal = goal.without_claim();
        let weight = match *goal == Goal::NOTHING {
            _ if self.is_concurrent() => Weight::Slow,
            true if self.shares_memory() => Weight::Slow,
            true if self.windows.all > 0 => Weight::OwnWindow,
            _ => Weight::Poll,
        };
        self.count_poll(&goal, weight);
        if let Some(lookahead) = lookahead.filter(|_| self.runs_ahead()) {
            self.polls.look_ahead(lookahead);
            self.polls.remember_failure(&goal);
        }
    }

    pub(in crate::engine) fn poll_succeeded(&mut self) {
        self.end_streak_with(true);
        self.polls.forget_lookahead();
    }

    /// What a polling probe has found before, and would find again.
    pub fn found_before(&self, pattern: &Pattern) -> Option<Found> {
        self.polls.found_before(pattern)
    }

    pub(in crate::engine) fn remember_find(&mut self, pattern: Pattern, found: Found) {
        if self.is_timed() {
            self.polls.remember_find(pattern, found);
        }
    }

    pub(in crate::engine) fn forget_finds(&mut self) {
        self.polls.forget_finds();
    }

    fn count_poll(&mut self, poll: &impl Hash, weight: Weight) {
        self.streaks.count(poll, weight, self.batch.site());
    }

    fn end_streak_with(&mut self, has_succeeded: bool) {
        // With threads, it may be another one that ends the streak, which says nothing of the loop.
        let has_succeeded = has_succeeded || self.is_concurrent();
        if let Some(doubtful) = self.streaks.end(has_succeeded) {
            // Nor does the computing, which is that of all threads.
            let doubtful = doubtful && !self.is_concurrent();
            self.polls.note_activity();
            self.push(Entry::SkipsEnded { doubtful });
        }
    }
}
