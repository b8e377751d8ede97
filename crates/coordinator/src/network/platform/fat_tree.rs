//! Fat trees, routed by destination (d-mod-k).

use std::sync::Arc;

use super::cluster::{ClusterSpec, product};
use super::link::{FamilyId, LinkId, Links};
use crate::network::NetworkError;

/// The links between two levels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tier {
    /// Of each upper node.
    pub children: u32,
    /// Of each lower node.
    pub parents: u32,
    /// Between a child and one parent.
    pub cables: u32,
    /// Multiplies the bandwidth of each cable.
    pub width: f64,
}

pub struct FatTreeWiring {
    tiers: Vec<WiredTier>,
    first_position: u32,
}

/// A lower node is known by the subtree that it tops, and by which of that subtree's tops it is.
struct WiredTier {
    tier: Tier,
    hosts_per_subtree: u32,
    tops_per_subtree: u32,
    links: FamilyId,
    upper_limiters: Option<FamilyId>,
}

impl WiredTier {
    fn link(&self, host_below: u32, top: u32, port: u32, down: bool) -> LinkId {
        let node = host_below / self.hosts_per_subtree * self.tops_per_subtree + top;
        self.links.link(node * self.ports() + port, down)
    }

    fn ports(&self) -> u32 {
        self.tier.parents * self.tier.cables
    }

    fn upper_subtree(&self, host: u32) -> u32 {
        host / self.hosts_per_subtree / self.tier.children
    }
}

impl FatTreeWiring {
    pub fn new(
        tiers: &[Tier],
        spec: &ClusterSpec,
        links: &mut Links,
    ) -> Result<Self, NetworkError> {
        let hosts = spec.topology.hosts() as u32;
        let (mut hosts_per_subtree, mut tops_per_subtree) = (1, 1);
        let mut wired = Vec::new();
        for (level, &tier) in tiers.iter().enumerate() {
            let subtrees = hosts / hosts_per_subtree;
            let ports = tier.parents.saturating_mul(tier.cables);
            let (prefix, host_link) = (spec.prefix.clone(), Arc::clone(&spec.host_link));
            let namer = move |index: u32| match (level, ports) {
                (0, 1) => host_link(index),
                (0, _) => format!("{}_port{}", host_link(index / ports), index % ports),
                _ => format!(
                    "{prefix}switch{level}.{}_port{}",
                    index / ports,
                    index % ports
                ),
            };
            let count = product([subtrees, tops_per_subtree, ports]);
            let family = links.add(spec.widened(tier.width), count, namer)?;
            let switches = product([subtrees / tier.children, tops_per_subtree, tier.parents]);
            let upper_limiters =
                spec.switch_limiters(links, switches, format!("switch{}.", level + 1))?;
            wired.push(WiredTier {
                tier,
                hosts_per_subtree,
                tops_per_subtree,
                links: family,
                upper_limiters,
            });
            hosts_per_subtree *= tier.children;
            tops_per_subtree *= tier.parents;
        }
        Ok(Self {
            tiers: wired,
            first_position: spec.first_position,
        })
    }

    pub fn route(&self, from: u32, to: u32, path: &mut Vec<LinkId>) {
        let limiter = |wired: &WiredTier, host: u32, top: u32| {
            let switch =
                wired.upper_subtree(host) * wired.tops_per_subtree * wired.tier.parents + top;
            wired.upper_limiters.map(|family| family.up(switch))
        };
        let (mut top, mut height) = (0, 0);
        for wired in &self.tiers {
            let port = (self.first_position + to) / wired.tops_per_subtree % wired.ports();
            path.push(wired.link(from, top, port, false));
            top += port % wired.tier.parents * wired.tops_per_subtree;
            height += 1;
            if wired.upper_subtree(from) == wired.upper_subtree(to) {
                break;
            }
            path.extend(limiter(wired, from, top));
        }

        // The source picks among parallel cables. But to agree with SimGrid, a switch first
        // tries its ports past the number of the one that the switch above it used.
        let mut port_above: Option<u32> = None;
        for wired in self.tiers[..height].iter().rev() {
            let Tier {
                children,
                parents,
                cables,
                ..
            } = wired.tier;
            let child = to / wired.hosts_per_subtree % children;
            let later = port_above.map(|port| (port + children - child) / children);
            let cable = later
                .filter(|&cable| cable < cables)
                .unwrap_or((self.first_position + from) % cables);
            port_above = Some(cable * children + child);
            path.extend(limiter(wired, to, top));
            let parent = top / wired.tops_per_subtree;
            top %= wired.tops_per_subtree;
            path.push(wired.link(to, top, cable * parents + parent, true));
        }
    }
}
