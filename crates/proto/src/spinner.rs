//! Decides whether to spin or to sleep while waiting for input.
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
const LONGEST_PAUSE: u32 = 64;

#[derive(Clone, Copy, Default)]
pub struct Spinner {
    last_wait_was_short: bool,
    savings: Duration,
    rest_until: Option<Instant>,
    has_own_core: bool,
    /// How many waits go without a busy spin, now and after the next one that fails.
    pause: u32,
    next_pause: u32,
}

impl Spinner {
    /// For one of so many ranks on this machine.
    pub fn among(ranks: u32) -> Self {
        let cores = rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count());
        Self {
            has_own_core: ranks <= cores,
            ..Self::default()
        }
    }

    /// The same as [`Self::wait`], where looking takes no system call. Ranks that yield to each
    /// other would stay on one core while another is idle, so with enough cores this never yields.
    pub fn wait_for_memory<T>(&mut self, mut look: impl FnMut(bool) -> Option<T>) -> Option<T> {
        if !self.has_own_core {
            return self.wait(look);
        }
        if self.pause > 0 {
            self.pause -= 1;
            return look(true);
        }
        let start = clock::wall_time();
        while clock::wall_time() - start < SHORT_WAIT {
            if let Some(found) = look(false) {
                self.next_pause = 0;
                return Some(found);
            }
            std::hint::spin_loop();
        }
        (self.pause, self.next_pause) =
            (self.next_pause, LONGEST_PAUSE.min(2 * self.next_pause + 1));
        look(true)
    }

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
