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

/// Each node on the lower level is a root of a subtree, and a subtree may have several roots. So a
/// node is identified by its subtree and by its index among those roots.
struct WiredTier {
    tier: Tier,
    hosts_per_subtree: u32,
    roots_per_subtree: u32,
    links: FamilyId,
    upper_limiters: Option<FamilyId>,
}

impl WiredTier {
    fn link(&self, host_below: u32, root: u32, port: u32, down: bool) -> LinkId {
        let node = host_below / self.hosts_per_subtree * self.roots_per_subtree + root;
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
        let (mut hosts_per_subtree, mut roots_per_subtree) = (1, 1);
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
            let count = product([subtrees, roots_per_subtree, ports]);
            let family = links.add(spec.widened(tier.width), count, namer)?;
            let switches = product([subtrees / tier.children, roots_per_subtree, tier.parents]);
            let upper_limiters =
                spec.switch_limiters(links, switches, format!("switch{}.", level + 1))?;
            wired.push(WiredTier {
                tier,
                hosts_per_subtree,
                roots_per_subtree,
                links: family,
                upper_limiters,
            });
            hosts_per_subtree *= tier.children;
            roots_per_subtree *= tier.parents;
        }
        Ok(Self {
            tiers: wired,
            first_position: spec.first_position,
        })
    }

    pub fn route(&self, from: u32, to: u32, path: &mut Vec<LinkId>) {
        let limiter = |wired: &WiredTier, host: u32, root: u32| {
            let switch =
                wired.upper_subtree(host) * wired.roots_per_subtree * wired.tier.parents + root;
            wired.upper_limiters.map(|family| family.up(switch))
        };
        let (mut root, mut height) = (0, 0);
        for wired in &self.tiers {
            let port = (self.first_position + to) / wired.roots_per_subtree % wired.ports();
            path.push(wired.link(from, root, port, false));
            root += port % wired.tier.parents * wired.roots_per_subtree;
            height += 1;
            if wired.upper_subtree(from) == wired.upper_subtree(to) {
                break;
            }
            path.extend(limiter(wired, from, root));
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
            path.extend(limiter(wired, to, root));
            let parent = root / wired.roots_per_subtree;
            root %= wired.roots_per_subtree;
            path.push(wired.link(to, root, cable * parents + parent, true));
        }
    }
}
