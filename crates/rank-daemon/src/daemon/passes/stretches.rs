//! The least time that each stretch of computing has taken in rehearsals, and its use in the last pass.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::io;
use std::path::Path;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use smpi_mpi_core::time::Span;
use smpi_proto::codec;

use crate::daemon::sites::Caller;

/// Later stretches keep their ordinary measure.
pub(super) const MOST_STRETCHES: usize = 4 << 20;
/// The times have settled once so many rehearsals in a row have each taken less than this share off
/// their sum. A machine's slow spells can last through several.
const QUIET_REHEARSALS: u32 = 4;
const SETTLED: f64 = 0.01;
/// A longer message is data, and a shorter one may say what to do next.
const LONGEST_ORDER: usize = 64;

/// A place in the program, which is the same in every run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CallId(u32);

impl CallId {
    pub fn of((function, return_address): Caller) -> Self {
        // The loader moves code by whole pages.
        Self(FxBuildHasher.hash_one((function, return_address % 4096)) as u32)
    }
}

/// What a stretch follows. Choices go differently in the last pass, so that a rank may get other
/// tasks or poll more often. The k-th stretches with the same cause are taken to be the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Cause {
    pub call: CallId,
    /// A digest of the last message received, if that was short.
    order: u32,
}

impl Cause {
    pub fn note_message(&mut self, payload: Option<&[u8]>) {
        let order = payload.filter(|payload| payload.len() <= LONGEST_ORDER);
        self.order = order.map_or(0, |order| FxBuildHasher.hash_one(order) as u32);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stretch {
    pub cause: Cause,
    pub ends_in: CallId,
    pub time: Span,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Times {
    quiet_rehearsals: u32,
    /// The seconds of the fastest rehearsal that had every stretch.
    least_total: Option<f64>,
    stretches: Vec<Stretch>,
}

impl Times {
    /// Empty if the rank has not got through any rehearsal.
    pub fn load(path: &Path) -> Self {
        let bytes = std::fs::read(path).unwrap_or_default();
        codec::decode_exactly(&bytes).unwrap_or_default()
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut bytes = Vec::new();
        codec::encode(self, &mut bytes);
        std::fs::write(path, bytes)
    }

    /// Takes in a rehearsal, which may have ended early. True if the times have settled.
    pub fn merge(&mut self, rehearsal: &[Stretch]) -> bool {
        let before = self.total();
        self.least_total
            .take_if(|_| rehearsal.len() > self.stretches.len());
        if rehearsal.len() >= self.stretches.len() {
            let total = total_of(rehearsal);
            self.least_total = Some(self.least_total.unwrap_or(total).min(total));
        }
        for (known, new) in self.stretches.iter_mut().zip(rehearsal) {
            known.time = known.time.min(new.time);
        }
        (self.stretches).extend(rehearsal.iter().skip(self.stretches.len()));
        let is_quiet = (self.total() - before).abs() <= before * SETTLED;
        self.quiet_rehearsals = if is_quiet {
            self.quiet_rehearsals + 1
        } else {
            0
        };
        self.quiet_rehearsals >= QUIET_REHEARSALS
    }

    /// How many times longer the fastest rehearsal took than the least times add up to. No real
    /// run has every stretch at its best.
    pub fn slack(&self) -> f64 {
        let total = self.least_total.filter(|_| self.total() > 0.0);
        total.map_or(1.0, |total| total / self.total())
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        (self.stretches.iter_mut()).for_each(|stretch| stretch.time = stretch.time.scaled(factor));
        self
    }

    fn total(&self) -> f64 {
        total_of(&self.stretches)
    }
}

fn total_of(stretches: &[Stretch]) -> f64 {
    stretches.iter().map(|stretch| stretch.time.seconds()).sum()
}

/// Hands out the rehearsed times.
pub(crate) struct Partners {
    unused: FxHashMap<Cause, VecDeque<(CallId, Span)>>,
    /// That of the present stretch, once it has been looked up.
    partner: Option<Option<(CallId, Span)>>,
    measured: Span,
    reported: Span,
}

impl Partners {
    pub(super) fn new(times: Times) -> Self {
        let mut unused = FxHashMap::<_, VecDeque<_>>::default();
        for stretch in times.stretches {
            let queue = unused.entry(stretch.cause).or_default();
            queue.push_back((stretch.ends_in, stretch.time));
        }
        Self {
            unused,
            partner: None,
            measured: Span::ZERO,
            reported: Span::ZERO,
        }
    }

    /// The stretch has gone on for `lap`. Gives what to report of that.
    pub(super) fn lap(&mut self, cause: Cause, lap: Span) -> Span {
        self.measured += lap;
        let partner = self.partner(cause);
        self.report_up_to(partner.map_or(self.measured, |(_, time)| time.min(self.measured)))
    }

    /// Gives what is left to report of the stretch, its whole time, and whether that is rehearsed.
    pub(super) fn end(&mut self, cause: Cause, lap: Span, call: CallId) -> (Span, Span, bool) {
        self.measured += lap;
        let longest = self.measured.times(2) + Span::from_micros(1);
        let partner = self.partner(cause);
        let partner = partner.filter(|(ends_in, time)| *ends_in == call && *time <= longest);
        let rest = self.report_up_to(partner.map_or(self.measured, |(_, time)| time));
        (self.partner, self.measured) = (None, Span::ZERO);
        (rest, std::mem::take(&mut self.reported), partner.is_some())
    }

    /// A stretch that takes far longer than any noise explains is doing something else.
    fn partner(&mut self, cause: Cause) -> Option<(CallId, Span)> {
        let look_up = || self.unused.get_mut(&cause)?.pop_front();
        let partner = *self.partner.get_or_insert_with(look_up);
        partner.filter(|(_, time)| self.measured <= time.times(4) + Span::from_micros(20_000))
    }

    fn report_up_to(&mut self, total: Span) -> Span {
        let more = Span(total.0.saturating_sub(self.reported.0));
        self.reported += more;
        more
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: CallId = CallId(1);

    fn stretches(micros: &[u64]) -> Vec<Stretch> {
        let stretch = |micros: &u64| Stretch {
            cause: Cause::default(),
            ends_in: CALL,
            time: Span::from_micros(*micros),
        };
        micros.iter().map(stretch).collect()
    }

    fn partners(micros: &[u64]) -> Partners {
        let mut times = Times::default();
        times.merge(&stretches(micros));
        Partners::new(times)
    }

    #[test]
    fn each_stretch_keeps_its_least_time_until_they_settle() {
        let mut times = Times::default();
        let rehearsals: [&[u64]; 7] = [
            &[90, 20],
            &[10, 50, 70],
            &[10, 20, 30],
            &[11],
            &[],
            &[],
            &[],
        ];
        let settled = rehearsals.map(|micros| times.merge(&stretches(micros)));
        assert_eq!(settled.iter().position(|settled| *settled), Some(6));
        assert_eq!(times.stretches, stretches(&[10, 20, 30]));
    }

    #[test]
    fn the_slack_is_that_of_the_fastest_whole_rehearsal() {
        let mut times = Times::default();
        for micros in [&[10, 40][..], &[10], &[35, 10], &[50, 50]] {
            times.merge(&stretches(micros));
        }
        assert!((times.slack() - 45.0 / 20.0).abs() < 1e-9);
    }

    #[test]
    fn laps_never_report_more_than_the_rehearsed_time() {
        let (mut partners, us) = (partners(&[100]), Span::from_micros);
        let laps = [60, 60].map(|lap| partners.lap(Cause::default(), us(lap)));
        assert_eq!(laps, [us(60), us(40)]);
        let end = partners.end(Cause::default(), us(60), CALL);
        assert_eq!(end, (Span::ZERO, us(100), true));
    }

    #[test]
    fn a_stretch_that_differs_from_its_partner_keeps_its_own_measure() {
        let mut other_task = Cause::default();
        other_task.note_message(Some(b"task 7"));
        for (cause, micros, call) in [
            (other_task, 150, CALL),
            (Cause::default(), 150, CallId(2)),
            (Cause::default(), 30, CALL),
            (Cause::default(), 30_000, CALL),
        ] {
            let measured = Span::from_micros(micros);
            let end = partners(&[100]).end(cause, measured, call);
            assert_eq!(end, (measured, measured, false));
        }
    }
}
