//! Which ranks of a team share a simulated host.

use rustc_hash::FxHashMap;

/// Hosts are numbered in the order of their lowest ranks, which are their leaders.
#[derive(Debug)]
pub struct Hierarchy {
    /// Each rank's host, and its index among the ranks there.
    seats: Vec<(u32, u32)>,
    residents: Vec<Vec<u32>>,
    leaders: Vec<u32>,
    contiguous: bool,
}

impl Hierarchy {
    pub fn new(host_of_each_rank: impl Iterator<Item = u32>) -> Self {
        let mut numbers = FxHashMap::default();
        let mut residents: Vec<Vec<u32>> = Vec::new();
        let mut seats = Vec::new();
        for (rank, host) in (0..).zip(host_of_each_rank) {
            let host = *numbers.entry(host).or_insert_with(|| {
                residents.push(Vec::new());
                residents.len() - 1
            });
            seats.push((host as u32, residents[host].len() as u32));
            residents[host].push(rank);
        }
        Self {
            leaders: residents.iter().map(|ranks| ranks[0]).collect(),
            contiguous: seats.is_sorted(),
            seats,
            residents,
        }
    }

    /// The host of `rank`, and its index among the ranks there.
    pub fn seat(&self, rank: usize) -> (usize, usize) {
        let (host, index) = self.seats[rank];
        (host as usize, index as usize)
    }

    pub fn ranks_on(&self, host: usize) -> &[u32] {
        &self.residents[host]
    }

    pub fn leaders(&self) -> &[u32] {
        &self.leaders
    }

    /// Whether the ranks of each host follow one another.
    pub fn is_contiguous(&self) -> bool {
        self.contiguous
    }
}
