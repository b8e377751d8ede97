//! Virtual topologies.

mod cartesian;
mod dimensions;
mod graph;

pub use cartesian::{Axis, Cartesian};
pub use dimensions::balance_dimensions;
pub use graph::{DistributedGraph, Edge, Graph};

/// What one rank knows of its communicator's topology. A duplicate of the communicator shares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Topology {
    Cartesian(Cartesian),
    Graph(Graph),
    DistributedGraph(DistributedGraph),
}

/// A rank's neighbours, in the order of a neighbourhood collective's blocks. `None` lies past
/// the edge of a grid.
#[derive(Debug, PartialEq, Eq)]
pub struct Neighborhood {
    pub sources: Vec<Option<usize>>,
    pub destinations: Vec<Option<usize>>,
    on_grid: bool,
}

impl Neighborhood {
    /// The index of each block that is sent, with its destination, in the order of sending.
    ///
    /// On a periodic axis of one or two ranks, both neighbours are the same rank. What goes up
    /// the axis must arrive as coming from below, which is received first (MPI 4.1, section 8.6).
    pub fn outgoing(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.destinations.len())
            .map(|block| block ^ usize::from(self.on_grid))
            .filter_map(|block| Some((block, self.destinations[block]?)))
    }

    /// The index of each block that is received, with its source.
    pub fn incoming(&self) -> impl Iterator<Item = (usize, usize)> {
        (self.sources.iter().enumerate()).filter_map(|(block, source)| Some((block, (*source)?)))
    }
}

impl Topology {
    pub fn neighborhood(&self, rank: usize) -> Neighborhood {
        let ranks = |edges: &[Edge]| edges.iter().map(|edge| Some(edge.rank)).collect();
        let both_ways = |neighbors: Vec<_>| (neighbors.clone(), neighbors);
        let (sources, destinations) = match self {
            Self::Cartesian(grid) => both_ways(
                (0..grid.axes().len())
                    .flat_map(|axis| [-1, 1].map(|step| grid.neighbor(rank, axis, step)))
                    .collect(),
            ),
            Self::Graph(graph) => {
                both_ways(graph.neighbors(rank).iter().copied().map(Some).collect())
            }
            Self::DistributedGraph(graph) => (ranks(&graph.sources), ranks(&graph.destinations)),
        };
        Neighborhood {
            sources,
            destinations,
            on_grid: matches!(self, Self::Cartesian(_)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_of_two_sends_upwards_first() {
        let axes = [(2, true), (2, false)].map(|(size, periodic)| Axis { size, periodic });
        let grid = Topology::Cartesian(Cartesian::new(axes.into(), 4).unwrap());
        let around = grid.neighborhood(0);
        assert_eq!(Vec::from_iter(around.outgoing()), [(1, 2), (0, 2), (3, 1)]);
        assert_eq!(Vec::from_iter(around.incoming()), [(0, 2), (1, 2), (3, 1)]);
    }
}
