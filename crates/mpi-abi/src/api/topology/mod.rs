//! Virtual topologies. Ranks are never reordered, which the standard permits.

mod cartesian;
mod distributed;
mod graph;
mod neighbors;

use smpi_mpi_core::topology::Topology;

pub use self::cartesian::*;
pub use self::distributed::*;
pub use self::graph::*;
pub use self::neighbors::*;
use crate::prelude::*;

pub fn topo_test(comm: Comm, kind: Out<i32>) -> Result<()> {
    kind.set(match comm.topology() {
        Some(Topology::Cartesian(_)) => constants::CART,
        Some(Topology::Graph(_)) => constants::GRAPH,
        Some(Topology::DistributedGraph(_)) => constants::DIST_GRAPH,
        None => constants::UNDEFINED,
    });
    Ok(())
}

fn lacks(kind: &str) -> Error {
    ErrorClass::Topology.because(format!("the communicator has no {kind}"))
}

/// This rank's place in a topology of `size` ranks, if it has one.
fn seat(comm: &Comm, size: usize) -> Option<usize> {
    Some(comm.rank()).filter(|&rank| rank < size)
}

/// Collective: a communicator of the first `size` ranks of `parent`.
fn attach(parent: &Comm, size: usize, topology: Topology) -> Result<Option<Comm>> {
    let members = seat(parent, size).map(|_| parent.group().iter().take(size).collect());
    Ok(parent
        .derive(members)?
        .inspect(|comm| comm.set_topology(topology)))
}

fn member(comm: &Comm, rank: usize) -> Result<usize> {
    comm.peer(rank).map(|_| rank)
}
