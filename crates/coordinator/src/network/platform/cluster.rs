//! Regular clusters, whose routes are computed from the hosts' numbers.

use std::sync::Arc;

use super::dragonfly::{Dragonfly, DragonflyWiring};
use super::fat_tree::{FatTreeWiring, Tier};
use super::link::{FamilyId, LinkId, LinkSpec, Links, Namer, Sharing};
use crate::network::NetworkError;

#[derive(Clone, Debug, PartialEq)]
pub enum Topology {
    /// So many hosts on one switch.
    Flat(u32),
    /// The size of each dimension. The first varies fastest with the host's number.
    Torus(Vec<u32>),
    /// From the hosts up.
    FatTree(Vec<Tier>),
    Dragonfly(Dragonfly),
}

impl Topology {
    pub fn hosts(&self) -> u64 {
        match self {
            Self::Flat(hosts) => u64::from(*hosts),
            Self::Torus(sizes) => product(sizes.iter().copied()),
            Self::FatTree(tiers) => product(tiers.iter().map(|tier| tier.children)),
            Self::Dragonfly(fly) => product([fly.groups, fly.chassis, fly.routers, fly.hosts]),
        }
    }
}

pub(super) fn product(factors: impl IntoIterator<Item = u32>) -> u64 {
    factors
        .into_iter()
        .fold(1, |product, factor| product.saturating_mul(factor.into()))
}

pub struct ClusterSpec {
    pub topology: Topology,
    /// Starts the names of the links between switches.
    pub prefix: String,
    /// Names each host's link.
    pub host_link: Namer,
    pub cable: LinkSpec,
    /// Only in a flat cluster.
    pub backbone: Option<LinkSpec>,
    /// The bandwidth of all traffic through one host or switch.
    pub limiter: Option<f64>,
    pub loopback: Option<LinkSpec>,
    /// What a fat tree adds to a host's number when it chooses among parallel paths.
    pub first_position: u32,
}

impl ClusterSpec {
    /// One link for each host, named after its cable.
    pub(super) fn per_host(
        &self,
        links: &mut Links,
        spec: LinkSpec,
        suffix: &'static str,
    ) -> Result<FamilyId, NetworkError> {
        let host_link = Arc::clone(&self.host_link);
        links.add(spec, self.topology.hosts(), move |host| {
            host_link(host) + suffix
        })
    }

    pub(super) fn widened(&self, width: f64) -> LinkSpec {
        LinkSpec {
            bandwidth: self.cable.bandwidth * width,
            ..self.cable.clone()
        }
    }

    pub(super) fn switch_limiters(
        &self,
        links: &mut Links,
        count: u64,
        kind: String,
    ) -> Result<Option<FamilyId>, NetworkError> {
        let prefix = self.prefix.clone();
        let namer = move |switch| format!("{prefix}{kind}{switch}_limiter");
        self.limiter_spec()
            .map(|spec| links.add(spec, count, namer))
            .transpose()
    }

    fn limiter_spec(&self) -> Option<LinkSpec> {
        self.limiter.map(|bandwidth| LinkSpec {
            internal: true,
            ..LinkSpec::new(bandwidth, 0.0, Sharing::Shared)
        })
    }
}

pub struct Cluster {
    hosts: u32,
    wiring: Wiring,
    limiters: Option<FamilyId>,
    loopbacks: Option<FamilyId>,
}

enum Wiring {
    Flat {
        cables: FamilyId,
        backbone: Option<FamilyId>,
    },
    /// Each dimension's size, and the links from each host to the next along it.
    Torus(Vec<(u32, FamilyId)>),
    FatTree(FatTreeWiring),
    Dragonfly(DragonflyWiring),
}

impl Cluster {
    pub fn new(spec: &ClusterSpec, links: &mut Links) -> Result<Self, NetworkError> {
        let hosts = super::within_host_limit(spec.topology.hosts())?;
        let wiring = match &spec.topology {
            Topology::Flat(_) => {
                let name = format!("{}backbone", spec.prefix);
                let cables = spec.per_host(links, spec.cable.clone(), "")?;
                let backbone = spec
                    .backbone
                    .clone()
                    .map(|link| links.add(link, 1, move |_| name.clone()));
                Wiring::Flat {
                    cables,
                    backbone: backbone.transpose()?,
                }
            }
            Topology::Torus(sizes) => {
                let dimension = |(dimension, &size): (usize, &u32)| {
                    let host_link = Arc::clone(&spec.host_link);
                    let namer = move |host| format!("{}_dim{dimension}", host_link(host));
                    Ok((size, links.add(spec.cable.clone(), hosts.into(), namer)?))
                };
                let wired = sizes.iter().enumerate().filter(|(_, size)| **size > 1);
                Wiring::Torus(wired.map(dimension).collect::<Result<_, NetworkError>>()?)
            }
            Topology::FatTree(tiers) => Wiring::FatTree(FatTreeWiring::new(tiers, spec, links)?),
            Topology::Dragonfly(fly) => Wiring::Dragonfly(DragonflyWiring::new(*fly, spec, links)?),
        };
        let mut per_host = |link: Option<LinkSpec>, suffix| {
            link.map(|link| spec.per_host(links, link, suffix))
                .transpose()
        };
        Ok(Self {
            hosts,
            wiring,
            limiters: per_host(spec.limiter_spec(), "_limiter")?,
            loopbacks: per_host(spec.loopback.clone(), "_loopback")?,
        })
    }

    /// In a flat cluster, the number past the last host is the gateway.
    pub fn route(&self, from: u32, to: u32, path: &mut Vec<LinkId>) {
        if let Some(loopbacks) = self.loopbacks.filter(|_| from == to) {
            return path.push(loopbacks.up(from));
        }
        let limiter = |host| {
            self.limiters
                .filter(|_| host < self.hosts)
                .map(|family| family.up(host))
        };
        path.extend(limiter(from));
        match &self.wiring {
            Wiring::Flat { cables, backbone } => {
                let is_new = from != to || cables.is_duplex();
                path.extend((from < self.hosts).then(|| cables.up(from)));
                path.extend(backbone.map(|backbone| backbone.up(0)));
                path.extend((to < self.hosts && is_new).then(|| cables.down(to)));
                path.extend(limiter(to).filter(|_| from != to));
            }
            Wiring::Torus(_) if from == to => {
                path.extend(self.limiters.is_none().then_some(Links::LOOPBACK))
            }
            Wiring::Torus(dimensions) => {
                let (mut host, mut stride) = (from, 1);
                for &(size, cables) in dimensions {
                    let (mut at, goal) = (from / stride % size, to / stride % size);
                    let half = size / 2;
                    let upward = (at < goal && goal <= at + half)
                        || (at > half && (at + half) % size >= goal);
                    while at != goal {
                        let step = (at + if upward { 1 } else { size - 1 }) % size;
                        let next = host - at * stride + step * stride;
                        path.push(if upward {
                            cables.up(host)
                        } else {
                            cables.down(next)
                        });
                        path.extend(limiter(next));
                        (host, at) = (next, step);
                    }
                    stride *= size;
                }
            }
            Wiring::FatTree(tree) => {
                tree.route(from, to, path);
                path.extend(limiter(to));
            }
            Wiring::Dragonfly(fly) => {
                fly.route(from, to, path);
                path.extend(limiter(to));
            }
        }
    }
}
