//! The timed iterations of a loop, whose mean stands for the others.

use serde::{Deserialize, Serialize};

use crate::time::Span;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    count: u64,
    /// Of the seconds, and of their squares.
    sum: f64,
    squares: f64,
}

impl Samples {
    pub fn add(&mut self, time: Span) {
        self.count += 1;
        self.sum += time.seconds();
        self.squares += time.seconds() * time.seconds();
    }

    pub fn mean(&self) -> Span {
        Span::from_seconds(self.sum / self.count.max(1) as f64)
    }

    /// Whether there are `most`, or at least two whose mean has a relative standard error within
    /// `tolerance`. A negative tolerance is never met.
    pub fn suffice(&self, most: u64, tolerance: f64) -> bool {
        let count = self.count as f64;
        let mean = self.sum / count;
        let error = ((self.squares / count - mean * mean).max(0.0) / count).sqrt();
        self.count >= most || (self.count >= 2 && tolerance >= 0.0 && error <= tolerance * mean)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sampling_ends_at_the_count_or_at_the_tolerance() {
        let mut samples = Samples::default();
        samples.add(Span::from_micros(90));
        assert!(samples.suffice(1, -1.0) && !samples.suffice(9, 0.5));
        samples.add(Span::from_micros(110));
        // The standard error is 7.07% of the mean.
        assert!(
            samples.suffice(9, 0.071) && !samples.suffice(9, 0.07) && !samples.suffice(9, -1.0)
        );
        assert_eq!(samples.mean(), Span::from_micros(100));
    }
}
