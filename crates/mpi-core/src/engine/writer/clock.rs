//! What a rank can tell about its simulated time without asking.

use rustc_hash::FxHashSet;

use crate::journal::{QuestionId, SiteId};
use crate::time::{ClockReadings, Moment, Span};

/// An answer tells the time until the rank does something whose duration depends on others.
#[derive(Clone, Copy, Default)]
pub(super) enum Knowledge {
    #[default]
    None,
    Now(Moment),
    /// So long after a wait ended, which the answer to this question dates.
    Since(QuestionId, Span),
}

#[derive(Default)]
pub(super) struct LocalClock {
    knowledge: Knowledge,
    last_answered: Moment,
    readings: ClockReadings,
    just_read: bool,
    /// The site of the last wait, if only spans that the rank knows have passed since.
    last_wait: Option<SiteId>,
    /// The waits after which the program read the clock last time.
    timed_waits: FxHashSet<SiteId>,
}

impl LocalClock {
    pub fn now(&self) -> Option<Moment> {
        match self.knowledge {
            Knowledge::Now(now) => Some(now),
            _ => None,
        }
    }

    pub fn set(&mut self, answered: Moment) {
        (self.knowledge, self.last_answered) = (Knowledge::Now(answered), answered);
    }

    /// Gives the question whose answer is no longer needed.
    #[must_use]
    pub fn forget(&mut self) -> Option<QuestionId> {
        let last_wait = self.last_wait.take();
        let Knowledge::Since(question, _) = std::mem::take(&mut self.knowledge) else {
            return None;
        };
        last_wait.inspect(|site| _ = self.timed_waits.remove(site));
        Some(question)
    }

    pub fn return_to_last_answer(&mut self) {
        self.knowledge = Knowledge::Now(self.last_answered);
    }

    pub fn advance(&mut self, span: Span) {
        match &mut self.knowledge {
            Knowledge::None => {}
            Knowledge::Now(now) => *now += span,
            Knowledge::Since(_, since) => *since += span,
        }
    }

    /// Whether the wait at this site should bring the time back with it.
    pub fn wants_end_of_wait(&self, site: SiteId) -> bool {
        self.timed_waits.contains(&site)
    }

    pub fn note_wait(&mut self, site: SiteId) {
        self.last_wait = Some(site);
    }

    pub fn await_answer(&mut self, question: QuestionId) {
        self.knowledge = Knowledge::Since(question, Span::ZERO);
    }

    /// For a reading. The caller takes over the question, if there is one.
    pub fn take_knowledge(&mut self) -> Knowledge {
        self.timed_waits.extend(self.last_wait.take());
        std::mem::take(&mut self.knowledge)
    }

    /// The time that a reading at `now` shows, and what the reading costs.
    pub fn read(&mut self, now: Moment, tick: Span) -> (Moment, Span) {
        (self.knowledge, self.just_read) = (Knowledge::Now(now), true);
        self.readings.read(now, tick)
    }

    /// Whether the rank's last call was a reading.
    pub fn was_just_read(&self) -> bool {
        self.just_read
    }

    pub fn begin_call(&mut self) {
        self.just_read = false;
    }
}
