//! Finds, by further replays, where latency starts to hurt and where bandwidth stops helping.

use anyhow::Result;
use smpi_mpi_core::time::Span;
use smpi_scenario::units::Bandwidth;

use super::Bench;
use super::axis::{self, Axis, Setting};

const LATENCY_PERCENTS: [u32; 3] = [1, 5, 10];
const BANDWIDTH_PERCENT: u32 = 1;
/// A search ends when its bounds are this close, as a ratio.
const PRECISION: f64 = 1.005;
const MOST_HALVINGS: usize = 24;

/// Where the run gets `percent` slower than at `reference`.
pub struct Threshold {
    /// The other settings.
    pub context: Vec<Setting>,
    pub reference: Setting,
    pub reference_time: Span,
    pub percent: u32,
    pub crossing: Crossing,
}

pub enum Crossing {
    /// The run is slower than that even with the best value of the sweep, where it takes this long.
    Before(Setting, Span),
    At(Setting),
    /// It is not that slow even with this, the worst value.
    Beyond(Setting),
}

/// One line through the points, from the best value to the worst.
struct Search {
    context: Vec<Setting>,
    line: Vec<(Setting, Span)>,
    percent: u32,
}

/// Where both are varied, latency is judged at the highest bandwidth, and bandwidth at the lowest latency.
pub fn find(
    bench: &Bench,
    axes: &[Axis],
    points: &[(Vec<Setting>, Span)],
) -> Result<Vec<Threshold>> {
    let mut searches = Vec::new();
    for (index, axis) in axes.iter().enumerate().rev() {
        let (percents, falls) = match axis[0] {
            Setting::Latency(_) => (&LATENCY_PERCENTS[..], false),
            Setting::Bandwidth(_) => (&[BANDWIDTH_PERCENT][..], true),
            _ => continue,
        };
        let narrowed = |(other, axis): (usize, &Axis)| match axis[0] {
            _ if other == index => None,
            Setting::Latency(_) => Some(axis[..1].to_vec()),
            Setting::Bandwidth(_) => Some(axis[axis.len() - 1..].to_vec()),
            _ => Some(axis.clone()),
        };
        let others: Vec<Axis> = axes.iter().enumerate().filter_map(narrowed).collect();
        for context in axis::combinations(&others) {
            let mut line: Vec<_> = (points.iter())
                .filter(|(point, _)| context.iter().all(|setting| point.contains(setting)))
                .map(|(point, time)| (point[index].clone(), *time))
                .collect();
            if falls {
                line.reverse();
            }
            searches.extend(percents.iter().map(|&percent| Search {
                context: context.clone(),
                line: line.clone(),
                percent,
            }));
        }
    }
    bench.in_parallel("searching", &searches, |search| search.run(bench))
}

impl Search {
    fn run(&self, bench: &Bench) -> Result<Threshold> {
        let time = |setting: &Setting| {
            bench.time(&[&self.context[..], std::slice::from_ref(setting)].concat())
        };
        let (reference, reference_time) = match &self.line[0] {
            (best @ Setting::Bandwidth(Bandwidth(rate)), _) if rate.is_finite() => {
                (best.at(f64::INFINITY), time(&best.at(f64::INFINITY))?)
            }
            best => best.clone(),
        };
        let bound = reference_time.scaled(1.0 + f64::from(self.percent) / 100.0);
        let crossing = match self.line.iter().position(|(_, time)| *time > bound) {
            None => Crossing::Beyond(self.line[self.line.len() - 1].0.clone()),
            Some(0) => Crossing::Before(self.line[0].0.clone(), self.line[0].1),
            Some(first) => {
                let [mut fast, mut slow] =
                    [first - 1, first].map(|at| self.line[at].0.number().unwrap_or(0.0));
                for _ in 0..MOST_HALVINGS {
                    if fast.max(slow) <= fast.min(slow) * PRECISION {
                        break;
                    }
                    let middle = match fast {
                        0.0 => slow / 4.0,
                        f64::INFINITY => slow * 4.0,
                        _ => (fast * slow).sqrt(),
                    };
                    *(if time(&reference.at(middle))? > bound {
                        &mut slow
                    } else {
                        &mut fast
                    }) = middle;
                }
                Crossing::At(reference.at((fast + slow) / 2.0).rounded())
            }
        };
        Ok(Threshold {
            context: self.context.clone(),
            reference,
            reference_time,
            percent: self.percent,
            crossing,
        })
    }
}
