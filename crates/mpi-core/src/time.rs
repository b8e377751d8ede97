//! Simulated time, in whole picoseconds, so that every machine orders events alike.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const PICOS_PER_SECOND: f64 = 1e12;

/// A length of time. Sums stop at [`Span::MAX`], about 213 days.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Span(pub u64);

/// A point in simulated time, counted from the start of the job.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Moment(pub u64);

impl Span {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(u64::MAX);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos.saturating_mul(1000))
    }

    pub const fn from_micros(micros: u64) -> Self {
        Self(micros.saturating_mul(1_000_000))
    }

    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * PICOS_PER_SECOND).round() as u64)
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / PICOS_PER_SECOND
    }

    pub fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as u64)
    }
}

impl Moment {
    pub const START: Self = Self(0);
    /// Where sums stop: a simulation that gets here has run out of clock.
    pub const END: Self = Self(u64::MAX);

    pub fn seconds(self) -> f64 {
        Span(self.0).seconds()
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self::from_nanos(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_nanos(span.0.div_ceil(1000))
    }
}

macro_rules! saturating_arithmetic {
    ($($type:ident),*) => {$(
        impl Add<Span> for $type {
            type Output = Self;
            fn add(self, span: Span) -> Self {
                Self(self.0.saturating_add(span.0))
            }
        }

        impl AddAssign<Span> for $type {
            fn add_assign(&mut self, span: Span) {
                *self = *self + span;
            }
        }

        impl Sub for $type {
            type Output = Span;
            fn sub(self, earlier: Self) -> Span {
                Span(self.0.saturating_sub(earlier.0))
            }
        }
    )*};
}
saturating_arithmetic!(Span, Moment);

/// What reading the clock costs a rank, both in a live run and in a replay.
///
/// The k-th reading in a row that finds the clock unmoved takes k ticks, so that a loop which
/// waits for the clock ends.
#[derive(Debug, Default)]
pub struct ClockReadings {
    last_shown: Option<Moment>,
    unmoved_in_a_row: u64,
}

impl ClockReadings {
    /// The time that a reading at `now` shows, and what the reading costs.
    pub fn read(&mut self, now: Moment, tick: Span) -> (Moment, Span) {
        let unmoved = self.last_shown.filter(|last| now <= *last);
        self.unmoved_in_a_row = unmoved.map_or(0, |_| self.unmoved_in_a_row + 1);
        let cost = tick.times(self.unmoved_in_a_row);
        let shown = unmoved.unwrap_or(now) + cost;
        self.last_shown = Some(shown);
        (shown, cost)
    }
}

/// Four significant digits, in the unit that a person would choose.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            (1e12, "s"),
            (1e9, "ms"),
            (1e6, "us"),
            (1e3, "ns"),
            (1.0, "ps"),
        ];
        let picos = self.0 as f64;
        let (scale, unit) = *units
            .iter()
            .find(|(scale, _)| picos >= *scale)
            .unwrap_or(&units[0]);
        let value = picos / scale;
        let decimals = [1e3, 1e2, 1e1]
            .iter()
            .filter(|&&bound| value < bound)
            .count();
        let rounded: f64 = format!("{value:.decimals$}").parse().unwrap_or(value);
        f.pad(&format!("{rounded} {unit}"))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Span(self.0).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_print_in_a_fitting_unit() {
        let printed =
            [0, 999, 25_000_000, 1_234_567_890, 90_000_000_000_000].map(|ps| Span(ps).to_string());
        assert_eq!(printed, ["0 s", "999 ps", "25 us", "1.235 ms", "90 s"]);
    }
}
