//! Times as lines, with their values wherever there is room.

use maud::html;
use smpi_mpi_core::time::Span;

use super::{FAINT, Panel, WIDTH, heading, legend, round_numbers, time_ticks, width_of};
use crate::text::COLOURS;

const DASHES: [&str; 3] = ["none", "7 4", "2 3"];
const LEFT: f64 = 80.0;
const INSET: f64 = 40.0;
const RIGHT: f64 = WIDTH - 20.0;
const HEIGHT: f64 = 280.0;
const MOST_TICKS: usize = 9;

/// Places along the axis run from 0 to 1.
pub struct Lines {
    pub title: String,
    pub axis: String,
    pub ticks: Vec<(f64, String)>,
    pub lines: Vec<Line>,
    /// Upright lines, each with a text.
    pub marks: Vec<(f64, String)>,
    pub is_logarithmic: bool,
}

pub struct Line {
    pub name: String,
    pub points: Vec<(f64, Span)>,
    /// It is only for comparison, and has no values.
    pub is_guide: bool,
}

/// The texts that have been placed, each by its middle and its width.
#[derive(Default)]
struct Room(Vec<(f64, f64, f64)>);

impl Room {
    fn take(&mut self, x: f64, y: f64, width: f64) -> bool {
        let is_clear = |(other_x, other_y, other): &(f64, f64, f64)| {
            (x - other_x).abs() > (width + other) / 2.0 + 4.0 || (y - other_y).abs() >= 14.0
        };
        let is_free = self.0.iter().all(is_clear);
        self.0.extend(is_free.then_some((x, y, width)));
        is_free
    }
}

impl Lines {
    fn time_ticks(&self, fastest: Span, slowest: Span) -> Vec<Span> {
        if !self.is_logarithmic {
            return time_ticks(slowest).collect();
        }
        let low = round_numbers().rfind(|it| *it <= fastest.0).unwrap_or(1);
        let high = round_numbers()
            .find(|it| *it >= slowest.0)
            .unwrap_or(u64::MAX);
        let mut ticks: Vec<_> = round_numbers()
            .filter(|it| (low..=high).contains(it))
            .collect();
        if ticks.len() > MOST_TICKS {
            ticks.retain(|tick| 10u64.pow(tick.ilog10()) == *tick);
        }
        ticks.into_iter().map(Span).collect()
    }

    pub fn draw(&self) -> Panel {
        let times = || (self.lines.iter()).flat_map(|line| line.points.iter().map(|it| it.1));
        let (fastest, slowest) = (
            times().min().unwrap_or_default(),
            times().max().unwrap_or_default(),
        );
        let ticks = self.time_ticks(fastest, slowest);
        let scale = |time: Span| match self.is_logarithmic {
            true => (time.0.max(1) as f64).ln(),
            false => time.0 as f64,
        };
        let low = scale(ticks.iter().fold(fastest, |low, tick| low.min(*tick)));
        let high = scale(ticks.iter().fold(slowest, |high, tick| high.max(*tick)));
        let style = |number: usize| match self.lines[number].is_guide {
            true => ("#a0aec0", DASHES[1]),
            false => (
                COLOURS[number % COLOURS.len()],
                DASHES[number / COLOURS.len() % DASHES.len()],
            ),
        };
        let entries = (0..)
            .zip(&self.lines)
            .map(|(number, line)| (&*line.name, style(number).0, style(number).1));
        let (legend, top) = legend(entries);
        let (top, bottom) = (top + 22.0, top + 22.0 + HEIGHT);
        let x = |place: f64| (LEFT + INSET + place * (RIGHT - LEFT - 2.0 * INSET)).round();
        let y =
            |time: Span| (bottom - HEIGHT * (scale(time) - low) / (high - low).max(1e-9)).round();

        let mut room = Room::default();
        let mut texts = Vec::new();
        for (place, label) in &self.ticks {
            if room.take(x(*place), bottom + 34.0, width_of(label)) {
                texts.push((x(*place), bottom + 34.0, FAINT, label.clone()));
            }
        }
        for (row, (place, text)) in self.marks.iter().enumerate() {
            let shift = (width_of(text) / 2.0 + 4.0) * if *place < 0.5 { 1.0 } else { -1.0 };
            let (x, y) = ((x(*place) + shift).round(), top + 12.0 + 16.0 * row as f64);
            room.take(x, y, width_of(text));
            texts.push((x, y, FAINT, text.clone()));
        }
        // The slowest goes first, and so gets the place above its point.
        let drawn = (0..).zip(&self.lines).filter(|(_, line)| !line.is_guide);
        let mut points: Vec<_> = drawn
            .flat_map(|(number, line)| line.points.iter().map(move |it| (number, *it)))
            .collect();
        points.sort_by_key(|(_, (_, time))| std::cmp::Reverse(*time));
        (room.0).extend(
            points
                .iter()
                .map(|(_, (place, time))| (x(*place), y(*time) + 4.0, 4.0)),
        );
        for (number, (place, time)) in &points {
            let (text, x) = (time.to_string(), x(*place));
            let mut heights = [y(*time) - 10.0, y(*time) + 18.0].into_iter();
            let height = heights.find(|height| room.take(x, *height, width_of(&text)));
            texts.extend(height.map(|height| (x, height, style(*number).0, text)));
        }

        let chart = html! {
            (heading(&self.title)) (legend)
            @for tick in ticks {
                path d={"M" (LEFT) " " (y(tick)) "H" (RIGHT)} stroke="#e2e8f0" {}
                text x=(LEFT - 8.0) y=(y(tick) + 4.0) text-anchor="end" fill=(FAINT) { (tick.to_string()) }
            }
            @for (place, _) in &self.marks {
                path d={"M" (x(*place)) " " (top) "V" (bottom)} stroke="#a0aec0" stroke-dasharray="3 3" {}
            }
            @for (number, line) in self.lines.iter().enumerate() {
                polyline fill="none" stroke=(style(number).0) stroke-width="2" stroke-dasharray=(style(number).1)
                    points={ @for (place, time) in &line.points { (x(*place)) "," (y(*time)) " " } } {}
            }
            @for (number, (place, time)) in points {
                circle cx=(x(place)) cy=(y(time)) r="4" fill=(style(number).0) { title { (self.lines[number].name) " " (time.to_string()) } }
            }
            @for (x, y, colour, text) in texts {
                text x=(x) y=(y) text-anchor="middle" fill=(colour) stroke="#fff" stroke-width="3" paint-order="stroke" { (text) }
            }
            text x=((LEFT + RIGHT) / 2.0) y=(bottom + 54.0) text-anchor="middle" font-weight="bold" { (self.axis) }
        };
        Panel(chart, bottom + 68.0)
    }
}
