//! The report's pictures. Where there are too many ranks to draw, neighbours are drawn as one.

use std::fmt::Write;
use std::ops::Range;

use maud::{Markup, html};
use smpi_coordinator::timeline::Traffic;
use smpi_mpi_core::time::Span;

use super::{Report, activity_names, parts};
use crate::findings::{Activity, Breakdown, Limit};
use crate::plot::time_ticks;
use crate::text::{counted, percent, size};

const ROWS: usize = 16;
const ROW_HEIGHT: u64 = 18;
const TALL_ROW_HEIGHT: u64 = 34;
const LABEL_WIDTH: f64 = 124.0;
const TIMELINE_WIDTH: f64 = 836.0;
/// A row's parts are drawn in these many steps of its height.
const LEVELS: u64 = 40;

const CELLS: usize = 64;
const MATRIX_MARGIN: f64 = 56.0;
const MATRIX_SIDE: f64 = 380.0;

fn name(ranks: &Range<usize>) -> String {
    match ranks.len() {
        1 => format!("rank {}", ranks.start),
        _ => format!("ranks {}–{}", ranks.start, ranks.end - 1),
    }
}

impl Report<'_> {
    /// The rank to blame gets a row of its own.
    fn rows(&self) -> (Vec<Range<usize>>, Option<usize>) {
        let count = self.findings.ranks.len();
        let singled = match self.limit {
            Limit::LateRank { process, .. } => Some(process.index()),
            _ => None,
        };
        let mut cuts: Vec<usize> = (0..count)
            .step_by(count.div_ceil(ROWS))
            .chain([count])
            .collect();
        cuts.extend(singled.into_iter().flat_map(|rank| [rank, rank + 1]));
        cuts.sort_unstable();
        cuts.dedup();
        (
            cuts.windows(2).map(|pair| pair[0]..pair[1]).collect(),
            singled,
        )
    }

    pub(super) fn timeline(&self) -> Markup {
        let ((rows, singled), total) = (self.rows(), self.findings.total);
        let height = if rows.len() > ROWS / 2 {
            ROW_HEIGHT
        } else {
            TALL_ROW_HEIGHT
        };
        let bottom = rows.len() as u64 * (height + 2);
        let x = |time: Span| LABEL_WIDTH + TIMELINE_WIDTH * time.0 as f64 / total.0.max(1) as f64;
        html! {
            p.note {
                "What each rank does as time runs to the right, in the colours above. "
                "Colours on top of each other share that stretch of time."
                @if self.findings.whole.is_some() { " Times count from the start of the region." }
            }
            svg.timeline viewBox={"0 0 980 " (bottom + 22)} role="img" aria-label="Timeline of the ranks" {
                @for (row, ranks) in (0..).zip(&rows) {
                    @let top = row * (height + 2);
                    text.singled[singled == Some(ranks.start)] x=(LABEL_WIDTH - 8.0) y=(top + height / 2 + 4) text-anchor="end" { (name(ranks)) }
                    g transform={"translate(" (LABEL_WIDTH) " " (top + height) ") scale(1 -" (height as f64 / LEVELS as f64) ")"} {
                        (self.row(ranks))
                    }
                }
                rect.frame #frame width="0" height=(bottom - 2) {}
                @for tick in time_ticks(total) {
                    rect.other x=(x(tick).round()) y=(bottom) width="1" height="5" {}
                    text x=(x(tick).round().min(950.0)) y=(bottom + 18) text-anchor="middle" { (tick.to_string()) }
                }
            }
        }
    }

    fn row(&self, ranks: &Range<usize>) -> Markup {
        let (histories, total) = (&self.findings.ranks[ranks.clone()], self.findings.total);
        let slot = |slot: usize| {
            Breakdown::mean(
                histories
                    .iter()
                    .map(|history| history.slots.get(slot).unwrap_or(&Breakdown::NONE)),
            )
        };
        let slots: Vec<Breakdown> = (0..histories[0].slots.len()).map(slot).collect();
        let mean = Breakdown::mean(histories.iter().map(|history| &history.total));
        // Each area reaches down to the row's foot, and the next one is drawn over it.
        let outline = |top: usize| {
            let (mut path, mut start, mut last_level) = (String::from("M0 0"), 0, 0);
            for slot in &slots {
                let below = Activity::ALL[..=top]
                    .iter()
                    .map(|activity| slot[*activity].0 as f64);
                let level = (below.sum::<f64>() * LEVELS as f64 / slot.total().0.max(1) as f64)
                    .round() as u64;
                if std::mem::replace(&mut last_level, level) != level {
                    _ = write!(
                        path,
                        "H{:.1}V{level}",
                        TIMELINE_WIDTH * start as f64 / total.0 as f64
                    );
                }
                start += slot.total().0;
            }
            path + &format!("H{TIMELINE_WIDTH}V0Z")
        };
        html! {
            title { (name(ranks)) @for (_, name, span) in parts(&mean) { "\n" (percent(span, total)) " " (name) } }
            @for (top, activity) in Activity::ALL.into_iter().enumerate().rev() {
                @if mean[activity] > Span::ZERO {
                    path class=(activity_names(activity).0) shape-rendering="crispEdges" d=(outline(top)) {}
                }
            }
        }
    }

    pub(super) fn matrix(&self) -> Markup {
        let count = self.findings.ranks.len();
        let per_cell = count.div_ceil(CELLS);
        let side = count.div_ceil(per_cell);
        let mut cells = vec![Traffic::default(); side * side];
        for ((from, to), traffic) in &self.findings.pairs {
            let cell = &mut cells[from.index() / per_cell * side + to.index() / per_cell];
            *cell = [*cell, *traffic].into_iter().sum();
        }
        let most = cells.iter().map(|cell| cell.bytes).max().unwrap_or(0);
        let ranks = |cell: usize| cell * per_cell..count.min((cell + 1) * per_cell);
        let length = MATRIX_SIDE / side as f64;
        // The root keeps small amounts visible.
        let shade = |bytes: u64| 0.1 + 0.9 * (bytes as f64 / most.max(1) as f64).sqrt();
        let (middle, end) = (
            MATRIX_MARGIN + MATRIX_SIDE / 2.0,
            MATRIX_MARGIN + MATRIX_SIDE + 4.0,
        );
        html! {
            p.note {
                @if per_cell > 1 { "A square is " (per_cell) " senders by " (per_cell) " receivers. " }
                "The darkest stands for " (size(most)) ". Point at a square for its numbers."
            }
            svg.matrix viewBox={"0 16 " (end) " " (end - 16.0)} role="img" aria-label="Bytes from each rank to each" {
                text x=(middle) y="30" text-anchor="middle" { "to rank" }
                text transform={"translate(12 " (middle) ") rotate(-90)"} text-anchor="middle" { "from rank" }
                rect x=(MATRIX_MARGIN) y=(MATRIX_MARGIN) width=(MATRIX_SIDE) height=(MATRIX_SIDE) fill="#f6f7f9" {}
                @for cell in (0..side).step_by(side.div_ceil(8)) {
                    @let centre = (MATRIX_MARGIN + (cell as f64 + 0.5) * length).round();
                    text x=(centre) y=(MATRIX_MARGIN - 6.0) text-anchor="middle" { (cell * per_cell) }
                    text x=(MATRIX_MARGIN - 6.0) y=(centre + 4.0) text-anchor="end" { (cell * per_cell) }
                }
                g transform={"translate(" (MATRIX_MARGIN) " " (MATRIX_MARGIN) ") scale(" (length) ")"} shape-rendering="crispEdges" {
                    @for (index, cell) in cells.iter().enumerate().filter(|(_, cell)| cell.messages > 0) {
                        @let (from, to) = (index / side, index % side);
                        rect x=(to) y=(from) width="1" height="1" opacity=(format!("{:.2}", shade(cell.bytes))) {
                            title { (name(&ranks(from))) " to " (name(&ranks(to))) ": " (size(cell.bytes)) " in " (counted(cell.messages, "message")) }
                        }
                    }
                }
            }
        }
    }
}
