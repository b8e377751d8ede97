//! Charts as SVG, for files and for pages.

mod bars;
mod lines;

use maud::{Markup, html};
use smpi_mpi_core::time::Span;

pub use self::bars::{Bar, Bars};
pub use self::lines::{Line, Lines};
use crate::text::document;

const WIDTH: f64 = 820.0;
const MARGIN: f64 = 20.0;
/// Of an average character.
const LETTER: f64 = 6.7;
const FAINT: &str = "#4a5568";

/// One chart, and its height.
pub struct Panel(Markup, f64);

/// The panels below one another.
pub fn picture(panels: impl IntoIterator<Item = Panel>) -> Markup {
    let mut height = 0.0;
    let panels = html! { @for Panel(chart, own) in panels {
        g transform={"translate(0 " (height) ")"} { (chart) }
        ({ height += own; "" })
    } };
    html! {
        svg.plot xmlns="http://www.w3.org/2000/svg" width=(WIDTH) height=(height) viewBox={"0 0 " (WIDTH) " " (height)}
            font-family="sans-serif" font-size="12" role="img" {
            rect width="100%" height="100%" fill="#fff" {}
            (panels)
        }
    }
}

pub fn file(panels: impl IntoIterator<Item = Panel>) -> String {
    document(picture(panels)) + "\n"
}

/// Round times from zero up to `end`.
pub fn time_ticks(end: Span) -> impl Iterator<Item = Span> {
    let step = round_numbers().find(|step| end.0 / step < 8);
    let step = step.unwrap_or(u64::MAX);
    (0..=end.0 / step).map(move |tick| Span(tick * step))
}

fn round_numbers() -> impl DoubleEndedIterator<Item = u64> {
    (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)))
}

fn heading(title: &str) -> Markup {
    html! { text x=(MARGIN) y="26" font-size="15" font-weight="bold" { (title) } }
}

fn width_of(text: &str) -> f64 {
    text.chars().count() as f64 * LETTER
}

/// Each entry has a name, a colour and a pattern of dashes. Gives the rows, and where they end.
fn legend<'a>(entries: impl Iterator<Item = (&'a str, &'a str, &'a str)>) -> (Markup, f64) {
    let (mut x, mut y, mut rows) = (MARGIN, 48.0, Vec::new());
    for (name, colour, dashes) in entries.filter(|(name, ..)| !name.is_empty()) {
        let width = width_of(name) + 50.0;
        if x > MARGIN && x + width > WIDTH {
            (x, y) = (MARGIN, y + 18.0);
        }
        rows.push(html! {
            path d={"M" (x.round()) " " (y - 4.0) "h24"} stroke=(colour) stroke-dasharray=(dashes)
                stroke-width=(if dashes == "none" { 6 } else { 2 }) {}
            text x=((x + 30.0).round()) y=(y) { (name) }
        });
        x += width;
    }
    let end = if rows.is_empty() { 40.0 } else { y + 14.0 };
    (html! { @for row in rows { (row) } }, end)
}
