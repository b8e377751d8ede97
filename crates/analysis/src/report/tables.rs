//! The report's tables, each of its few largest rows.

use std::cmp::Reverse;

use maud::{Markup, html};
use smpi_coordinator::network::LinkUsage;
use smpi_mpi_core::time::Span;
use smpi_scenario::units::Bandwidth;

use super::{Report, bar, cost_part};
use crate::findings::{CallId, Cost, Step, ranked};
use crate::sources::split_source;
use crate::text::{grouped, percent, size};

const ROWS: usize = 10;
const LINK_ROWS: usize = 6;

type Place = (Cost, CallId, CallId);

fn place_of(step: &Step) -> Place {
    (step.cost, step.call, step.until)
}

fn power_of_two(bits: usize) -> String {
    let prefix = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"][bits / 10];
    format!("{} {prefix}B", 1 << (bits % 10))
}

/// The sizes that have so many bits.
pub(super) fn size_range(bits: usize) -> String {
    match bits {
        0 => "empty".into(),
        _ => format!("{} to under {}", power_of_two(bits - 1), power_of_two(bits)),
    }
}

impl Report<'_> {
    pub(super) fn critical_places(&self, wanted: impl Fn(&Step) -> bool) -> Vec<(Place, Span)> {
        let steps = self
            .findings
            .critical_path
            .iter()
            .filter(|(step, _)| wanted(step));
        ranked(steps.map(|(step, span)| (place_of(step), *span)))
    }

    pub(super) fn critical_steps(&self) -> Markup {
        let (places, total) = (self.critical_places(|_| true), self.findings.total);
        let notable = |(_, span): &&(Place, Span)| span.times(1000) >= total;
        let shown = places.iter().take(ROWS).take_while(notable).count();
        let rest = places[shown..]
            .iter()
            .fold(Span::ZERO, |sum, (_, span)| sum + *span);
        html! {
            table {
                tr { th { "What" } th { "Where" } th { "Who" } th.number { "Time" } th.number { "Share" } th.drawn {} }
                @for &(place @ (cost, call, until), span) in &places[..shown] {
                    @let (style, name, _) = cost_part(cost, span);
                    tr {
                        td.nowrap { (name) }
                        td { (self.place(cost, call, until)) }
                        td.nowrap { (self.who(place, span)) }
                        td.number { (span.to_string()) }
                        td.number { (percent(span, total)) }
                        td.drawn { (bar([(style, span.0)], total.0)) }
                    }
                }
                @if rest > Span::ZERO {
                    tr.note { td colspan="3" { "the rest" } td.number { (rest.to_string()) } td.number { (percent(rest, total)) } td {} }
                }
            }
            @if self.findings.calls.iter().all(|usage| usage.call.source.as_deref().and_then(|it| split_source(it).1).is_none()) {
                p.note { "Compile the program with " code { "-g" } " to see the file and line of each call." }
            }
        }
    }

    fn who(&self, place: Place, time: Span) -> String {
        let steps = self
            .findings
            .critical_path
            .iter()
            .filter(|(step, _)| place_of(step) == place);
        let pairs = ranked(steps.map(|(step, span)| ((step.process, step.peer), *span)));
        let ((process, peer), most) = pairs[0];
        let (leader, many) = match process == peer {
            true => (format!("rank {process}"), "ranks"),
            false => (format!("rank {process} → {peer}"), "pairs"),
        };
        match pairs.len() {
            1 => leader,
            _ if most.times(2) > time => format!("mostly {leader}"),
            count => format!("{} {many}", grouped(count as u64)),
        }
    }

    pub(super) fn sizes(&self) -> Markup {
        let sizes = &self.findings.sizes.0;
        let most = sizes
            .iter()
            .map(|traffic| traffic.messages)
            .max()
            .unwrap_or(0);
        html! {
            table {
                tr { th { "Size" } th.number { "Messages" } th.number { "Bytes" } th.drawn {} }
                @for (bits, traffic) in sizes.iter().enumerate().filter(|(_, traffic)| traffic.messages > 0) {
                    tr {
                        td { (size_range(bits)) }
                        td.number { (grouped(traffic.messages)) }
                        td.number { (size(traffic.bytes)) }
                        td.drawn { (bar([("transferring", traffic.messages)], most)) }
                    }
                }
            }
        }
    }

    pub(super) fn busiest_links(&self) -> Markup {
        let busy = |link: &LinkUsage| Span::from_seconds(link.bytes as f64 / link.bandwidth);
        let mut links: Vec<_> = self.links.iter().filter(|link| link.bytes > 0).collect();
        links.sort_by_key(|link| Reverse((busy(link), link.bytes)));
        let total = self.findings.total;
        html! {
            table {
                tr { th { "Link" } th.number { "Bandwidth" } th.number { "Bytes" } th.number { "Load" } th.drawn {} }
                @for link in links.into_iter().take(LINK_ROWS) {
                    tr {
                        td { (link.name) }
                        td.number { (Bandwidth(link.bandwidth).to_string()) }
                        td.number { (size(link.bytes)) }
                        td.number { (percent(busy(link), total)) }
                        td.drawn { (bar([("bandwidth", busy(link).min(total).0)], total.0)) }
                    }
                }
            }
        }
    }
}
