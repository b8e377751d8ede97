//! Reads the critical path for what limits the run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use smpi_coordinator::network::LinkUsage;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Span;

use super::{Activity, Cost, Findings, Step};

/// Work that takes this many times as long as is usual stands out.
const STANDS_OUT: f64 = 1.2;
/// A link with this share of the critical path's latency or transfer time is worth naming.
const NOTABLE_SHARE: f64 = 0.3;

#[derive(Clone, Debug, PartialEq)]
pub enum Limit {
    /// The run took no time.
    Nothing,
    /// One rank computes or sleeps much longer than the median of the others.
    LateRank {
        process: ProcessId,
        cost: Cost,
        usual: Span,
    },
    /// Several ranks are late, together or by turns.
    Imbalance(Cost),
    /// Ranks are late, but noise in measuring them may be all that makes them so.
    Noise,
    /// The links, as indices of their usage, with most of a latency or a bandwidth cost.
    Spread { cost: Cost, links: Vec<usize> },
}

/// Sums spans by key, the longest first.
pub fn ranked<K: Ord>(spans: impl IntoIterator<Item = (K, Span)>) -> Vec<(K, Span)> {
    let mut sums: BTreeMap<K, Span> = BTreeMap::new();
    for (key, span) in spans {
        *sums.entry(key).or_default() += span;
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, span)| Reverse(*span));
    sums
}

impl Findings {
    pub fn critical_time(&self, cost: Cost) -> Span {
        self.critical_steps(cost)
            .fold(Span::ZERO, |sum, (_, span)| sum + span)
    }

    /// `route` gives the links from one rank to another, as indices into `links`.
    pub fn limit(
        &self,
        links: &[LinkUsage],
        mut route: impl FnMut(ProcessId, ProcessId) -> Vec<usize>,
    ) -> Limit {
        let costs = ranked(
            self.critical_path
                .iter()
                .map(|(step, span)| (step.cost, *span)),
        );
        let Some(&(cost, time)) = costs.first() else {
            return Limit::Nothing;
        };
        let mut blamed = Vec::new();
        match cost {
            Cost::Computing | Cost::Elsewhere => {
                if let Some(limit) = self.unevenness(cost, time) {
                    return limit;
                }
            }
            Cost::Latency | Cost::Bandwidth => {
                let pair = |(step, span): (Step, Span)| ((step.process, step.peer), span);
                for ((from, to), span) in ranked(self.critical_steps(cost).map(pair)) {
                    blamed.extend(share_out(cost, span, &route(from, to), links));
                }
            }
            Cost::Overhead | Cost::Polling => {}
        }
        let notable = ranked(blamed)
            .into_iter()
            .filter(|(_, span)| *span >= time.scaled(NOTABLE_SHARE));
        Limit::Spread {
            cost,
            links: notable.map(|(link, _)| link).collect(),
        }
    }

    fn critical_steps(&self, cost: Cost) -> impl Iterator<Item = (Step, Span)> {
        let steps = self.critical_path.iter().copied();
        steps.filter(move |(step, _)| step.cost == cost)
    }

    fn unevenness(&self, cost: Cost, time: Span) -> Option<Limit> {
        let by_rank = |(step, span): (Step, Span)| (step.process, span);
        let &(process, share) = ranked(self.critical_steps(cost).map(by_rank)).first()?;
        let mut others: Vec<Span> = self.ranks.iter().map(|rank| rank.total.own()).collect();
        let own = others.swap_remove(process.index());
        others.sort_unstable();
        let usual = *others.get(others.len() / 2)?;
        // The estimate of the noise may be half of the truth.
        let noise = match cost {
            Cost::Computing => self.noise.times(2),
            _ => Span::ZERO,
        };
        if share.times(2) > time && own > usual.scaled(STANDS_OUT) + noise {
            return Some(Limit::LateRank {
                process,
                cost,
                usual,
            });
        }
        let mean = self.breakdown();
        let waits = mean[Activity::Waiting] > Span::ZERO;
        let even = mean.own().scaled(STANDS_OUT);
        (waits && time > even).then_some(match time > even + noise {
            true => Limit::Imbalance(cost),
            false => Limit::Noise,
        })
    }
}

/// Each link has its part in a route's latency, but only the busiest one limits its bandwidth.
fn share_out(cost: Cost, span: Span, route: &[usize], links: &[LinkUsage]) -> Vec<(usize, Span)> {
    if cost == Cost::Bandwidth {
        let load = |link: usize| links[link].bytes as f64 / links[link].bandwidth;
        let busiest = (route.iter().copied()).max_by(|a, b| load(*a).total_cmp(&load(*b)));
        return busiest.map(|link| (link, span)).into_iter().collect();
    }
    let latency = |link: &usize| links[*link].latency.0 as f64;
    let total = route.iter().map(latency).sum::<f64>().max(1.0);
    let part = |link: &usize| (*link, span.scaled(latency(link) / total));
    route.iter().map(part).collect()
}
