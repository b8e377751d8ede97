//! One self-contained page that says where a run's time went.
//!
//! Every picture and table has a greatest size, so the page does not grow with the run.

mod charts;
mod tables;
mod words;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use smpi_coordinator::network::{LinkUsage, Network};
use smpi_coordinator::timeline::Traffic;
use smpi_mpi_core::time::{Moment, Span};

pub use self::charts::time_ticks;
use crate::findings::{Activity, Breakdown, Cost, Findings, Limit};
use crate::subject::Subject;
use crate::text::{counted, document};

pub struct Report<'a> {
    subject: &'a Subject,
    findings: &'a Findings,
    links: Vec<LinkUsage>,
    limit: Limit,
    failure: Option<&'a str>,
    warnings: &'a [String],
}

/// One part of a bar: its style, its name and its length.
type Part = (&'static str, &'static str, Span);

const COSTS: [Cost; 6] = [
    Cost::Computing,
    Cost::Latency,
    Cost::Bandwidth,
    Cost::Overhead,
    Cost::Polling,
    Cost::Elsewhere,
];

fn activity_names(activity: Activity) -> (&'static str, &'static str) {
    match activity {
        Activity::Computing => ("computing", "computing"),
        Activity::Transferring => ("transferring", "transferring"),
        Activity::Waiting => ("waiting", "waiting for a late partner"),
        Activity::Elsewhere => ("other", "sleeping or idle"),
    }
}

fn cost_part(cost: Cost, span: Span) -> Part {
    match cost {
        Cost::Computing => ("computing", "computing", span),
        Cost::Latency => ("latency", "latency", span),
        Cost::Bandwidth => ("bandwidth", "moving bytes", span),
        Cost::Overhead => ("overhead", "CPU overhead", span),
        Cost::Polling => ("waiting", "polling in vain", span),
        Cost::Elsewhere => ("other", "sleeping or idle", span),
    }
}

fn parts(breakdown: &Breakdown) -> [Part; 4] {
    Activity::ALL.map(|activity| {
        let (style, name) = activity_names(activity);
        (style, name, breakdown[activity])
    })
}

fn share(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

fn percent(part: Span, whole: Span) -> String {
    match share(part.0, whole.0) {
        share if share > 0.0 && share < 0.5 => "<1%".into(),
        share => format!("{share:.0}%"),
    }
}

/// Three digits, with a decimal prefix.
fn size(bytes: u64) -> String {
    let rounded = format!("{:.2e}", bytes as f64).parse().unwrap_or(0.0);
    smpi_scenario::units::with_prefix(rounded, "B")
}

fn bar(parts: impl IntoIterator<Item = (&'static str, u64)>, whole: u64) -> Markup {
    html! {
        .bar { @for (style, part) in parts { @if part > 0 {
            span class=(style) style=(format!("width:{:.2}%", share(part, whole))) {}
        } } }
    }
}

impl<'a> Report<'a> {
    pub fn new(
        subject: &'a Subject,
        findings: &'a Findings,
        network: &Network,
        failure: Option<&'a str>,
        warnings: &'a [String],
    ) -> Self {
        let links = network.link_usage_until(Moment::START + findings.total);
        let route = |from, to| network.route_links(from, to).unwrap_or_default();
        Self {
            limit: findings.limit(&links, route),
            subject,
            findings,
            links,
            failure,
            warnings,
        }
    }

    pub fn page(&self) -> String {
        let findings = self.findings;
        let traffic = findings.sizes.iter().copied().sum::<Traffic>();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "smpi report: " (self.subject.command) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    p.note {
                        code { (format!("{:.300}", self.subject.command)) }
                        " · " (counted(findings.ranks.len() as u64, "rank"))
                        " · " (self.subject.network.describe())
                        " · " (counted(traffic.messages, "message")) " (" (size(traffic.bytes)) ")"
                    }
                    (self.answer())
                    (self.whole("breakdown", &parts(&findings.breakdown())))

                    h2 { "Timeline" }
                    (self.timeline())

                    h2 { "Critical path" }
                    p.note {
                        "The chain of computing and messages that decides when the run ends. "
                        "The run gets shorter only if something on it does."
                    }
                    (self.whole("critical-path", &COSTS.map(|cost| cost_part(cost, findings.critical_time(cost)))))
                    (self.critical_steps())

                    @if traffic.messages > 0 {
                        h2 { "Time by MPI function" }
                        p.note { "Times are the average rank's, and messages those of all ranks. A nonblocking call's time shows in the call that waits for it." }
                        (self.functions())
                        .columns {
                            section { h2 { "Who sends how much to whom" } (self.matrix()) }
                            section {
                                h2 { "Message sizes" }
                                p.note { "With the messages that collectives are made of." }
                                (self.sizes())
                                h2 { "Busiest links" }
                                p.note { "At a load of 100%, a link is full for the whole run." }
                                (self.busiest_links())
                            }
                        }
                    }
                }
            }
        };
        document(page)
    }

    /// A bar of parts that add up to the run's time. Scripts find each part's picoseconds in it.
    fn whole(&self, id: &str, parts: &[Part]) -> Markup {
        let total = self.findings.total;
        html! {
            .whole id=(id) {
                (bar(parts.iter().map(|(style, _, span)| (*style, span.0)), total.0))
                .legend { @for (style, name, span) in parts { @if *span > Span::ZERO {
                    span class=(style) data-picoseconds=(span.0) {
                        i {} b { (percent(*span, total)) } " " (name) " " small { (span.to_string()) }
                    }
                } } }
            }
        }
    }
}
