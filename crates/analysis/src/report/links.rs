//! The links as the report shows them: with the region's bytes, and with one inside each host.

use rustc_hash::FxHashMap;
use smpi_coordinator::network::{LinkUsage, Network};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::{Moment, Span};

use crate::findings::Findings;

/// The simulation has one link for all hosts that have no loopback of their own, and never shares it.
const COMMON_LOOPBACK: &str = "loopback";

pub(super) struct Links<'a> {
    pub usage: Vec<LinkUsage>,
    network: &'a Network,
    inside: FxHashMap<u32, usize>,
}

impl<'a> Links<'a> {
    pub fn new(findings: &Findings, network: &'a Network) -> Self {
        let end = Moment::START + findings.whole.unwrap_or(findings.total);
        let (usage, inside) = (network.link_usage_until(end), FxHashMap::default());
        let mut links = Self {
            usage,
            network,
            inside,
        };
        let simulated = links.usage.len();
        for link in &mut links.usage {
            if findings.whole.is_some() || link.name == COMMON_LOOPBACK {
                link.bytes = 0;
            }
        }
        let mut pairs: Vec<_> = findings.pairs.iter().collect();
        pairs.sort_unstable_by_key(|(pair, _)| **pair);
        for (&(from, to), traffic) in pairs {
            let is_inside = network.host_of(from) == network.host_of(to);
            if is_inside {
                links.add_inside(from);
            }
            if is_inside || findings.whole.is_some() {
                for link in links.route(from, to) {
                    if link >= simulated || findings.whole.is_some() {
                        links.usage[link].bytes += traffic.bytes;
                    }
                }
            }
        }
        links
    }

    fn add_inside(&mut self, process: ProcessId) {
        let host = self.network.host_of(process);
        if self.inside.contains_key(&host) {
            return;
        }
        let route = self.route(process, process);
        let common = route.first().map(|link| &self.usage[*link]);
        let (bandwidth, latency) = match (&self.network.model().cluster, common) {
            (Some(figures), _) => (
                figures.node.bandwidth,
                Span::from_seconds(figures.node.latency),
            ),
            (None, Some(link)) if link.name == COMMON_LOOPBACK => (link.bandwidth, link.latency),
            _ => return,
        };
        self.inside.insert(host, self.usage.len());
        self.usage.push(LinkUsage {
            name: format!("inside {}", self.network.host_name(host)),
            bytes: 0,
            bandwidth,
            latency,
        });
    }

    /// As indices into the usage.
    pub fn route(&self, from: ProcessId, to: ProcessId) -> Vec<usize> {
        let host = self.network.host_of(from);
        match self.inside.get(&host) {
            Some(link) if host == self.network.host_of(to) => vec![*link],
            _ => self.network.route_links(from, to).unwrap_or_default(),
        }
    }
}
