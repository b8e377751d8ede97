//! Draws a sweep: lines against the last setting if that is a number, and otherwise bars.

use super::results::{Results, describe, ratio};
use super::thresholds::Crossing;
use crate::plot::{self, Bar, Bars, Line, Lines};
use crate::text::{COLOURS, counted};

/// Times that differ by more than this factor do not fit one linear scale.
const LINEAR_RANGE: f64 = 30.0;

pub fn draw(results: &Results) -> String {
    let axis = &results.axes[results.axes.len() - 1];
    let title = format!(
        "Simulated time of {:.60} on {}",
        results.subject.command,
        counted(results.subject.ranks as u64, "rank")
    );
    if axis[0].number().is_none() {
        let times = results.points.iter().map(|(_, time)| *time);
        let drawn = times.filter(|time| ratio(*time, results.fastest()) <= LINEAR_RANGE);
        let longest = drawn.max().unwrap_or_default();
        let bar = |(settings, time): &(Vec<_>, _)| {
            let remark = if *time > longest {
                ", off the scale"
            } else {
                ""
            };
            Bar {
                label: describe(settings),
                parts: vec![(0.9 * ratio(*time, longest)).min(1.0)],
                value: format!("{time} ({:.2}x{remark})", ratio(*time, results.fastest())),
            }
        };
        let bars = Bars {
            title,
            parts: vec![("", COLOURS[0])],
            bars: results.points.iter().map(bar).collect(),
        };
        return plot::file([bars.draw()]);
    }
    let logarithm = |number: Option<f64>| number.map(f64::ln).filter(|it| it.is_finite());
    let ends = logarithm(axis[0].number()).zip(logarithm(axis[axis.len() - 1].number()));
    let place_of = |number| {
        let ((low, high), it) = ends.zip(logarithm(number))?;
        Some((it - low) / (high - low))
    };
    let place = |index: usize| {
        place_of(axis[index].number()).unwrap_or(index as f64 / (axis.len() - 1) as f64)
    };
    let lines = results.points.chunks(axis.len()).map(|line| Line {
        name: describe(&line[0].0[..results.axes.len() - 1]),
        points: (0..).zip(line).map(|(at, it)| (place(at), it.1)).collect(),
        is_guide: false,
    });
    let marks = (results.thresholds.iter()).filter_map(|threshold| match &threshold.crossing {
        Crossing::At(setting) if results.axes.len() == 1 => {
            let text = format!("{}% slower at {}", threshold.percent, setting.label());
            Some((place_of(setting.number())?, text))
        }
        _ => None,
    });
    let lines = Lines {
        title,
        axis: axis[0].name().into(),
        ticks: (0..axis.len())
            .map(|at| (place(at), axis[at].label()))
            .collect(),
        lines: lines.collect(),
        marks: marks.collect(),
        is_logarithmic: ratio(results.slowest(), results.fastest()) > LINEAR_RANGE,
    };
    plot::file([lines.draw()])
}
