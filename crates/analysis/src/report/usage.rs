//! The tables of functions, call sites and ranks, which the reader can sort.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Span;

use super::tables::size_range;
use super::{Report, bar, parts};
use crate::findings::{Activity, Call, Cost, Sizes, Usage};
use crate::page::{self, sortable};
use crate::sources::short_source;
use crate::text::{counted, grouped, percent};

const MOST_SITES: usize = 500;
const MOST_RANKS: usize = 4096;
const TRAFFIC: [&str; 5] = [
    "Calls",
    "Messages sent",
    "Bytes sent",
    "Bytes received",
    "Sizes",
];
const TIMES: [&str; 3] = ["Transferring", "Late partner", "Share of the run"];

impl Report<'_> {
    pub(super) fn functions(&self) -> Markup {
        self.calls("functions", |call| (&call.function, None))
    }

    pub(super) fn sites(&self) -> Markup {
        self.calls("sites", |call| {
            (&call.function, Some(call.source.as_deref().unwrap_or("")))
        })
    }

    /// A row for each key: a function, and perhaps its place.
    fn calls(&self, id: &str, key: fn(&Call) -> (&str, Option<&str>)) -> Markup {
        let findings = self.findings;
        let mut rows = BTreeMap::<_, (Usage, Span)>::new();
        for call in &findings.calls[1..] {
            rows.entry(key(&call.call))
                .or_default()
                .0
                .merge(&call.usage);
        }
        for (step, span) in
            (findings.critical_path.iter()).filter(|it| it.0.cost != Cost::Computing)
        {
            (rows.entry(key(findings.call(step.call)))).and_modify(|row| row.1 += *span);
        }
        let mut rows = Vec::from_iter(rows);
        rows.retain(|(_, (usage, _))| usage.calls > 0 || usage.time.total() > Span::ZERO);
        rows.sort_by_key(|(_, (usage, _))| Reverse((usage.time.total(), usage.calls)));
        let names = &["Function", "Where"][..1 + usize::from(key(&Call::default()).1.is_some())];
        let headings = [names, &TRAFFIC, &TIMES, &["Of the critical path"]].concat();
        let body = html! { @for ((function, source), (usage, critical)) in rows.iter().take(MOST_SITES) {
            tr {
                td { code { (function) } }
                @if let Some(source) = source { td.place title=(source) { (short_source(source)) } }
                (self.traffic(usage))
                (page::time(findings.mean(usage.time[Activity::Transferring])))
                (page::time(findings.mean(usage.time[Activity::Waiting])))
                (self.share(findings.mean(usage.time.total())))
                (self.share(*critical))
            }
        } };
        html! {
            (sortable(id, &headings, names.len(), body))
            @if rows.len() > MOST_SITES { p.note { "The " (MOST_SITES) " of " (grouped(rows.len() as u64)) " that take the most time." } }
        }
    }

    pub(super) fn ranks(&self) -> Markup {
        let findings = self.findings;
        let mut shown = Vec::from_iter(0..findings.ranks.len());
        shown.sort_by_key(|rank| Reverse(findings.ranks[*rank].total.own()));
        shown.truncate(MOST_RANKS);
        shown.sort_unstable();
        let headings = [
            &["Rank", "Host"][..],
            &TRAFFIC,
            &["Computing"],
            &TIMES[..2],
            &["Time"],
        ]
        .concat();
        let body = html! { @for rank in shown.iter().copied() {
            @let time = &findings.ranks[rank].total;
            tr {
                td { (rank) }
                td { (self.network.host_name(self.network.host_of(ProcessId(rank as u32)))) }
                (self.traffic(&findings.usage[rank]))
                @for activity in &Activity::ALL[..3] { (page::time(time[*activity])) }
                td data-value=(time.own().0) { (bar(parts(time).map(|(style, _, span)| (style, span.0)), findings.total.0)) }
            }
        } };
        html! {
            (sortable("ranks", &headings, 2, body))
            @if shown.len() < findings.ranks.len() { p.note { "The " (grouped(MOST_RANKS as u64)) " ranks that compute the most." } }
        }
    }

    fn share(&self, span: Span) -> Markup {
        page::number(span.0 as f64, &percent(span, self.findings.total))
    }

    fn traffic(&self, usage: &Usage) -> Markup {
        let sent = usage.sent.total();
        html! {
            (page::count(usage.calls)) (page::count(sent.messages))
            (page::bytes(sent.bytes)) (page::bytes(usage.received.total().bytes))
            (self.histogram(if sent.messages > 0 { &usage.sent } else { &usage.received }))
        }
    }

    /// All have the same axis, from the run's smallest size to its largest. It sorts by the mean.
    fn histogram(&self, Sizes(sizes): &Sizes) -> Markup {
        const LEVELS: u64 = 14;
        let all = &self.findings.sizes.0;
        let first = all.iter().position(|it| it.messages > 0).unwrap_or(0);
        let most = sizes.iter().map(|it| it.messages).max().unwrap_or(0);
        let used = || sizes.iter().enumerate().filter(|(_, it)| it.messages > 0);
        let total = sizes
            .iter()
            .copied()
            .sum::<smpi_coordinator::timeline::Traffic>();
        html! {
            td.number data-value=(total.bytes / total.messages.max(1)) { @if most > 0 {
                svg.histogram viewBox={(first) " -" (LEVELS) " " ((all.len() - first).max(8)) " " (LEVELS)} preserveAspectRatio="none" {
                    title { @for (bits, it) in used() { (size_range(bits)) ": " (counted(it.messages, "message")) "\n" } }
                    path d={ @for (bits, it) in used() { "M" (bits) " 0v-" ((LEVELS * it.messages).div_ceil(most).max(2)) "h.9V0z" } } {}
                }
            } }
        }
    }
}
