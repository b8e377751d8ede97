//! Decides whether to spin or to sleep while waiting for a socket.
//!
//! Waking an idle core costs more than a message does, so a short wait is better spent spinning.
//! But a spinner yields, and on a busy machine it may then lose its core for milliseconds.

use std::time::{Duration, Instant};

use crate::clock;

const SHORT_WAIT: Duration = Duration::from_micros(100);
/// About what a wake-up costs, and so what a wait saves that ends while spinning.
const SAVING: Duration = Duration::from_micros(10);
const MOST_SAVINGS: Duration = Duration::from_millis(10);
/// After losing more than it has saved, the spinner rests this many times as long as the excess.
const REST_FACTOR: u32 = 50;
const LONGEST_REST: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub struct Spinner {
    last_wait_was_short: bool,
    savings: Duration,
    rest_until: Option<Instant>,
}

impl Spinner {
    /// `look` is told whether it may block, and gives `None` if it found nothing.
    pub fn wait<T>(&mut self, mut look: impl FnMut(bool) -> Option<T>) -> Option<T> {
        let start = clock::now();
        let spins = self.last_wait_was_short && self.rest_until.is_none_or(|until| until <= start);
        let (mut now, mut found) = (start, None);
        while spins && found.is_none() && now - start < SHORT_WAIT {
            std::thread::yield_now();
            found = look(false);
            let before = std::mem::replace(&mut now, clock::now());
            if now - before > SHORT_WAIT {
                self.lose(now - before, now);
            }
        }
        if found.is_some() {
            self.savings = MOST_SAVINGS.min(self.savings + SAVING);
        } else {
            (found, now) = (look(true), clock::now());
        }
        self.last_wait_was_short = now - start < SHORT_WAIT;
        found
    }

    fn lose(&mut self, loss: Duration, now: Instant) {
        let excess = loss.saturating_sub(self.savings);
        self.savings = self.savings.saturating_sub(loss);
        self.rest_until = Some(now + LONGEST_REST.min(excess * REST_FACTOR));
    }
}
