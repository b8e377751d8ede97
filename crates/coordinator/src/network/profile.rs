//! Values that change with simulated time.

use std::sync::Arc;

use smpi_mpi_core::time::{Moment, Span};

/// A step function, which has no value before its first step.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    steps: Vec<(Span, f64)>,
    period: Option<Span>,
}

impl Profile {
    /// `steps` are in order, and none is later than `period`, which is not zero.
    pub fn new(steps: Vec<(Span, f64)>, period: Option<Span>) -> Self {
        let changes = steps.windows(2).any(|pair| pair[0].1 != pair[1].1);
        Self {
            steps,
            period: period.filter(|_| changes),
        }
    }

    /// `factor` from `from` on, and 1 again from `until` on.
    pub fn window(factor: f64, from: Span, until: Option<Span>) -> Self {
        let steps = [(from, factor)]
            .into_iter()
            .chain(until.map(|until| (until, 1.0)));
        Self::new(steps.collect(), None)
    }

    /// A factor of zero at all times.
    pub fn always_off() -> Self {
        Self::window(0.0, Span::ZERO, None)
    }

    /// The same steps as on (1) and off (0).
    pub fn switched(&self) -> Self {
        let steps = self
            .steps
            .iter()
            .map(|&(at, value)| (at, f64::from(value > 0.0)));
        Self::new(steps.collect(), self.period)
    }

    pub fn at(&self, now: Moment) -> Option<f64> {
        let (cycle, past) = self.locate(now);
        let previous_cycle = self.steps.last().filter(|_| cycle > Moment::START);
        self.steps[..past]
            .last()
            .or(previous_cycle)
            .map(|&(_, value)| value)
    }

    fn next_step(&self, now: Moment) -> Option<Moment> {
        let (cycle, past) = self.locate(now);
        let next = match self.steps.get(past) {
            Some(&(at, _)) => cycle + at,
            None => cycle + self.period? + self.steps.first()?.0,
        };
        (next < Moment::END).then_some(next)
    }

    /// The start of the current cycle, and how many of its steps are past.
    fn locate(&self, now: Moment) -> (Moment, usize) {
        let offset = self.period.map_or(now.0, |period| now.0 % period.0);
        (
            Moment(now.0 - offset),
            self.steps.partition_point(|(at, _)| at.0 <= offset),
        )
    }
}

/// How a bandwidth or a speed departs from its nominal value.
#[derive(Clone, Debug, Default)]
pub struct Variation {
    /// Replaces the nominal value.
    pub value: Option<Arc<Profile>>,
    pub factors: Vec<Arc<Profile>>,
}

impl Variation {
    /// Bounds `up_from`, which would not end for periodic profiles that are never on together.
    const MAX_STEPS_WHILE_DOWN: usize = 1 << 20;

    pub fn is_constant(&self) -> bool {
        self.value.is_none() && self.factors.is_empty()
    }

    pub fn at(&self, nominal: f64, now: Moment) -> f64 {
        let factor: f64 = self
            .factors
            .iter()
            .filter_map(|factor| factor.at(now))
            .product();
        let value = self
            .value
            .as_ref()
            .and_then(|value| value.at(now))
            .unwrap_or(nominal);
        if factor == 0.0 { 0.0 } else { value * factor }
    }

    pub fn next_change(&self, now: Moment) -> Option<Moment> {
        self.value
            .iter()
            .chain(&self.factors)
            .filter_map(|profile| profile.next_step(now))
            .min()
    }

    /// The first moment from `now` on at which the value is above zero.
    pub fn up_from(&self, now: Moment) -> Option<Moment> {
        std::iter::successors(Some(now), |&now| self.next_change(now))
            .take(Self::MAX_STEPS_WHILE_DOWN)
            .find(|&now| self.at(1.0, now) > 0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_periodic_profile_carries_its_last_value_into_the_next_cycle() {
        let profile = Profile::new(vec![(Span(2), 5.0), (Span(6), 7.0)], Some(Span(10)));
        let values = [0, 2, 6, 11, 12].map(|now| profile.at(Moment(now)));
        assert_eq!(values, [None, Some(5.0), Some(7.0), Some(7.0), Some(5.0)]);
        let steps = [0, 2, 6, 11].map(|now| profile.next_step(Moment(now)).unwrap().0);
        assert_eq!(steps, [2, 6, 12, 12]);
    }

    #[test]
    fn a_link_is_up_again_when_the_last_of_its_cuts_ends() {
        let cut =
            |from, until: Option<u64>| Arc::new(Profile::window(0.0, Span(from), until.map(Span)));
        let factors = vec![cut(1, Some(5)), cut(4, Some(9)), cut(20, None)];
        let variation = Variation {
            value: None,
            factors,
        };
        let up_again = [0, 2, 20].map(|now| variation.up_from(Moment(now)));
        assert_eq!(up_again, [Some(Moment(0)), Some(Moment(9)), None]);
    }
}
