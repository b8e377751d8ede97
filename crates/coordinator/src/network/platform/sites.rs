//! A generated platform: one or more regular clusters, and the links that join them.

use std::sync::Arc;

use super::cluster::{Cluster, ClusterSpec, Topology};
use super::link::{LinkId, LinkSpec, Links, Sharing};
use super::{numbered_name, within_host_limit};
use crate::network::NetworkError;

pub struct SiteSpec {
    /// Starts the names of its switches' links. The only site of a platform may have none.
    pub name: String,
    pub topology: Topology,
    /// How many of the topology's places have a host, from the first on.
    pub hosts: u32,
}

/// A duplex link between two sites, by their numbers. It is up from the first to the second.
#[derive(Clone, Debug, PartialEq)]
pub struct SiteLinkSpec {
    pub ends: [usize; 2],
    /// In seconds.
    pub latency: f64,
    pub bandwidth: f64,
}

struct Site {
    cluster: Cluster,
    first_host: u32,
    /// In a torus the hosts are the routers.
    has_switches: bool,
}

/// The first link of the quickest way from one site to another.
#[derive(Clone, Copy)]
struct Step {
    link: LinkId,
    next_site: usize,
    /// The latency of the whole way, and then its number of links.
    length: (f64, u32),
}

/// Hosts are numbered through the sites in order. A site's links to the others start at the switch
/// of its first host, or in a torus at that host.
pub struct Sites {
    sites: Vec<Site>,
    hosts: u32,
    steps: Vec<Vec<Option<Step>>>,
}

impl Sites {
    /// `latency` is between the two nearest hosts of a site. The `joins` must connect all sites.
    pub fn new(
        specs: Vec<SiteSpec>,
        joins: &[SiteLinkSpec],
        latency: f64,
        bandwidth: f64,
        links: &mut Links,
    ) -> Result<Self, NetworkError> {
        let (mut sites, mut hosts) = (Vec::new(), 0);
        for spec in &specs {
            sites.push(Site::new(spec, hosts, latency, bandwidth, links)?);
            hosts = within_host_limit(u64::from(hosts) + u64::from(spec.hosts))?;
        }
        let mut steps = vec![vec![None; sites.len()]; sites.len()];
        for join in joins {
            let [first, second] = join.ends;
            let name = format!("{}-{}", specs[first].name, specs[second].name);
            let spec = LinkSpec::new(join.bandwidth, join.latency, Sharing::Duplex);
            let family = links.add(spec, 1, move |_| name.clone())?;
            for (from, to, down) in [(first, second, false), (second, first, true)] {
                steps[from][to] = Some(Step {
                    link: family.link(0, down),
                    next_site: to,
                    length: (join.latency, 1),
                });
            }
        }
        add_indirect_ways(&mut steps);
        Ok(Self {
            sites,
            hosts,
            steps,
        })
    }

    pub fn hosts(&self) -> u32 {
        self.hosts
    }

    /// The route between two different hosts.
    pub fn route(&self, from: u32, to: u32, path: &mut Vec<LinkId>) {
        let site_of = |host| self.sites.partition_point(|site| site.first_host <= host) - 1;
        let (mut at, goal) = (site_of(from), site_of(to));
        let (source, target) = (&self.sites[at], &self.sites[goal]);
        let (from, to) = (from - source.first_host, to - target.first_host);
        if at == goal {
            return source.cluster.route(from, to, path);
        }
        // A route to or from a site's first host has one link too many: that host's own.
        if source.has_switches || from != 0 {
            source.cluster.route(from, 0, path);
            path.truncate(path.len() - usize::from(source.has_switches));
        }
        while at != goal {
            let step = self.steps[at][goal].expect("links connect all sites");
            path.push(step.link);
            at = step.next_site;
        }
        if target.has_switches || to != 0 {
            let entry = path.len();
            target.cluster.route(0, to, path);
            path.drain(entry..entry + usize::from(target.has_switches));
        }
    }
}

impl Site {
    fn new(
        spec: &SiteSpec,
        first_host: u32,
        latency: f64,
        bandwidth: f64,
        links: &mut Links,
    ) -> Result<Self, NetworkError> {
        let has_switches = !matches!(spec.topology, Topology::Torus(_));
        let nearest_links = if has_switches { 2.0 } else { 1.0 };
        let prefix = match spec.name.as_str() {
            "" => String::new(),
            name => format!("{name}_"),
        };
        let (hosts, spare) = (spec.hosts, format!("{prefix}spare"));
        let cluster = ClusterSpec {
            topology: match spec.topology {
                Topology::Flat(_) => Topology::Flat(hosts),
                _ => spec.topology.clone(),
            },
            prefix,
            host_link: Arc::new(move |place| match place < hosts {
                true => numbered_name(first_host + place),
                false => format!("{spare}{place}"),
            }),
            cable: LinkSpec::new(bandwidth, latency / nearest_links, Sharing::Duplex),
            backbone: None,
            limiter: None,
            loopback: None,
            first_position: 0,
        };
        Ok(Self {
            cluster: Cluster::new(&cluster, links)?,
            first_host,
            has_switches,
        })
    }
}

/// Floyd and Warshall's algorithm. Of equal ways, the one that is found first stays.
fn add_indirect_ways(steps: &mut [Vec<Option<Step>>]) {
    let count = steps.len();
    for via in 0..count {
        for (from, to) in (0..count).flat_map(|from| (0..count).map(move |to| (from, to))) {
            let (Some(first), Some(rest)) = (steps[from][via], steps[via][to]) else {
                continue;
            };
            let length = (
                first.length.0 + rest.length.0,
                first.length.1 + rest.length.1,
            );
            if from != to && steps[from][to].is_none_or(|known| length < known.length) {
                steps[from][to] = Some(Step { length, ..first });
            }
        }
    }
}
