//! Topologies given by their edges.

use crate::{Result, ensure};

/// A graph that every rank knows in full.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    ends: Vec<usize>,
    edges: Vec<usize>,
}

impl Graph {
    /// The neighbours of node `i` end at `edges[ends[i]]`, where those of the next begin.
    pub fn new(ends: Vec<usize>, edges: Vec<usize>) -> Result<Self> {
        ensure!(
            ends.is_sorted() && ends.last().copied().unwrap_or(0) == edges.len(),
            Arg,
            "index must hold the running total of the nodes' degrees"
        );
        for &node in &edges {
            ensure!(
                node < ends.len(),
                Arg,
                "an edge leads to node {node}, in a graph of {} nodes",
                ends.len()
            );
        }
        Ok(Self { ends, edges })
    }

    pub fn ends(&self) -> &[usize] {
        &self.ends
    }

    pub fn edges(&self) -> &[usize] {
        &self.edges
    }

    pub fn neighbors(&self, node: usize) -> &[usize] {
        let start = node.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.edges[start..self.ends[node]]
    }
}

/// An edge, as seen from one of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub rank: usize,
    pub weight: u32,
}

/// A graph of which each rank knows its own edges.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DistributedGraph {
    pub sources: Vec<Edge>,
    pub destinations: Vec<Edge>,
    pub weighted: bool,
}
