//! A program's times on several sizes and networks, and where and why its scaling stops.

mod cause;
mod forms;
mod measure;

use smpi_mpi_core::time::Span;

pub use self::measure::{Measure, Recorded};
use crate::text::counted;

/// Scaling has stopped where the efficiency is below this.
const LEAST_EFFICIENCY: f64 = 0.7;

/// The sizes on one network, with one placement.
pub struct Series {
    pub net: String,
    pub ranks_per_host: u32,
    /// By rising size.
    pub points: Vec<Point>,
}

pub struct Point {
    pub ranks: usize,
    /// The program ran on this very network.
    pub is_live: bool,
    pub outcome: Result<Measure, String>,
}

pub struct Study {
    pub command: String,
    /// The problem grows with the ranks.
    pub is_weak: bool,
    pub series: Vec<Series>,
}

/// A point that has a time, beside the smallest of its series that has one.
#[derive(Clone, Copy)]
struct Scaled<'a> {
    ranks: usize,
    measure: &'a Measure,
    base_ranks: usize,
    base: &'a Measure,
    /// What perfect scaling would multiply the base's times by.
    perfect: f64,
}

impl Scaled<'_> {
    fn perfect_time(self) -> Span {
        self.base.time.scaled(self.perfect)
    }

    fn efficiency(self) -> f64 {
        self.base.time.0.max(1) as f64 * self.perfect / self.measure.time.0.max(1) as f64
    }

    fn speedup(self) -> f64 {
        self.efficiency() * self.ranks as f64 / self.base_ranks as f64
    }
}

impl Series {
    fn measured(&self) -> impl Iterator<Item = (usize, &Measure)> {
        (self.points.iter()).filter_map(|point| Some((point.ranks, point.outcome.as_ref().ok()?)))
    }
}

impl Study {
    fn scaled<'a>(&self, series: &'a Series) -> Vec<Scaled<'a>> {
        let Some((base_ranks, base)) = series.measured().next() else {
            return Vec::new();
        };
        let scale = |(ranks, measure)| Scaled {
            ranks,
            measure,
            base_ranks,
            base,
            perfect: if self.is_weak {
                1.0
            } else {
                base_ranks as f64 / ranks as f64
            },
        };
        series.measured().map(scale).collect()
    }

    fn name(&self, series: &Series) -> String {
        match (self.series.iter()).any(|other| other.ranks_per_host != series.ranks_per_host) {
            true => format!("{} with {} per host", series.net, series.ranks_per_host),
            false => series.net.clone(),
        }
    }

    /// At the largest size that all series have.
    fn comparison(&self) -> Option<String> {
        let times_on = |ranks: usize| {
            let time = |series| {
                Some((
                    Series::measured(series).find(|it| it.0 == ranks)?.1.time,
                    self.name(series),
                ))
            };
            Some((
                ranks,
                self.series.iter().map(time).collect::<Option<Vec<_>>>()?,
            ))
        };
        let mut sizes = self.series.first()?.points.iter().rev();
        let (ranks, mut times) = sizes.find_map(|point| times_on(point.ranks))?;
        times.sort();
        let ((best, fastest), others) = times.split_first().filter(|(_, rest)| !rest.is_empty())?;
        let clause =
            |(time, name): &(Span, String)| match time.0.max(1) as f64 / best.0.max(1) as f64 {
                ..1.005 => format!("{name} is as fast"),
                ratio @ ..2.0 => format!("{name} takes {:.0}% longer", 100.0 * (ratio - 1.0)),
                ratio => format!("{name} takes {ratio:.1} times as long"),
            };
        let others = Vec::from_iter(others.iter().map(clause)).join(", and ");
        Some(format!(
            "On {}, {fastest} takes {best}; {others}.",
            counted(ranks as u64, "rank")
        ))
    }

    pub fn failures(&self) -> Vec<String> {
        self.remarks(|point| Vec::from_iter(point.outcome.as_ref().err().cloned()))
    }

    pub fn warnings(&self) -> Vec<String> {
        self.remarks(|point| {
            point
                .outcome
                .iter()
                .flat_map(|it| it.warnings.clone())
                .collect()
        })
    }

    /// Each once, with the first point that has it.
    fn remarks(&self, of: impl Fn(&Point) -> Vec<String>) -> Vec<String> {
        let (mut seen, mut remarks) = (std::collections::HashSet::new(), Vec::new());
        for series in &self.series {
            for point in &series.points {
                let new =
                    (of(point).into_iter()).filter(|it| seen.insert((point.ranks, it.clone())));
                let ranks = counted(point.ranks as u64, "rank");
                remarks.extend(
                    new.map(|remark| format!("{ranks} on {}: {remark}", self.name(series))),
                );
            }
        }
        remarks
    }
}
