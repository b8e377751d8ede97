//! Skips: waits that stand for the polls of a loop, and end when their results may change.
//!
//! A rank polls all that it is waiting for between two skips. So if there has been news since the
//! last one ended, it may have missed that, and the next ends at once.

use std::collections::BTreeSet;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Goal, QuestionId, Skip, SkipEnd};
use smpi_mpi_core::time::{Moment, Span};

use super::Timeline;
use super::waits::Deadline;

#[derive(Default)]
pub(super) struct Skips {
    /// The skips under way, by their limits.
    limits: BTreeSet<(Moment, ProcessId, QuestionId)>,
    with_timeout: usize,
    /// The ranks with windows among them. Any rank's activity may change what they see.
    watchers: Vec<ProcessId>,
    last_activity: Moment,
}

/// One rank's skips.
#[derive(Default)]
pub(super) struct Skipper {
    /// It is in a loop that has skipped, so what it does is not activity.
    is_idling: bool,
    pub last_news: Moment,
    last_end: Moment,
    /// In the present loop, and in earlier ones that may have been working.
    skipped: Span,
    doubted: Span,
}

impl Skips {
    pub fn has_watchers(&self) -> bool {
        !self.watchers.is_empty()
    }

    pub fn next_limit(&self) -> Option<Moment> {
        self.limits.first().map(|(limit, ..)| *limit)
    }
}

impl Timeline {
    /// The rank that has skipped most time which may have been work, and how much.
    pub fn doubted_skips(&self) -> Option<(ProcessId, Span)> {
        let doubted = (0..).map(ProcessId).zip(&self.ranks);
        (doubted.map(|(process, rank)| (process, rank.skipper.doubted)))
            .filter(|(_, doubted)| *doubted > Span::ZERO)
            .max_by_key(|(_, doubted)| *doubted)
    }

    pub(super) fn skip(&mut self, process: ProcessId, skip: Skip, question: QuestionId) {
        let lag = self.probe_lag(process);
        let rank = &mut self.ranks[process.index()];
        rank.skipper.is_idling = true;
        let Skipper {
            last_news,
            last_end,
            ..
        } = rank.skipper;
        let has_news =
            last_news + lag > last_end || (rank.has_windows && self.skips.last_activity > last_end);
        let (limit, has_timeout) = (self.now + skip.limit, skip.has_timeout);
        self.skips.limits.insert((limit, process, question));
        self.skips.with_timeout += usize::from(has_timeout);
        if rank.has_windows && !has_news {
            self.skips.watchers.push(process);
        }
        let deadline = Deadline::Skip {
            limit,
            has_timeout,
            end: has_news.then_some(SkipEnd::News),
        };
        self.wait(process, Goal::NOTHING, Some(deadline), Some(question));
    }

    /// A skip's wait is over.
    pub(super) fn forget_skip(
        &mut self,
        (limit, process, question): (Moment, ProcessId, QuestionId),
        has_timeout: bool,
        since: Moment,
    ) {
        self.skips.limits.remove(&(limit, process, question));
        self.skips.with_timeout -= usize::from(has_timeout);
        let rank = &mut self.ranks[process.index()];
        if rank.has_windows {
            self.skips.watchers.retain(|watcher| *watcher != process);
        }
        rank.skipper.skipped += self.now - since;
        rank.skipper.last_end = self.now;
    }

    pub(super) fn end_loop(&mut self, process: ProcessId, is_doubtful: bool) {
        let rank = &mut self.ranks[process.index()];
        // The rank cannot know that its window changed while it was between two skips.
        let follows_activity = rank.has_windows && self.skips.last_activity > rank.skipper.last_end;
        let (skipper, is_doubtful) = (&mut rank.skipper, is_doubtful && !follows_activity);
        let skipped = std::mem::take(&mut skipper.skipped);
        skipper.doubted += if is_doubtful { skipped } else { Span::ZERO };
        skipper.is_idling = false;
        self.note_activity(process);
    }

    /// The rank may have changed a window just now.
    pub(super) fn note_activity(&mut self, process: ProcessId) {
        if !self.ranks[process.index()].skipper.is_idling {
            self.skips.last_activity = self.now;
            while let Some(watcher) = self.skips.watchers.pop() {
                self.end_skips_of(watcher, SkipEnd::News);
            }
        }
    }

    pub(super) fn end_skips_of(&mut self, process: ProcessId, cause: SkipEnd) {
        let mut has_any = false;
        for wait in &mut self.ranks[process.index()].waits {
            if let Some(Deadline::Skip { end, .. }) = &mut wait.deadline {
                end.get_or_insert(cause);
                has_any = true;
            }
        }
        if has_any {
            self.review_now(process);
        }
    }

    /// Nothing else is left to play. True if that has ended any skips.
    pub(super) fn end_futile_skips(&mut self) -> bool {
        if self.skips.limits.is_empty() || self.skips.with_timeout > 0 || self.idle_ranks > 0 {
            return false;
        }
        self.end_all_skips(SkipEnd::Futile);
        true
    }

    pub(super) fn end_all_skips(&mut self, cause: SkipEnd) {
        for (_, process, _) in std::mem::take(&mut self.skips.limits) {
            self.end_skips_of(process, cause);
        }
    }

    pub(super) fn end_skip_at_limit(&mut self) {
        if let Some((_, process, _)) = self.skips.limits.pop_first() {
            self.review_now(process);
        }
    }
}
