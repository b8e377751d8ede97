//! Nested zones, and routes across them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Path;
use super::cluster::Cluster;
use super::graph::{Algorithm, DeclaredRoute, Graph};
use super::link::{LinkId, Links};

/// Nested zones can make a route grow exponentially. No real route comes near this bound.
const MAX_ROUTE_STEPS: usize = 1 << 20;

/// A host, a router or a zone.
pub type PointId = u32;
pub type ZoneId = u32;

pub struct Point {
    pub name: Arc<str>,
    pub zone: ZoneId,
    /// Its number among the members of its zone.
    pub member: u32,
    pub kind: PointKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PointKind {
    Host(u32),
    Router,
    Zone(ZoneId),
}

pub struct Zone {
    pub point: PointId,
    pub depth: u32,
    pub members: u32,
    pub routing: Routing,
    pub declared: Graph,
    pub bypasses: FxHashMap<(PointId, PointId), DeclaredRoute>,
    /// Where its element starts in the file.
    pub offset: usize,
}

pub enum Routing {
    None,
    Full,
    Shortest(Algorithm),
    Star(Star),
    Cluster(Cluster),
}

/// Each member has links of its own to one switch, or to a backbone.
#[derive(Default)]
pub struct Star {
    /// Each member's link up and link down.
    pub host_links: FxHashMap<u32, [LinkId; 2]>,
    pub backbone: Option<LinkId>,
    /// In a Vivaldi zone: each member's place in a plane and its height, in milliseconds.
    pub coordinates: Option<FxHashMap<u32, [f64; 3]>>,
}

impl Star {
    fn route(&self, from: u32, to: u32, path: &mut Path) -> Option<()> {
        let up = self.host_links.get(&from).map(|[up, _]| *up);
        let down = self.host_links.get(&to).map(|[_, down]| *down);
        match &self.coordinates {
            Some(coordinates) => {
                let ([x, y, height], [to_x, to_y, to_height]) =
                    (coordinates.get(&from)?, coordinates.get(&to)?);
                let distance = ((x - to_x) * (x - to_x) + (y - to_y) * (y - to_y)).sqrt();
                path.distance_latency += (distance + height.abs() + to_height.abs()) / 1e3;
            }
            None => drop(up.or(down)?),
        }
        let backbone = self.backbone.filter(|_| up.or(down).is_some());
        path.links.extend(
            [up, backbone, down.filter(|_| down != up)]
                .into_iter()
                .flatten(),
        );
        Some(())
    }
}

/// Two members of a zone with no route from the first to the second.
pub struct MissingRoute {
    pub zone: ZoneId,
    pub ends: [PointId; 2],
}

#[derive(Default)]
pub struct Zones {
    pub points: Vec<Point>,
    pub zones: Vec<Zone>,
    pub by_name: FxHashMap<Arc<str>, PointId>,
}

impl Zones {
    pub fn point(&self, id: PointId) -> &Point {
        &self.points[id as usize]
    }

    pub fn zone_of(&self, id: PointId) -> &Zone {
        &self.zones[self.point(id).zone as usize]
    }

    /// The point, and then the zones that contain it from the inside out, without the root zone.
    pub fn with_ancestors(&self, id: PointId) -> impl Iterator<Item = PointId> {
        std::iter::successors(Some(id), |&id| {
            Some(self.zone_of(id))
                .filter(|zone| zone.depth > 0)
                .map(|zone| zone.point)
        })
    }

    pub fn route(&self, from: PointId, to: PointId, path: &mut Path) -> Result<(), MissingRoute> {
        self.extend(from, to, path, &mut 0)
    }

    fn extend(
        &self,
        from: PointId,
        to: PointId,
        path: &mut Path,
        steps: &mut usize,
    ) -> Result<(), MissingRoute> {
        let mut ends = [from, to];
        while self.point(ends[0]).zone != self.point(ends[1]).zone {
            let deeper = usize::from(self.zone_of(ends[1]).depth > self.zone_of(ends[0]).depth);
            ends[deeper] = self.zone_of(ends[deeper]).point;
        }
        let zone = self.zone_of(ends[0]);
        let missing = || MissingRoute {
            zone: self.point(ends[0]).zone,
            ends,
        };
        let [source, target] = ends.map(|end| self.point(end).member);

        *steps += 1;
        if *steps + path.links.len() > MAX_ROUTE_STEPS {
            return Err(missing());
        }
        if let Some((route, joins_zones)) = self.bypass(zone, from, to) {
            // As in SimGrid, a host that is the gateway itself still takes its route to itself.
            if joins_zones {
                self.extend(from, route.start, path, steps)?;
            }
            path.links.extend(&route.links);
            return if joins_zones {
                self.extend(route.end, to, path, steps)
            } else {
                Ok(())
            };
        }
        if let Some(route) = zone.declared.route(source, target).filter(|_| from == to) {
            path.links.extend(&route.links);
            return Ok(());
        }
        match &zone.routing {
            Routing::Cluster(cluster) => cluster.route(source, target, &mut path.links),
            Routing::Star(star) if ends == [from, to] => {
                star.route(source, target, path).ok_or_else(missing)?
            }
            _ if from == to => path.links.push(Links::LOOPBACK),
            Routing::Full => {
                let route = zone.declared.route(source, target).ok_or_else(missing)?;
                self.follow(from, &[route], to, path, steps)?;
            }
            Routing::Shortest(algorithm) => {
                let routes = zone
                    .declared
                    .shortest(source, target, *algorithm)
                    .ok_or_else(missing)?;
                self.follow(from, &routes, to, path, steps)?;
            }
            Routing::None | Routing::Star(_) => return Err(missing()),
        }
        Ok(())
    }

    /// Takes the declared routes in turn, and routes across the zones between their gateways.
    fn follow(
        &self,
        mut at: PointId,
        routes: &[&DeclaredRoute],
        to: PointId,
        path: &mut Path,
        steps: &mut usize,
    ) -> Result<(), MissingRoute> {
        for route in routes {
            if at != route.start {
                self.extend(at, route.start, path, steps)?;
            }
            path.links.extend(&route.links);
            at = route.end;
        }
        if at == to {
            Ok(())
        } else {
            self.extend(at, to, path, steps)
        }
    }

    /// The bypass of `zone` between the two points, or between the innermost zones around them.
    /// Says whether it joins zones.
    fn bypass<'a>(
        &self,
        zone: &'a Zone,
        from: PointId,
        to: PointId,
    ) -> Option<(&'a DeclaredRoute, bool)> {
        if zone.bypasses.is_empty() {
            return None;
        }
        let inside = |id| {
            self.with_ancestors(id)
                .take_while(|&id| self.zone_of(id).depth >= zone.depth)
                .enumerate()
        };
        let pairs = inside(from).flat_map(|source| inside(to).map(move |target| (source, target)));
        let found = pairs.filter_map(|((up, source), (down, target))| {
            Some((
                (up.max(down), up.min(down), up),
                zone.bypasses.get(&(source, target))?,
            ))
        });
        found
            .min_by_key(|&(order, _)| order)
            .map(|((height, ..), route)| (route, height > 0))
    }
}
