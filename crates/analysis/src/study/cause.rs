//! Says where a series stops scaling, why, and at which call.

use smpi_mpi_core::time::Span;

use super::measure::{Measure, Work};
use super::{LEAST_EFFICIENCY, Scaled, Series, Study};
use crate::findings::{Activity, Call};
use crate::text::counted;

pub(super) struct Verdict {
    /// The first size below the least efficiency, the cause as a JSON word, and the call.
    pub stop: Option<(usize, &'static str, Call)>,
    pub sentence: String,
}

type Place = (Call, Call);

impl Scaled<'_> {
    /// In seconds: how much more there is of something than perfect scaling would leave.
    fn excess(self, of: impl Fn(&Measure) -> Span) -> f64 {
        of(self.measure).seconds() - self.perfect * of(self.base).seconds()
    }

    fn worst_call(self, activity: Activity) -> Call {
        let excess = |call: &Call| {
            self.excess(|it| it.calls.get(call).map_or(Span::ZERO, |time| time[activity]))
        };
        largest(self.measure.calls.keys(), excess)
    }

    fn worst_place(self, of: fn(Work) -> Span) -> Place {
        let excess = |place: &Place| self.excess(|it| of(work_at(it, place)));
        largest(self.measure.work.keys(), excess)
    }
}

fn work_at(measure: &Measure, place: &Place) -> Work {
    measure.work.get(place).copied().unwrap_or_default()
}

fn largest<'a, T: Clone + Default + 'a>(
    keys: impl Iterator<Item = &'a T>,
    size: impl Fn(&T) -> f64,
) -> T {
    let largest = keys.max_by(|a, b| size(a).total_cmp(&size(b)));
    largest.cloned().unwrap_or_default()
}

fn describe((from, to): &Place) -> String {
    match from == to && from.function == "sleep" {
        true => "in sleeps".into(),
        false => format!("between {from} and {to}"),
    }
}

fn beyond_the_mean(work: Work) -> Span {
    Span(work.critical.0.saturating_sub(work.mean.0))
}

/// A serial part is one rank's, and unlike a larger share of the work it does not shrink with more ranks.
fn is_serial(points: &[Scaled], stop: Scaled, place: &Place) -> bool {
    let work = work_at(stop.measure, place);
    let mut parallel = points.iter().filter(|point| point.ranks > 1);
    let relative = |point: &Scaled| work_at(point.measure, place).surplus.seconds() / point.perfect;
    work.surplus.times(2) > beyond_the_mean(work)
        && match (parallel.next(), parallel.next_back()) {
            (Some(first), Some(last)) => {
                relative(last) > relative(first) * (last.ranks as f64 / first.ranks as f64).sqrt()
            }
            _ => work.surplus > work.critical.scaled(0.8),
        }
}

fn explain(points: &[Scaled], stop: Scaled) -> (&'static str, Call, String) {
    let losses = [
        stop.excess(|it| it.computing),
        stop.excess(|it| it.imbalance),
        stop.excess(|it| it.dependencies),
        stop.excess(|it| it.transfer),
    ];
    let (place, waiting) = (
        stop.worst_place(beyond_the_mean),
        stop.worst_call(Activity::Waiting),
    );
    let (work, at) = (work_at(stop.measure, &place), describe(&place));
    match (0..losses.len()).max_by(|a, b| losses[*a].total_cmp(&losses[*b])) {
        Some(0) => {
            let place = stop.worst_place(|work| work.mean);
            let why = format!(
                "a serial part that every rank repeats: the work {} does not scale",
                describe(&place)
            );
            ("repeated_serial_part", place.1, why)
        }
        Some(1) if is_serial(points, stop, &place) => {
            let why = format!(
                "a serial part: rank {} works alone for {} {at}, while the others wait in {waiting}",
                work.busiest_rank, work.surplus
            );
            ("serial_part", waiting, why)
        }
        Some(1) => {
            let why = format!(
                "imbalance: some ranks have more work {at}, while the others wait in {waiting}"
            );
            ("imbalance", waiting, why)
        }
        Some(2) => {
            let why = format!(
                "waiting on dependencies: the ranks take turns at the work {at}, and wait in {waiting}"
            );
            ("dependencies", waiting, why)
        }
        _ => {
            let call = stop.worst_call(Activity::Transferring);
            let why = format!("transfer, above all in {call}");
            ("transfer", call, why)
        }
    }
}

impl Study {
    /// `None` with fewer than two sizes.
    pub(super) fn verdict(&self, series: &Series) -> Option<Verdict> {
        let (points, name) = (self.scaled(series), self.name(series));
        let last = *points.last().filter(|_| points.len() > 1)?;
        let limit = 100.0 * LEAST_EFFICIENCY;
        let size = |it: Scaled| {
            format!(
                "{} ({:.0}%)",
                counted(it.ranks as u64, "rank"),
                (100.0 * it.efficiency()).floor()
            )
        };
        Some(
            match points.iter().find(|it| it.efficiency() < LEAST_EFFICIENCY) {
                None => Verdict {
                    stop: None,
                    sentence: format!(
                        "On {name}, efficiency stays above {limit:.0}% up to {}.",
                        size(last)
                    ),
                },
                Some(&stop) => {
                    let (cause, call, why) = explain(&points, stop);
                    Verdict {
                        stop: Some((stop.ranks, cause, call)),
                        sentence: format!(
                            "On {name}, efficiency falls below {limit:.0}% at {}, mostly from {why}.",
                            size(stop)
                        ),
                    }
                }
            },
        )
    }
}
