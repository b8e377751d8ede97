//! What a rank can tell about its simulated time without asking.

use crate::time::{ClockReadings, Moment, Span};

#[derive(Default)]
pub(super) struct LocalClock {
    /// Known from an answer until the rank does something whose duration depends on others.
    now: Option<Moment>,
    last_answered: Moment,
    readings: ClockReadings,
    just_read: bool,
}

impl LocalClock {
    pub fn now(&self) -> Option<Moment> {
        self.now
    }

    pub fn set(&mut self, answered: Moment) {
        (self.now, self.last_answered) = (Some(answered), answered);
    }

    pub fn forget(&mut self) {
        self.now = None;
    }

    pub fn return_to_last_answer(&mut self) {
        self.now = Some(self.last_answered);
    }

    /// `None` is a span that only the coordinator knows.
    pub fn advance(&mut self, span: Option<Span>) {
        self.now = self.now.zip(span).map(|(now, span)| now + span);
    }

    /// The time that a reading at `now` shows, and what the reading costs.
    pub fn read(&mut self, now: Moment, tick: Span) -> (Moment, Span) {
        self.just_read = true;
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
