//! Graphs of which each rank knows its own edges.

use smpi_mpi_core::collective::Collective;
use smpi_mpi_core::topology::{DistributedGraph, Edge, Topology};

use super::{attach, lacks, member};
use crate::api::collective::output_of;
use crate::prelude::*;

fn graph_of(comm: &Comm) -> Result<&DistributedGraph> {
    match comm.topology() {
        Some(Topology::DistributedGraph(graph)) => Ok(graph),
        _ => Err(lacks("distributed graph topology")),
    }
}

/// An array of ranks, and one of their weights.
pub struct Edges {
    ranks: Array<usize>,
    weights: Array<u32>,
}

impl Param for Edges {
    const WIDTH: usize = 2;

    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            ranks: args.get(0)?,
            weights: args.get(1)?,
        })
    }
}

impl Edges {
    fn are_weighted(&self) -> bool {
        !self.weights.is(constants::UNWEIGHTED)
    }

    fn read(&self, count: usize, comm: &Comm) -> Result<Vec<Edge>> {
        let edge = |index| {
            let rank = member(comm, self.ranks.get(index)?)?;
            let weight = if self.are_weighted() {
                self.weights.get(index)?
            } else {
                1
            };
            Ok(Edge { rank, weight })
        };
        (0..count).map(edge).collect()
    }

    fn write(&self, edges: &[Edge], room: usize, weighted: bool) -> Result<()> {
        let edges = edges.iter().take(room);
        if weighted && self.are_weighted() {
            self.weights.fill(edges.clone().map(|edge| edge.weight))?;
        }
        self.ranks.fill(edges.map(|edge| edge.rank))
    }
}

/// `info`, `reorder` and the place for the new communicator.
pub struct Created(Out<Option<Comm>>);

impl Param for Created {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        args.get::<Info>(0)?;
        Ok(Self(args.get(2)?))
    }
}

impl Created {
    fn set(&self, parent: &Comm, graph: DistributedGraph) -> Result<()> {
        self.0.set(attach(
            parent,
            parent.size(),
            Topology::DistributedGraph(graph),
        )?);
        Ok(())
    }
}

pub fn dist_graph_create_adjacent(
    comm: Comm,
    in_degree: usize,
    sources: Edges,
    out_degree: usize,
    destinations: Edges,
    created: Created,
) -> Result<()> {
    comm.membership().ensure_intra()?;
    let graph = DistributedGraph {
        sources: sources.read(in_degree, &comm)?,
        destinations: destinations.read(out_degree, &comm)?,
        weighted: sources.are_weighted() && destinations.are_weighted(),
    };
    created.set(&comm, graph)
}

/// Any rank may name any edge, so each is sent to its two ends.
pub fn dist_graph_create(
    comm: Comm,
    count: usize,
    sources: Array<usize>,
    degrees: Array<usize>,
    destinations: Edges,
    created: Created,
) -> Result<()> {
    comm.membership().ensure_intra()?;
    let degrees = degrees.to_vec(count)?;
    let mut edges = destinations.read(degrees.iter().sum(), &comm)?.into_iter();
    let mut notices = vec![Vec::new(); comm.size()];
    for (source, degree) in sources.to_vec(count)?.into_iter().zip(degrees) {
        member(&comm, source)?;
        for Edge { rank, weight } in edges.by_ref().take(degree) {
            notices[source].extend([OUTGOING, rank as u32, weight].map(u32::to_le_bytes));
            notices[rank].extend([INCOMING, source as u32, weight].map(u32::to_le_bytes));
        }
    }

    let mut graph = DistributedGraph {
        weighted: destinations.are_weighted(),
        ..Default::default()
    };
    let received = deliver(
        &comm,
        notices.into_iter().map(Vec::into_flattened).collect(),
    )?;
    for notice in received.as_chunks().0.as_chunks().0 {
        let [direction, rank, weight] = notice.map(u32::from_le_bytes);
        let edges = if direction == OUTGOING {
            &mut graph.destinations
        } else {
            &mut graph.sources
        };
        edges.push(Edge {
            rank: rank as usize,
            weight,
        });
    }
    created.set(&comm, graph)
}

const OUTGOING: u32 = 0;
const INCOMING: u32 = 1;

/// Gives each rank its block of every rank's `blocks`, whose sizes it does not know.
fn deliver(comm: &Comm, blocks: Vec<Vec<u8>>) -> Result<Vec<u8>> {
    let run = |call, input| {
        let (daemon, team) = (comm.daemon(), comm.team());
        let request = daemon.collective(team, team.next_lane(), call, true, input, None)?;
        output_of(daemon.complete(request))
    };
    let send: Vec<_> = blocks.iter().map(|block| block.len() as u64).collect();
    let announced = send.iter().flat_map(|size| size.to_le_bytes()).collect();
    let sizes = run(
        Collective::Alltoall {
            bytes: size_of::<u64>() as u64,
        },
        announced,
    )?;
    let receive = sizes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u64::from_le_bytes)
        .collect();
    run(Collective::Alltoallv { send, receive }, blocks.concat())
}

pub fn dist_graph_neighbors_count(
    comm: Comm,
    in_degree: Out<usize>,
    out_degree: Out<usize>,
    weighted: Out<bool>,
) -> Result<()> {
    let graph = graph_of(&comm)?;
    in_degree.set(graph.sources.len());
    out_degree.set(graph.destinations.len());
    weighted.set(graph.weighted);
    Ok(())
}

pub fn dist_graph_neighbors(
    comm: Comm,
    room_for_sources: usize,
    sources: Edges,
    room_for_destinations: usize,
    destinations: Edges,
) -> Result<()> {
    let graph = graph_of(&comm)?;
    sources.write(&graph.sources, room_for_sources, graph.weighted)?;
    destinations.write(&graph.destinations, room_for_destinations, graph.weighted)
}
