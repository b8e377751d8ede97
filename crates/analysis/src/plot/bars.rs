//! Bars that lie below one another, each with its label and its value.

use maud::html;

use super::{MARGIN, Panel, WIDTH, heading, legend, width_of};

const ROW: f64 = 24.0;
const MOST_LETTERS: usize = 56;
/// A narrower part has no room for its share.
const LABELLED_WIDTH: f64 = 34.0;

pub struct Bars {
    pub title: String,
    /// The name and the colour of each part.
    pub parts: Vec<(&'static str, &'static str)>,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub label: String,
    /// In shares of the full width.
    pub parts: Vec<f64>,
    pub value: String,
}

impl Bars {
    pub fn draw(&self) -> Panel {
        let label = |bar: &Bar| match bar.label.chars().count() > MOST_LETTERS {
            true => format!("{:.1$}…", bar.label, MOST_LETTERS - 1),
            false => bar.label.clone(),
        };
        let widest = |width: &dyn Fn(&Bar) -> f64| self.bars.iter().map(width).fold(0.0, f64::max);
        let left = (MARGIN + widest(&|bar| width_of(&label(bar))) + 10.0).round();
        let full = WIDTH - MARGIN - left - widest(&|bar| width_of(&bar.value)) - 8.0;
        let (legend, top) = legend(
            self.parts
                .iter()
                .map(|(name, colour)| (*name, *colour, "none")),
        );
        let chart = html! {
            (heading(&self.title)) (legend)
            @for (row, bar) in self.bars.iter().enumerate() {
                @let y = top + ROW * row as f64;
                @let start = |part: usize| left + full * bar.parts[..part].iter().sum::<f64>();
                @let is_divided = bar.parts.iter().filter(|part| **part > 0.0).count() > 1;
                text x=(left - 8.0) y=(y + 14.0) text-anchor="end" { (label(bar)) title { (bar.label) } }
                @for (part, (share, (_, colour))) in bar.parts.iter().zip(&self.parts).enumerate().filter(|(_, (share, _))| **share > 0.0) {
                    rect x=(start(part).round()) y=(y) width=((full * share).ceil()) height=(ROW - 5.0) fill=(colour) {}
                    @if is_divided && full * share >= LABELLED_WIDTH {
                        text x=((start(part) + full * share / 2.0).round()) y=(y + 14.0) text-anchor="middle" {
                            (format!("{:.0}%", 100.0 * share / bar.parts.iter().sum::<f64>()))
                        }
                    }
                }
                text x=((start(bar.parts.len()) + 8.0).round()) y=(y + 14.0) { (bar.value) }
            }
        };
        Panel(chart, top + ROW * self.bars.len() as f64 + 14.0)
    }
}
