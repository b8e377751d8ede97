//! One self-contained page that says where a run's time went.
//!
//! Every picture and table has a greatest size, so the page does not grow with the run.

mod charts;
mod links;
mod tables;
mod usage;
mod words;
mod zoom;

use maud::{Markup, html};
use smpi_coordinator::network::{LinkUsage, Network};
use smpi_mpi_core::time::Span;

use self::links::Links;
use crate::findings::{Activity, Breakdown, Cost, Findings, Limit, Window};
use crate::page::page;
use crate::subject::Subject;
use crate::text::{counted, percent, share, size};

pub struct Report<'a> {
    subject: &'a Subject,
    findings: &'a Findings,
    network: &'a Network,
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
        network: &'a Network,
        failure: Option<&'a str>,
        warnings: &'a [String],
    ) -> Self {
        let links = Links::new(findings, network);
        Self {
            limit: findings.limit(&links.usage, |from, to| links.route(from, to)),
            links: links.usage,
            network,
            subject,
            findings,
            failure,
            warnings,
        }
    }

    pub fn page(&self, excerpt: &Window) -> String {
        let findings = self.findings;
        let traffic = findings.sizes.total();
        let body = html! {
            p.note {
                code { (format!("{:.300}", self.subject.command)) }
                " · " (counted(findings.ranks.len() as u64, "rank"))
                " · " (self.subject.network.describe())
                " · " (counted(traffic.messages, "message")) " (" (size(traffic.bytes)) ")"
                @if let Some(whole) = findings.whole { " · a region of a run of " (whole.to_string()) }
            }
            (self.answer())
            (self.whole("breakdown", &parts(&findings.breakdown())))

            h2 { "Timeline" }
            (self.timeline())
            (self.zoom(excerpt))

            h2 { "Critical path" }
            p.note {
                "The chain of computing and messages that decides when the run ends. "
                "The run gets shorter only if something on it does."
            }
            (self.whole("critical-path", &COSTS.map(|cost| cost_part(cost, findings.critical_time(cost)))))
            (self.critical_steps())

            h2 { "MPI functions" }
            p.note {
                "Times are the average rank's, and counts those of all ranks. Here and on the critical path, "
                "a message's time counts for the call that waits for it. Click a heading to sort."
            }
            (self.functions())
            h2 { "Call sites" }
            (self.sites())
            h2 { "Ranks" }
            (self.ranks())
            @if traffic.messages > 0 {
                .columns {
                    section { h2 { "Who sends how much to whom" } (self.matrix()) }
                    section {
                        h2 { "Message sizes" }
                        p.note { "With the messages that collectives are made of." }
                        (self.sizes())
                        h2 { "Busiest links" }
                        p.note { "At a load of 100%, a link is full all the time." }
                        (self.busiest_links())
                    }
                }
            }
        };
        page(&format!("smpi report: {}", self.subject.command), body)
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
