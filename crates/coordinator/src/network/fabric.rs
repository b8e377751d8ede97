//! The links and routes that the job has used, in the form that sharing needs.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smpi_mpi_core::time::{Moment, Span};

use super::disturbance::Slowdown;
use super::error::NetworkError;
use super::flows::{Flows, Resource};
use super::model::Model;
use super::platform::link::{LinkId, LinkSpec, Sharing};
use super::platform::{Path, Platform};
use super::profile::Profile;
use super::solver::{Capacity, Hop, ResourceId};
use super::source::suggestion;

/// Past this many hops the cached routes are dropped, and computed again when needed.
const MAX_CACHED_HOPS: usize = 1 << 21;

#[derive(Clone, Debug, PartialEq)]
pub struct LinkUsage {
    pub name: String,
    pub bytes: u64,
    /// In bytes per second.
    pub bandwidth: f64,
    pub latency: Span,
}

/// A route's latency, and the weight and the cap of a flow on it, at one moment.
#[derive(Clone, Copy, Default)]
pub struct RouteTerms {
    /// In seconds.
    pub latency: f64,
    pub weight: f64,
    /// The flow's highest rate. Infinite if a shared link of the route is at least as narrow.
    pub cap: f64,
}

#[derive(Clone)]
pub struct Route {
    links: Range<u32>,
    hops: Range<u32>,
    distance_latency: f64,
    /// The highest rate that its constant fatpipes allow. They are not shared, so they have no hop.
    fatpipe_cap: f64,
    pub varies: bool,
    terms: RouteTerms,
}

impl Route {
    /// Between two hosts of a Vivaldi zone there may be only a distance.
    pub fn has_links(&self) -> bool {
        !self.links.is_empty()
    }
}

struct UsedLink {
    id: LinkId,
    resource: ResourceId,
    disturbed: bool,
    bytes: u64,
}

pub struct Fabric {
    pub platform: Platform,
    pub model: Model,
    slowdowns: Vec<(LinkId, Arc<Profile>)>,
    used: Vec<UsedLink>,
    used_index: FxHashMap<LinkId, u32>,
    routes: FxHashMap<(u32, u32), Route>,
    /// The routes' links, as indices into `used`, and their hops.
    route_links: Vec<u32>,
    route_hops: Vec<Hop>,
    path: Path,
    loads: Vec<(u32, f64)>,
}

impl Fabric {
    pub fn new(
        platform: Platform,
        model: Model,
        slowdowns: &[Slowdown],
    ) -> Result<Self, NetworkError> {
        let mut profiles = Vec::new();
        for slowdown in slowdowns {
            let links = platform.links.named(&slowdown.name);
            if links.is_empty() {
                let families = platform.link_families().iter();
                let names = families.flat_map(|family| (0..family.count).map(&*family.namer));
                let hint = suggestion(&slowdown.name, names)
                    .unwrap_or_else(|| "; `smpi platform --all` lists them".into());
                return Err(NetworkError::UnknownLink {
                    name: slowdown.name.clone(),
                    hint,
                });
            }
            profiles.extend(links.into_iter().map(|link| (link, slowdown.profile())));
        }
        Ok(Self {
            platform,
            model,
            slowdowns: profiles,
            used: Vec::new(),
            used_index: FxHashMap::default(),
            routes: FxHashMap::default(),
            route_links: Vec::new(),
            route_hops: Vec::new(),
            path: Path::default(),
            loads: Vec::new(),
        })
    }

    /// The route is valid only until the next call, which may clear the cache.
    pub fn route(&mut self, from: u32, to: u32, flows: &mut Flows) -> Result<Route, NetworkError> {
        if let Some(route) = self.routes.get(&(from, to)) {
            return Ok(route.clone());
        }
        if self.route_hops.len() + self.route_links.len() > MAX_CACHED_HOPS {
            self.routes.clear();
            self.route_links.clear();
            self.route_hops.clear();
        }
        let route = self.compute_route(from, to, flows)?;
        self.routes.insert((from, to), route.clone());
        Ok(route)
    }

    pub fn hops(&self, route: &Route) -> &[Hop] {
        &self.route_hops[route.hops.start as usize..route.hops.end as usize]
    }

    pub fn terms(&self, route: &Route, now: Moment) -> RouteTerms {
        if route.varies {
            self.terms_at(route, now)
        } else {
            route.terms
        }
    }

    pub fn count(&mut self, route: &Route, bytes: u64) {
        for index in route.links.clone() {
            let link = &mut self.used[self.route_links[index as usize] as usize];
            link.bytes = link.bytes.saturating_add(bytes);
        }
    }

    pub fn usage(&self) -> Vec<LinkUsage> {
        let usage = |link: &UsedLink| {
            let spec = self.platform.links.spec(link.id);
            LinkUsage {
                name: self.platform.links.name(link.id),
                bytes: link.bytes,
                bandwidth: spec.bandwidth,
                latency: Span::from_seconds(spec.latency),
            }
        };
        self.used.iter().map(usage).collect()
    }

    /// Each used link's bandwidth up to `end`, with every disturbance, as the mean of even samples.
    pub fn mean_bandwidths(&self, end: Moment) -> Vec<f64> {
        const SAMPLES: u64 = 128;
        let moments = (0..SAMPLES).map(|sample| Moment(end.0 / (2 * SAMPLES) * (2 * sample + 1)));
        let mean = |link: &UsedLink| {
            let samples = moments.clone().map(|moment| self.state(link.id, moment).1);
            samples.sum::<f64>() / SAMPLES as f64
        };
        self.used.iter().map(mean).collect()
    }

    /// The route's links that have been used, as indices into `usage`.
    pub fn used_links(&self, from: u32, to: u32) -> Result<Vec<usize>, NetworkError> {
        let mut path = Path::default();
        self.platform.route(from, to, &mut path)?;
        Ok(path
            .links
            .iter()
            .filter_map(|link| Some(*self.used_index.get(link)? as usize))
            .collect())
    }

    /// A lower bound on a route's latency at any time, in seconds. No link counts as used by this.
    pub fn least_latency(&mut self, from: u32, to: u32) -> f64 {
        if self.platform.route(from, to, &mut self.path).is_err() {
            return 0.0;
        }
        let specs = (self.path.links.iter()).map(|&link| self.platform.links.spec(link));
        specs
            .filter(|spec| spec.latency_profile.is_none())
            .fold(self.path.distance_latency, |sum, spec| sum + spec.latency)
    }

    /// A link's latency, and its bandwidth with every disturbance.
    pub fn state(&self, link: LinkId, now: Moment) -> (f64, f64) {
        let spec = self.platform.links.spec(link);
        let factors = self
            .slowdowns_of(link)
            .filter_map(|profile| profile.at(now));
        let bandwidth = factors.fold(spec.variation.at(spec.bandwidth, now), |rate, factor| {
            if factor > 0.0 { rate * factor } else { 0.0 }
        });
        (latency_at(spec, now), bandwidth)
    }

    /// Each link that a flow loads, forward or by its acknowledgements, with that load.
    pub fn loads(
        &mut self,
        from: u32,
        to: u32,
        flows: &mut Flows,
    ) -> Result<Vec<(LinkId, f64)>, NetworkError> {
        self.compute_route(from, to, flows)?;
        Ok(self
            .loads
            .iter()
            .map(|&(link, load)| (self.used[link as usize].id, load))
            .collect())
    }

    fn slowdowns_of(&self, link: LinkId) -> impl Iterator<Item = &Arc<Profile>> {
        self.slowdowns
            .iter()
            .filter(move |(slowed, _)| *slowed == link)
            .map(|(_, profile)| profile)
    }

    fn compute_route(
        &mut self,
        from: u32,
        to: u32,
        flows: &mut Flows,
    ) -> Result<Route, NetworkError> {
        self.loads.clear();
        self.add_loads(from, to, 1.0, flows)?;
        let (first_link, first_hop) = (self.route_links.len() as u32, self.route_hops.len() as u32);
        self.route_links
            .extend(self.loads.iter().map(|&(link, _)| link));
        let distance_latency = self.path.distance_latency;
        if self.model.reverse_load > 0.0 {
            self.add_loads(to, from, self.model.reverse_load, flows)?;
        }

        let spec = |link: u32| self.platform.links.spec(self.used[link as usize].id);
        self.loads.sort_by_key(|&(link, _)| link);
        self.loads.dedup_by(|(link, load), (kept, total)| {
            if link == kept {
                *total = if spec(*link).sharing == Sharing::Fatpipe {
                    total.max(*load)
                } else {
                    *total + *load
                };
            }
            link == kept
        });
        let (mut varies, mut fatpipe_cap) = (false, f64::INFINITY);
        for &(link, load) in &self.loads {
            let (used, spec) = (&self.used[link as usize], spec(link));
            let changes = used.disturbed || spec.varies();
            varies |= changes;
            if spec.sharing == Sharing::Fatpipe && !changes {
                fatpipe_cap = fatpipe_cap.min(spec.bandwidth / load);
            } else {
                self.route_hops.push(Hop {
                    resource: used.resource,
                    load,
                });
            }
        }
        let route = Route {
            links: first_link..self.route_links.len() as u32,
            hops: first_hop..self.route_hops.len() as u32,
            distance_latency,
            fatpipe_cap,
            varies,
            terms: RouteTerms::default(),
        };
        Ok(Route {
            terms: self.terms_at(&route, Moment::START),
            ..route
        })
    }

    fn add_loads(
        &mut self,
        from: u32,
        to: u32,
        load: f64,
        flows: &mut Flows,
    ) -> Result<(), NetworkError> {
        self.platform.route(from, to, &mut self.path)?;
        for index in 0..self.path.links.len() {
            let link = self.use_link(self.path.links[index], flows);
            self.loads.push((link, load));
        }
        Ok(())
    }

    fn use_link(&mut self, id: LinkId, flows: &mut Flows) -> u32 {
        if let Some(&index) = self.used_index.get(&id) {
            return index;
        }
        let spec = self.platform.links.spec(id);
        let multiples = match spec.sharing {
            Sharing::Fatpipe => Capacity {
                total: f64::INFINITY,
                per_flow: 1.0,
            },
            _ => Capacity {
                total: 1.0,
                per_flow: f64::INFINITY,
            },
        };
        let mut variation = spec.variation.clone();
        variation.factors.extend(self.slowdowns_of(id).cloned());
        let disturbed = !variation.is_constant();
        let label = || format!("link `{}`", self.platform.links.name(id));
        let resource = flows.add(
            Resource {
                nominal: spec.bandwidth,
                multiples,
            },
            variation,
            label,
        );
        self.used.push(UsedLink {
            id,
            resource,
            disturbed,
            bytes: 0,
        });
        self.used_index.insert(id, self.used.len() as u32 - 1);
        self.used.len() as u32 - 1
    }

    fn terms_at(&self, route: &Route, now: Moment) -> RouteTerms {
        let links = &self.route_links[route.links.start as usize..route.links.end as usize];
        let specs = || {
            links
                .iter()
                .map(|&link| self.platform.links.spec(self.used[link as usize].id))
        };
        let bandwidth = |spec: &LinkSpec| {
            let profiled = spec
                .variation
                .value
                .as_ref()
                .and_then(|profile| profile.at(now));
            profiled
                .filter(|&bandwidth| bandwidth > 0.0)
                .unwrap_or(spec.bandwidth)
        };
        let latency = specs().fold(route.distance_latency, |sum, spec| {
            sum + latency_at(spec, now)
        });
        let mut cap = route.fatpipe_cap.min(self.model.window_rate(latency));
        if route.varies && self.model.keeps_first_bandwidth {
            cap = specs().map(bandwidth).fold(cap, f64::min);
        }
        let is_narrower = |spec: &LinkSpec| {
            spec.sharing != Sharing::Fatpipe && !spec.varies() && spec.bandwidth <= cap
        };
        RouteTerms {
            latency,
            weight: self.model.weight(latency, specs().map(bandwidth)),
            cap: if specs().any(is_narrower) {
                f64::INFINITY
            } else {
                cap
            },
        }
    }
}

fn latency_at(spec: &LinkSpec, now: Moment) -> f64 {
    spec.latency_profile
        .as_ref()
        .and_then(|profile| profile.at(now))
        .unwrap_or(spec.latency)
}
