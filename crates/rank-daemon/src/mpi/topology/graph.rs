//! Graphs that every rank knows in full, and distributed ones, of which each knows its own edges.

use smpi_mpi_core::collective::Collective;
use smpi_mpi_core::topology::{DistributedGraph, Edge, Graph, Topology};
use smpi_mpi_core::{Result, ensure};

use super::lacks;
use crate::mpi::lifecycle::enter;
use crate::mpi::{Comm, check};

/// Which end of an edge a notice is for.
const OUTGOING: u32 = 0;
const INCOMING: u32 = 1;

impl Comm {
    /// The ranks that are not nodes get `None`.
    pub fn graph_create(&self, graph: Graph) -> Result<Option<Self>> {
        let _call = enter("MPI_Graph_create")?;
        let nodes = graph.ends().len();
        self.graph_map(nodes)?;
        check::require_alike("graphs", || {
            format!("index {:?} and edges {:?}", graph.ends(), graph.edges())
        });
        self.with_topology(nodes, Topology::Graph(graph))
    }

    /// The rank that this process would have in a graph of so many nodes.
    pub fn graph_map(&self, nodes: usize) -> Result<Option<usize>> {
        self.membership().ensure_intra()?;
        let ranks = self.size();
        ensure!(
            nodes <= ranks,
            Arg,
            "nnodes is {nodes}, but the communicator has {ranks} ranks"
        );
        Ok(self.rank_among_first(nodes))
    }

    pub fn graph(&self) -> Result<&Graph> {
        match self.topology() {
            Some(Topology::Graph(graph)) => Ok(graph),
            _ => Err(lacks("graph topology")),
        }
    }

    pub fn graph_neighbors(&self, rank: usize) -> Result<&[usize]> {
        Ok(self.graph()?.neighbors(self.checked_rank(rank)?))
    }

    /// Each rank gives its own edges.
    pub fn dist_graph_create_adjacent(&self, graph: DistributedGraph) -> Result<Self> {
        let _call = enter("MPI_Dist_graph_create_adjacent")?;
        self.membership().ensure_intra()?;
        for edge in graph.sources.iter().chain(&graph.destinations) {
            self.checked_rank(edge.rank)?;
        }
        check::describe_edges(self, &graph);
        let comm = self.with_topology(self.size(), Topology::DistributedGraph(graph))?;
        Ok(comm.expect("every rank is in a distributed graph"))
    }

    /// Any rank may give any edges, as sources with their destinations. Each edge is sent to its
    /// two ends.
    pub fn dist_graph_create(&self, edges: &[(usize, &[Edge])], weighted: bool) -> Result<Self> {
        let _call = enter("MPI_Dist_graph_create")?;
        self.membership().ensure_intra()?;
        let mut notices = vec![Vec::new(); self.size()];
        for &(source, destinations) in edges {
            self.checked_rank(source)?;
            for &Edge { rank, weight } in destinations {
                self.checked_rank(rank)?;
                notices[source].extend([OUTGOING, rank as u32, weight].map(u32::to_le_bytes));
                notices[rank].extend([INCOMING, source as u32, weight].map(u32::to_le_bytes));
            }
        }
        let received =
            self.exchange_blocks(notices.into_iter().map(Vec::into_flattened).collect())?;

        let mut graph = DistributedGraph {
            weighted,
            ..Default::default()
        };
        for notice in received.as_chunks().0.as_chunks().0 {
            let [direction, rank, weight] = notice.map(u32::from_le_bytes);
            let edges = match direction {
                OUTGOING => &mut graph.destinations,
                _ => &mut graph.sources,
            };
            let rank = rank as usize;
            edges.push(Edge { rank, weight });
        }
        self.dist_graph_create_adjacent(graph)
    }

    pub fn dist_graph(&self) -> Result<&DistributedGraph> {
        match self.topology() {
            Some(Topology::DistributedGraph(graph)) => Ok(graph),
            _ => Err(lacks("distributed graph topology")),
        }
    }

    /// Gives each rank its block of every rank's `blocks`, whose sizes it does not know.
    fn exchange_blocks(&self, blocks: Vec<Vec<u8>>) -> Result<Vec<u8>> {
        let send: Vec<_> = blocks.iter().map(|block| block.len() as u64).collect();
        let announced = send.iter().flat_map(|size| size.to_le_bytes()).collect();
        let bytes = size_of::<u64>() as u64;
        let sizes = self.run_internal(Collective::Alltoall { bytes }, announced)?;
        let receive = sizes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_le_bytes)
            .collect();
        self.run_internal(Collective::Alltoallv { send, receive }, blocks.concat())
    }
}
