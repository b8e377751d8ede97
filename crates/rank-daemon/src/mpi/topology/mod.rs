//! Virtual topologies. Ranks are never reordered, which the standard permits.

mod cartesian;
mod graph;
mod neighbors;

pub use smpi_mpi_core::topology::Neighborhood;
use smpi_mpi_core::topology::Topology;
use smpi_mpi_core::{Error, ErrorClass, Group, Result};

use super::Comm;

fn lacks(kind: &str) -> Error {
    ErrorClass::Topology.because(format!("the communicator has no {kind}"))
}

impl Comm {
    /// This rank's number in a topology of `size` ranks, if it is one of them.
    fn rank_among_first(&self, size: usize) -> Option<usize> {
        Some(self.rank()).filter(|&rank| rank < size)
    }

    /// Collective: a communicator of our first `size` ranks.
    fn with_topology(&self, size: usize, topology: Topology) -> Result<Option<Self>> {
        let members = match self.rank_among_first(size) {
            Some(_) => self.group().iter().take(size).collect(),
            None => Group::EMPTY,
        };
        Ok(self
            .create(&members)?
            .inspect(|comm| comm.set_topology(topology)))
    }

    fn checked_rank(&self, rank: usize) -> Result<usize> {
        self.peer(rank).map(|_| rank)
    }
}
