//! Graphs that every rank knows in full.

use smpi_mpi_core::topology::{Graph, Topology};

use super::{attach, lacks, member, seat};
use crate::prelude::*;

fn graph_of(comm: &Comm) -> Result<&Graph> {
    match comm.topology() {
        Some(Topology::Graph(graph)) => Ok(graph),
        _ => Err(lacks("graph topology")),
    }
}

/// A communicator, `nnodes`, `index` and `edges`.
pub struct GraphOn(Comm, Graph);

impl Param for GraphOn {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        let (comm, nodes): (Comm, usize) = (args.get(0)?, args.get(1)?);
        comm.membership().ensure_intra()?;
        let ranks = comm.size();
        ensure!(
            nodes <= ranks,
            Arg,
            "nnodes is {nodes}, but the communicator has {ranks} ranks"
        );
        let ends = args.get::<Array<usize>>(2)?.to_vec(nodes)?;
        let edges = args
            .get::<Array<usize>>(3)?
            .to_vec(ends.last().copied().unwrap_or(0))?;
        Ok(Self(comm, Graph::new(ends, edges)?))
    }
}

pub fn graph_create(
    graph: Result<GraphOn>,
    _reorder: bool,
    created: Out<Option<Comm>>,
) -> Result<()> {
    created.set(None);
    let GraphOn(comm, graph) = graph?;
    created.set(attach(&comm, graph.ends().len(), Topology::Graph(graph))?);
    Ok(())
}

pub fn graph_map(GraphOn(comm, graph): GraphOn, rank: Out<Option<usize>>) -> Result<()> {
    rank.set(seat(&comm, graph.ends().len()));
    Ok(())
}

pub fn graphdims_get(comm: Comm, nodes: Out<usize>, edges: Out<usize>) -> Result<()> {
    let graph = graph_of(&comm)?;
    nodes.set(graph.ends().len());
    edges.set(graph.edges().len());
    Ok(())
}

pub fn graph_get(
    comm: Comm,
    room_for_ends: usize,
    room_for_edges: usize,
    ends: Array<usize>,
    edges: Array<usize>,
) -> Result<()> {
    let graph = graph_of(&comm)?;
    ends.fill(graph.ends().iter().copied().take(room_for_ends))?;
    edges.fill(graph.edges().iter().copied().take(room_for_edges))
}

pub fn graph_neighbors_count(comm: Comm, rank: usize, count: Out<usize>) -> Result<()> {
    count.set(graph_of(&comm)?.neighbors(member(&comm, rank)?).len());
    Ok(())
}

pub fn graph_neighbors(comm: Comm, rank: usize, room: usize, found: Array<usize>) -> Result<()> {
    let neighbors = graph_of(&comm)?.neighbors(member(&comm, rank)?);
    found.fill(neighbors.iter().copied().take(room))
}
