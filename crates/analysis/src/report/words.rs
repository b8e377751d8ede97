//! The answer, in words.

use maud::{Markup, html};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Span;
use smpi_scenario::units::Bandwidth;

use super::Report;
use crate::findings::{Activity, CallId, Cost, Limit};
use crate::page;
use crate::sources::short_source;
use crate::text::percent;

impl Report<'_> {
    pub(super) fn answer(&self) -> Markup {
        let (total, mean) = (self.findings.total, self.findings.breakdown());
        let (limit, reason) = self.explain_limit();
        html! {
            h1 #answer {
                @if self.failure.is_some() { "Ends early, after " } @else if self.findings.whole.is_some() { "The region takes " } @else { "Takes " }
                (total.to_string()) @if !limit.is_empty() { ", limited by " (limit) }
            }
            @if let Some(failure) = self.failure {
                p.failure { "The job did not finish, so this page goes only as far as it got: " (format!("{failure:.4000}")) }
            }
            (page::warnings(self.warnings))
            p.answer { (reason) }
            @if total > Span::ZERO {
                p {
                    "The average rank spends " (percent(mean[Activity::Computing], total))
                    " of this simulated time computing, " (percent(mean[Activity::Transferring], total))
                    " transferring, and " (percent(mean[Activity::Waiting], total)) " waiting for a late partner."
                }
            }
        }
    }

    pub(super) fn call(&self, id: CallId) -> Markup {
        let call = self.findings.call(id);
        html! {
            @if id == CallId::default() { "the start" } @else { code { (call.function) } }
            @if let Some(source) = &call.source {
                " " span.note title=(source) { "(" (short_source(source)) ")" }
            }
        }
    }

    /// Where time of this kind is spent.
    pub(super) fn place(&self, cost: Cost, call: CallId, until: CallId) -> Markup {
        html! {
            @match cost {
                Cost::Computing => { "between " (self.call(call)) " and " (self.call(until)) }
                Cost::Elsewhere => { "at " (self.call(call)) }
                _ => {
                    "in " (self.call(call))
                    @if until != call { ", for " (self.call(until)) }
                }
            }
        }
    }

    fn main_place(&self, cost: Cost, process: Option<ProcessId>) -> Markup {
        let places = self.critical_places(|step| {
            step.cost == cost && process.is_none_or(|it| it == step.process)
        });
        html! { @if let Some(((_, call, until), _)) = places.first() { (self.place(cost, *call, *until)) } }
    }

    fn explain_limit(&self) -> (String, Markup) {
        let (findings, total) = (self.findings, self.findings.total);
        if findings.pairs.is_empty() && findings.ranks.len() > 1 && self.failure.is_none() {
            let reason = html! {
                "The ranks sent no MPI message, so this run says nothing about the network. "
                "If they exchange data over sockets of their own, that traffic is not simulated."
            };
            return (String::new(), reason);
        }
        match &self.limit {
            Limit::Nothing => (
                String::new(),
                html! { "Nothing in this run takes simulated time." },
            ),
            &Limit::LateRank {
                process,
                cost,
                usual,
            } => {
                let own = findings.ranks[process.index()].total.own();
                let verb = if cost == Cost::Computing {
                    "computes"
                } else {
                    "is busy or asleep"
                };
                let reason = html! {
                    "Rank " (process.0) " " (verb) " for " (own.to_string()) ", against " (usual.to_string())
                    " for a typical rank, mostly " (self.main_place(cost, Some(process)))
                    ". A faster network would not change that: even out the work."
                };
                (format!("rank {process}, which is late"), reason)
            }
            &Limit::Imbalance(cost) => {
                let reason = html! {
                    "Some ranks have more to do than others, mostly " (self.main_place(cost, None))
                    ". The critical path has " (findings.critical_time(cost).to_string()) " of that, but the average rank only "
                    (findings.breakdown().own().to_string()) ". Even out the work, or synchronise less often."
                };
                ("uneven work".into(), reason)
            }
            Limit::Noise => {
                let reason = html! {
                    "About " (findings.noise.to_string()) " of this time comes from measuring many ranks on few real cores. "
                    "Some ranks wait for others, but this run cannot tell whether they would on a real machine. Run it with "
                    code { "--precise" } "."
                };
                ("noise in the measuring".into(), reason)
            }
            Limit::Spread { cost, links } => {
                let (limit, what, advice) = match cost {
                    Cost::Computing => (
                        "computing",
                        "Computing",
                        "Faster code or more ranks would help most.",
                    ),
                    Cost::Latency => (
                        "latency",
                        "The latency of messages",
                        "Fewer rounds of messages or a lower latency would help most.",
                    ),
                    Cost::Bandwidth => (
                        "bandwidth",
                        "Moving bytes",
                        "Less data or more bandwidth would help most.",
                    ),
                    Cost::Overhead => (
                        "the CPU cost of messages",
                        "Sending and receiving",
                        "Fewer messages would help most.",
                    ),
                    Cost::Polling => ("polling", "Polling or waiting in vain", ""),
                    Cost::Elsewhere => ("sleeping", "Sleeping", ""),
                };
                let network =
                    findings.critical_time(Cost::Latency) + findings.critical_time(Cost::Bandwidth);
                let reason = html! {
                    (what) " makes up " (percent(findings.critical_time(*cost), total))
                    " of the critical path, mostly " (self.main_place(*cost, None))
                    @for (index, link) in links.iter().map(|link| &self.links[*link]).enumerate() {
                        @if index == 0 { ", and above all on link " } @else { " and " }
                        b { (link.name) } " ("
                        @if *cost == Cost::Latency { (link.latency.to_string()) } @else { (Bandwidth(link.bandwidth).to_string()) }
                        ")"
                    }
                    ". " (advice)
                    @if *cost == Cost::Computing { " A faster network could save at most " (percent(network, total)) "." }
                };
                match &links[..] {
                    [link] => (
                        format!("the {limit} of link {}", self.links[*link].name),
                        reason,
                    ),
                    _ => (limit.into(), reason),
                }
            }
        }
    }
}
