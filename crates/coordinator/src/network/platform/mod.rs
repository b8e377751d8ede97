//! Hosts, links, and the routes between them, which are computed on demand.

pub(super) mod cluster;
pub(super) mod dragonfly;
pub(super) mod fat_tree;
pub(super) mod graph;
pub(super) mod link;
pub(super) mod sites;
pub(super) mod zone;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{NetworkError, NoRoute};
use super::model::Overheads;
use super::profile::Variation;
use super::source::{Source, suggestion};
use cluster::Topology;
use link::{Family, LinkId, Links};
use sites::{SiteLinkSpec, SiteSpec, Sites};
use zone::{MissingRoute, PointId, PointKind, Routing, Zones};

pub const MAX_HOSTS: u32 = 1 << 20;

pub(super) fn within_host_limit(hosts: u64) -> Result<u32, NetworkError> {
    match u32::try_from(hosts) {
        Ok(hosts @ ..=MAX_HOSTS) => Ok(hosts),
        _ => Err(NetworkError::TooManyHosts(MAX_HOSTS)),
    }
}

#[derive(Clone, Debug, Default)]
pub struct HostSpec {
    /// In flop/s. `None` is a host as fast as this machine.
    pub speed: Option<f64>,
    pub cores: u32,
    /// Otherwise the number is a default, which puts no bound on threads.
    pub cores_are_given: bool,
    pub(super) variation: Variation,
    /// These replace the model's.
    pub(super) overheads: Overheads,
}

#[derive(Default)]
pub(super) struct Path {
    pub links: Vec<LinkId>,
    /// Seconds that the route takes besides its links' latencies.
    pub distance_latency: f64,
}

pub struct Platform {
    pub(super) links: Links,
    pub(super) layout: Layout,
}

pub(super) enum Layout {
    /// Equal hosts, named by number.
    Generated { sites: Sites, host: HostSpec },
    Described {
        zones: Zones,
        hosts: Vec<(PointId, Arc<HostSpec>)>,
        source: Source,
    },
}

impl Platform {
    /// `latency` is in seconds, between the two nearest hosts.
    pub fn generated(
        topology: Topology,
        latency: f64,
        bandwidth: f64,
        cores: u32,
    ) -> Result<Self, NetworkError> {
        let site = SiteSpec {
            name: String::new(),
            hosts: within_host_limit(topology.hosts())?,
            topology,
        };
        Self::of_sites(vec![site], &[], latency, bandwidth, cores)
    }

    /// Several generated clusters. The `joins` must connect them all.
    pub fn of_sites(
        sites: Vec<SiteSpec>,
        joins: &[SiteLinkSpec],
        latency: f64,
        bandwidth: f64,
        cores: u32,
    ) -> Result<Self, NetworkError> {
        let mut links = Links::with_loopback();
        let sites = Sites::new(sites, joins, latency, bandwidth, &mut links)?;
        let host = HostSpec {
            cores,
            ..HostSpec::default()
        };
        Ok(Self {
            links,
            layout: Layout::Generated { sites, host },
        })
    }

    /// For a generated platform.
    pub fn with_given_cores(mut self, are_given: bool) -> Self {
        if let Layout::Generated { host, .. } = &mut self.layout {
            host.cores_are_given = are_given;
        }
        self
    }

    /// Gives every cable this bandwidth, and half of this latency, as in a generated platform.
    pub fn override_cables(&mut self, latency: Option<f64>, bandwidth: Option<f64>) {
        for cable in self.links.cables_mut() {
            if let Some(latency) = latency {
                (cable.latency, cable.latency_profile) = (latency / 2.0, None);
            }
            if let Some(bandwidth) = bandwidth {
                (cable.bandwidth, cable.variation.value) = (bandwidth, None);
            }
        }
    }

    pub fn host_count(&self) -> u32 {
        match &self.layout {
            Layout::Generated { sites, .. } => sites.hosts(),
            Layout::Described { hosts, .. } => hosts.len() as u32,
        }
    }

    pub fn host(&self, number: u32) -> &HostSpec {
        match &self.layout {
            Layout::Generated { host, .. } => host,
            Layout::Described { hosts, .. } => &hosts[number as usize].1,
        }
    }

    pub fn host_name(&self, host: u32) -> String {
        match &self.layout {
            Layout::Generated { .. } => numbered_name(host),
            Layout::Described { zones, hosts, .. } => {
                zones.point(hosts[host as usize].0).name.to_string()
            }
        }
    }

    pub fn host_named(&self, name: &str) -> Result<u32, NetworkError> {
        let host = match &self.layout {
            Layout::Generated { sites, .. } => (name
                .strip_prefix("host")
                .and_then(|number| number.parse().ok()))
            .filter(|&host| host < sites.hosts()),
            Layout::Described { zones, .. } => match zones
                .by_name
                .get(name)
                .map(|&point| zones.point(point).kind)
            {
                Some(PointKind::Host(host)) => Some(host),
                _ => None,
            },
        };
        host.ok_or_else(|| {
            let names = (0..self.host_count()).map(|host| self.host_name(host));
            let hint = suggestion(name, names)
                .unwrap_or_else(|| format!("; the first is `{}`", self.host_name(0)));
            NetworkError::UnknownHost {
                name: name.into(),
                hint,
            }
        })
    }

    pub fn link_families(&self) -> &[Family] {
        self.links.families()
    }

    pub(super) fn route(&self, from: u32, to: u32, path: &mut Path) -> Result<(), NetworkError> {
        path.links.clear();
        path.distance_latency = 0.0;
        match &self.layout {
            Layout::Generated { .. } if from == to => path.links.push(Links::LOOPBACK),
            Layout::Generated { sites, .. } => sites.route(from, to, &mut path.links),
            Layout::Described {
                zones,
                hosts,
                source,
            } => {
                let ends = [from, to].map(|host| hosts[host as usize].0);
                (zones.route(ends[0], ends[1], path))
                    .map_err(|missing| no_route(zones, source, ends, missing))?;
            }
        }
        Ok(())
    }

    /// Checks that these hosts can all reach each other, without computing every pair's route.
    pub(super) fn check_routes(&self, used: impl Iterator<Item = u32>) -> Result<(), NetworkError> {
        let Layout::Described { zones, hosts, .. } = &self.layout else {
            return Ok(());
        };
        let mut by_zone = BTreeMap::<_, Vec<u32>>::new();
        for host in used {
            by_zone
                .entry(zones.point(hosts[host as usize].0).zone)
                .or_default()
                .push(host);
        }
        let mut path = Path::default();
        let mut connect = |a, b| {
            self.route(a, b, &mut path)
                .and_then(|()| self.route(b, a, &mut path))
        };
        for (&zone, members) in &by_zone {
            // One host stands for a whole cluster. Only under Full routing can a single pair lack a
            // route, so only there is every pair checked.
            let (sample, partners) = match zones.zones[zone as usize].routing {
                Routing::Cluster(_) => (&members[..1], &[][..]),
                Routing::Full => (&members[..], &members[..]),
                _ => (&members[..], &[][..]),
            };
            for &host in sample {
                let others = by_zone.values().map(|members| members[0]);
                let earlier = partners
                    .iter()
                    .copied()
                    .take_while(|&partner| partner != host);
                earlier
                    .chain(others)
                    .filter(|&other| other != host)
                    .try_for_each(|other| connect(other, host))?;
            }
        }
        Ok(())
    }
}

fn numbered_name(host: u32) -> String {
    format!("host{host}")
}

fn no_route(
    zones: &Zones,
    source: &Source,
    hosts: [PointId; 2],
    missing: MissingRoute,
) -> NetworkError {
    let name = |point| zones.point(point).name.to_string();
    let zone = &zones.zones[missing.zone as usize];
    let is_vivaldi = matches!(&zone.routing, Routing::Star(star) if star.coordinates.is_some());
    NetworkError::NoRoute(Box::new(NoRoute {
        location: source.locate(zone.offset),
        zone: name(zone.point),
        members: missing.ends.map(name),
        hosts: hosts.map(name),
        hint: if is_vivaldi {
            "; under Vivaldi routing, both need `coordinates`"
        } else {
            ""
        },
    }))
}
