//! Which ranks of a team share a simulated host.

use rustc_hash::FxHashMap;

/// Hosts are numbered in the order of their lowest ranks, which are their leaders.
#[derive(Debug)]
pub struct Hierarchy {
    /// Each rank's host, and its index among the ranks there.
    places: Vec<(u32, u32)>,
    ranks_by_host: Vec<Vec<u32>>,
    leaders: Vec<u32>,
    contiguous: bool,
    balanced: bool,
}

impl Hierarchy {
    pub fn new(host_of_each_rank: impl Iterator<Item = u32>) -> Self {
        let mut numbers = FxHashMap::default();
        let mut ranks_by_host: Vec<Vec<u32>> = Vec::new();
        let mut places = Vec::new();
        for (rank, host) in (0..).zip(host_of_each_rank) {
            let host = *numbers.entry(host).or_insert_with(|| {
                ranks_by_host.push(Vec::new());
                ranks_by_host.len() - 1
            });
            places.push((host as u32, ranks_by_host[host].len() as u32));
            ranks_by_host[host].push(rank);
        }
        Self {
            leaders: ranks_by_host.iter().map(|ranks| ranks[0]).collect(),
            contiguous: places.is_sorted(),
            balanced: (ranks_by_host.iter()).all(|ranks| ranks.len() == ranks_by_host[0].len()),
            places,
            ranks_by_host,
        }
    }

    /// The host of `rank`, and its index among the ranks there.
    pub fn host_and_index(&self, rank: usize) -> (usize, usize) {
        let (host, index) = self.places[rank];
        (host as usize, index as usize)
    }

    pub fn ranks_on(&self, host: usize) -> &[u32] {
        &self.ranks_by_host[host]
    }

    pub fn leaders(&self) -> &[u32] {
        &self.leaders
    }

    /// Whether all hosts hold the same number of ranks.
    pub fn is_balanced(&self) -> bool {
        self.balanced
    }

    /// Whether the ranks of each host follow one another.
    pub fn is_contiguous(&self) -> bool {
        self.contiguous
    }
}
