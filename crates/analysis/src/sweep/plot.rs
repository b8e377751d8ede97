//! Draws a sweep: time against the last setting, with a line for each combination of the others.

use maud::{Markup, html};
use smpi_mpi_core::time::Span;

use super::results::{Results, describe};
use super::thresholds::Crossing;
use crate::report::time_ticks;
use crate::text::{COLOURS, counted, document};

const DASHES: [&str; 3] = ["none", "7 4", "2 3"];
const LEFT: f64 = 80.0;
const RIGHT: f64 = 730.0;
const TOP: f64 = 50.0;
const BOTTOM: f64 = 350.0;
const LEGEND_TOP: f64 = 460.0;
const LEGEND_LINE: f64 = 18.0;
const LABEL_SPACING: f64 = 24.0;
/// Times that differ by more than this factor get a logarithmic scale.
const LINEAR_RANGE: f64 = 30.0;

pub fn draw(results: &Results) -> String {
    let axis = &results.axes[results.axes.len() - 1];
    let lines: Vec<_> = results.points.chunks(axis.len()).collect();
    let logarithm = |number: Option<f64>| number.map(f64::ln).filter(|it| it.is_finite());
    let ends = logarithm(axis[0].number()).zip(logarithm(axis[axis.len() - 1].number()));
    let across = |share: f64| (LEFT + 20.0 + share * (RIGHT - LEFT - 40.0)).round();
    let x_of = |number| {
        ends.zip(logarithm(number))
            .map(|((low, high), it)| across((it - low) / (high - low)))
    };
    let x = |index: usize| {
        x_of(axis[index].number()).unwrap_or(across(index as f64 / (axis.len() - 1) as f64))
    };
    let mut last_label = f64::MIN;
    let labelled = (0..axis.len()).filter(|index| {
        let has_room = x(*index) - last_label >= LABEL_SPACING;
        last_label = if has_room { x(*index) } else { last_label };
        has_room
    });
    let labelled: Vec<usize> = labelled.collect();

    let (fastest, slowest) = (
        results.fastest().0.max(1) as f64,
        results.slowest().0.max(1) as f64,
    );
    let logarithmic = slowest > fastest * LINEAR_RANGE;
    let (low, high) = (fastest.log10().floor(), slowest.log10().ceil());
    let ticks: Vec<Span> = match logarithmic {
        true => (low as i32..=high as i32)
            .map(|power| Span(10f64.powi(power) as u64))
            .collect(),
        false => time_ticks(results.slowest()).collect(),
    };
    let y = |time: Span| {
        let share = match logarithmic {
            true => ((time.0.max(1) as f64).log10() - low) / (high - low),
            false => time.0 as f64 / slowest,
        };
        (BOTTOM - share * (BOTTOM - TOP)).round()
    };
    let marks = results
        .thresholds
        .iter()
        .filter_map(|threshold| match &threshold.crossing {
            Crossing::At(setting) if lines.len() == 1 => {
                Some((x_of(setting.number())?, threshold.percent, setting.label()))
            }
            _ => None,
        });
    let legend_lines = if lines.len() > 1 { lines.len() } else { 0 };
    let height = LEGEND_TOP - 10.0 + LEGEND_LINE * legend_lines as f64;

    let picture: Markup = html! {
        svg xmlns="http://www.w3.org/2000/svg" width="760" height=(height) font-family="sans-serif" font-size="12" {
            rect width="100%" height="100%" fill="#fff" {}
            text x=(LEFT) y="26" font-size="15" font-weight="bold" {
                "Simulated time of " (format!("{:.60}", results.subject.command)) " on " (counted(results.subject.ranks as u64, "rank"))
            }
            @for tick in ticks {
                path d={"M" (LEFT) " " (y(tick)) "H" (RIGHT)} stroke="#e2e8f0" {}
                text x=(LEFT - 8.0) y=(y(tick) + 4.0) text-anchor="end" { (tick.to_string()) }
            }
            @for index in labelled {
                text transform={"translate(" (x(index) + 4.0) " " (BOTTOM + 16.0) ") rotate(-30)"} text-anchor="end" { (axis[index].label()) }
            }
            text x=((LEFT + RIGHT) / 2.0) y=(LEGEND_TOP - 22.0) text-anchor="middle" font-weight="bold" { (axis[0].name()) }
            @for (row, (x, percent, label)) in marks.enumerate() {
                @let top = TOP + 16.0 * row as f64;
                path d={"M" (x) " " (top) "V" (BOTTOM)} stroke="#a0aec0" stroke-dasharray="3 3" {}
                @let anchor = if x < (LEFT + RIGHT) / 2.0 { "start" } else { "end" };
                text x=(x) y=(top - 3.0) text-anchor=(anchor) fill="#4a5568" { (percent) "% slower at " (label) }
            }
            @for (number, line) in lines.iter().enumerate() {
                @let (colour, dashes) = (COLOURS[number % COLOURS.len()], DASHES[number / COLOURS.len() % DASHES.len()]);
                @if axis[0].number().is_some() {
                    polyline fill="none" stroke=(colour) stroke-width="2" stroke-dasharray=(dashes)
                        points={ @for (index, (_, time)) in line.iter().enumerate() { (x(index)) "," (y(*time)) " " } } {}
                }
                @for (index, (settings, time)) in line.iter().enumerate() {
                    circle cx=(x(index)) cy=(y(*time)) r="4" fill=(colour) { title { (describe(settings)) ": " (time.to_string()) } }
                }
                @if legend_lines > 0 {
                    @let (y, settings) = (LEGEND_TOP + LEGEND_LINE * number as f64, &line[0].0);
                    path d={"M" (LEFT) " " (y - 4.0) "h28"} stroke=(colour) stroke-width="3" stroke-dasharray=(dashes) {}
                    text x=(LEFT + 36.0) y=(y) { (describe(&settings[..settings.len() - 1])) }
                }
            }
        }
    };
    document(picture) + "\n"
}
