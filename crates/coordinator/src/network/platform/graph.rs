//! Declared routes between the members of a zone, and shortest paths over them.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use super::link::LinkId;
use super::zone::PointId;

const UNREACHED: u32 = u32::MAX;
const MAX_CACHED_DISTANCES: usize = 1 << 23;

/// Between zones, its ends are the gateways.
pub struct DeclaredRoute {
    pub start: PointId,
    pub links: Vec<LinkId>,
    pub end: PointId,
}

/// Both algorithms count links. They differ in which of two equal paths they take.
#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    Floyd,
    Dijkstra,
}

#[derive(Default)]
struct Vertex {
    /// Neighbours, each with the number of links to it.
    outgoing: Vec<(u32, u32)>,
    incoming: Vec<(u32, u32)>,
    /// How many vertices the routes named before this one.
    first_mention: Option<u32>,
}

/// Vertices are numbered in the order of their declaration in the zone.
#[derive(Default)]
pub struct Graph {
    routes: FxHashMap<(u32, u32), DeclaredRoute>,
    vertices: Vec<Vertex>,
    mentioned: u32,
    distances: RefCell<FxHashMap<u32, Vec<u32>>>,
}

impl Graph {
    /// False if that route exists already.
    pub fn add(&mut self, from: u32, to: u32, route: DeclaredRoute) -> bool {
        let length = route.links.len() as u32;
        let needed = self.vertices.len().max(from.max(to) as usize + 1);
        self.vertices.resize_with(needed, Vertex::default);
        for vertex in [from, to] {
            self.vertices[vertex as usize]
                .first_mention
                .get_or_insert_with(|| {
                    self.mentioned += 1;
                    self.mentioned
                });
        }
        self.vertices[from as usize].outgoing.push((to, length));
        self.vertices[to as usize].incoming.push((from, length));
        self.routes.insert((from, to), route).is_none()
    }

    pub fn route(&self, from: u32, to: u32) -> Option<&DeclaredRoute> {
        self.routes.get(&(from, to))
    }

    pub fn shortest(
        &self,
        from: u32,
        to: u32,
        algorithm: Algorithm,
    ) -> Option<Vec<&DeclaredRoute>> {
        self.vertices.get(from.max(to) as usize)?;
        let mut cache = self.distances.borrow_mut();
        if cache.len() * self.vertices.len() > MAX_CACHED_DISTANCES {
            cache.clear();
        }
        let distances = cache
            .entry(from)
            .or_insert_with(|| self.distances_from(from));
        let (mut routes, mut at) = (Vec::new(), to);
        while at != from {
            let earliest = |&vertex: &u32| {
                (
                    distances[vertex as usize],
                    self.vertices[vertex as usize].first_mention,
                )
            };
            let before = match algorithm {
                Algorithm::Floyd if self.predecessors(at, distances).nth(1).is_some() => {
                    self.floyd_predecessor(from, at, distances)
                }
                _ => self.predecessors(at, distances).min_by_key(earliest)?,
            };
            routes.push(self.route(before, at)?);
            at = before;
        }
        routes.reverse();
        Some(routes)
    }

    fn distances_from(&self, source: u32) -> Vec<u32> {
        let mut distances = vec![UNREACHED; self.vertices.len()];
        let mut frontier = BinaryHeap::from([Reverse((0, source))]);
        distances[source as usize] = 0;
        while let Some(Reverse((distance, vertex))) = frontier.pop() {
            if distance > distances[vertex as usize] {
                continue;
            }
            for &(next, length) in &self.vertices[vertex as usize].outgoing {
                if distance + length < distances[next as usize] {
                    distances[next as usize] = distance + length;
                    frontier.push(Reverse((distance + length, next)));
                }
            }
        }
        distances
    }

    /// The vertices just before `vertex` on its shortest paths.
    fn predecessors(&self, vertex: u32, distances: &[u32]) -> impl Iterator<Item = u32> {
        let on_path = move |&(before, length): &(u32, u32)| {
            let distance = distances[before as usize];
            (distance != UNREACHED && distance + length == distances[vertex as usize])
                .then_some(before)
        };
        self.vertices[vertex as usize]
            .incoming
            .iter()
            .filter_map(on_path)
    }

    /// Floyd's algorithm keeps the shortest path whose highest inner vertex is lowest, and so on
    /// from that vertex. This finds that path's last step without a table of all pairs.
    fn floyd_predecessor(&self, from: u32, to: u32, distances: &[u32]) -> u32 {
        let key = |vertex: u32| (distances[vertex as usize], vertex);
        let mut highest_inner = FxHashMap::default();
        let mut frontier: BTreeMap<_, _> = self
            .predecessors(to, distances)
            .map(|before| (key(before), None))
            .collect();
        while let Some(((_, vertex), inner)) = frontier.pop_last() {
            highest_inner.insert(vertex, inner);
            let through = inner.max(Some(vertex));
            for before in self.predecessors(vertex, distances) {
                let known = frontier.entry(key(before)).or_insert(through);
                *known = through.min(*known);
            }
        }
        let mut at = from;
        while let Some(inner) = highest_inner[&at] {
            at = inner;
        }
        at
    }
}
