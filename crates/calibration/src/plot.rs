//! Draws the time for each message against its size: dots as measured, and lines as simulated.

use maud::html;
use smpi_analysis::text::{COLOURS, document};
use smpi_mpi_core::time::Span;

use crate::check::{Comparison, Point};

const LEFT: f64 = 80.0;
const RIGHT: f64 = 730.0;
const TOP: f64 = 50.0;
const BOTTOM: f64 = 410.0;
const LEGEND_TOP: f64 = 460.0;
const LEGEND_LINE: f64 = 18.0;

fn size_label(power: u32) -> String {
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize / 10];
    format!("{} {unit}", 1 << (power % 10))
}

pub fn draw(comparisons: &[Comparison]) -> String {
    let points = comparisons.iter().flat_map(|comparison| &comparison.points);
    let last_power = (points.clone().map(|point| point.bytes.max(2).ilog2()))
        .max()
        .unwrap_or(1);
    let powers = points
        .flat_map(|point| [point.measured, point.simulated])
        .map(|time| time.max(1e-12).log10());
    let low = powers.clone().fold(f64::INFINITY, f64::min).floor();
    let high = powers.fold(low, f64::max).floor() + 1.0;
    let x = |bytes: u64| {
        (LEFT + (bytes.max(1) as f64).log2() / f64::from(last_power + 1) * (RIGHT - LEFT)).round()
    };
    let y = |time: f64| {
        (BOTTOM - (time.max(1e-12).log10() - low) / (high - low) * (BOTTOM - TOP)).round()
    };
    let label = |point: &Point| {
        let [measured, simulated] = [point.measured, point.simulated].map(Span::from_seconds);
        format!(
            "{} bytes: {measured} measured, {simulated} simulated",
            point.bytes
        )
    };
    let height = LEGEND_TOP + LEGEND_LINE * comparisons.len() as f64;
    document(html! {
        svg xmlns="http://www.w3.org/2000/svg" width="760" height=(height) font-family="sans-serif" font-size="12" {
            rect width="100%" height="100%" fill="#fff" {}
            text x=(LEFT) y="26" font-size="15" font-weight="bold" { "Time for each message: measured (dots) and simulated (lines)" }
            @for time in (low as i32..=high as i32).map(|power| 10f64.powi(power)) {
                path d={"M" (LEFT) " " (y(time)) "H" (RIGHT)} stroke="#e2e8f0" {}
                text x=(LEFT - 8.0) y=(y(time) + 4.0) text-anchor="end" { (Span::from_seconds(time).to_string()) }
            }
            @for power in (0..=last_power).step_by(2) {
                text x=(x(1 << power)) y=(BOTTOM + 20.0) text-anchor="middle" { (size_label(power)) }
            }
            @for (index, comparison) in comparisons.iter().enumerate() {
                @let (colour, legend) = (COLOURS[index % COLOURS.len()], LEGEND_TOP + LEGEND_LINE * index as f64);
                polyline fill="none" stroke=(colour) stroke-width="1.5"
                    points={ @for point in &comparison.points { (x(point.bytes)) "," (y(point.simulated)) " " } } {}
                @for point in &comparison.points {
                    circle cx=(x(point.bytes)) cy=(y(point.measured)) r="3" fill=(colour) { title { (label(point)) } }
                }
                circle cx=(LEFT) cy=(legend - 4.0) r="5" fill=(colour) {}
                text x=(LEFT + 14.0) y=(legend) {
                    (comparison.benchmark.to_string()) ", median error " (format!("{:.1}%", 100.0 * comparison.median_error())) " (" (comparison.file) ")"
                }
            }
        }
    }) + "\n"
}
