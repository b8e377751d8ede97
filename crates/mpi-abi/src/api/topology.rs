//! Virtual topologies and neighbourhood collectives.

use smpi_mpi_core::allocation;
use smpi_mpi_core::topology::{Axis, DistributedGraph, Edge, Graph, Topology, balance_dimensions};

use super::prelude::*;

pub fn topo_test(comm: Comm, kind: Out<i32>) -> Result<()> {
    kind.set(match comm.topology() {
        Some(Topology::Cartesian(_)) => constants::CART,
        Some(Topology::Graph(_)) => constants::GRAPH,
        Some(Topology::DistributedGraph(_)) => constants::DIST_GRAPH,
        None => constants::UNDEFINED,
    });
    Ok(())
}

fn sizes(ndims: i32, dims: &Array<i32>) -> Result<Vec<u32>> {
    ensure!(ndims >= 0, Dims, "ndims is {ndims}, but must be 0 or more");
    let sizes = dims.to_vec()?;
    ensure!(
        sizes.iter().all(|&size| size >= 0),
        Dims,
        "dims is {sizes:?}, but none may be negative"
    );
    Ok(sizes.into_iter().map(i32::cast_unsigned).collect())
}

/// `ndims`, `dims` and `periods`.
impl Param for Vec<Axis> {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        let sizes = sizes(args.get(0)?, &args.get(1)?)?
            .into_iter()
            .map(|size| size as usize);
        let periods = args.get::<Array<bool>>(2)?.to_vec()?;
        Ok(sizes
            .zip(periods)
            .map(|(size, periodic)| Axis { size, periodic })
            .collect())
    }
}

pub fn dims_create(nodes: u32, ndims: i32, dims: Array<i32>) -> Result<()> {
    let mut sizes = sizes(ndims, &dims)?;
    balance_dimensions(nodes, &mut sizes)?;
    dims.fill(sizes.into_iter().map(u32::cast_signed))
}

pub fn cart_create(
    comm: Result<Comm>,
    axes: Result<Vec<Axis>>,
    _reorder: bool,
    created: Out<Option<Comm>>,
) -> Result<()> {
    created.set(None);
    created.set(comm?.cart_create(axes?)?);
    Ok(())
}

pub fn cart_map(comm: Comm, axes: Vec<Axis>, rank: Out<Option<usize>>) -> Result<()> {
    rank.set(comm.cart_map(axes)?);
    Ok(())
}

/// Decodes an array that has an element for each dimension of the communicator's grid.
fn per_axis<T: Decode>(comm: &Comm, array: &OpenArray<T>) -> Result<Vec<T>> {
    // SAFETY: the standard gives these arrays that length.
    unsafe { array.with_len(comm.cartesian()?.axes().len()) }.to_vec()
}

pub fn cart_sub(comm: Comm, keep: OpenArray<bool>, created: Out<Option<Comm>>) -> Result<()> {
    created.set(comm.cart_sub(&per_axis(&comm, &keep)?)?);
    Ok(())
}

pub fn cart_rank(comm: Comm, coordinates: OpenArray<i64>, rank: Out<usize>) -> Result<()> {
    rank.set(comm.cartesian()?.rank(per_axis(&comm, &coordinates)?)?);
    Ok(())
}

pub fn cartdim_get(comm: Comm, ndims: Out<usize>) -> Result<()> {
    ndims.set(comm.cartesian()?.axes().len());
    Ok(())
}

/// The grid's axes, if arrays of `room` elements can hold them.
fn axes_within(comm: &Comm, room: usize) -> Result<&[Axis]> {
    let axes = comm.cartesian()?.axes();
    ensure!(
        room >= axes.len(),
        Arg,
        "maxdims is {room}, but the grid has {} dimensions",
        axes.len()
    );
    Ok(axes)
}

pub fn cart_get(
    comm: Comm,
    room: usize,
    dims: Array<usize>,
    periods: Array<bool>,
    coordinates: Array<usize>,
) -> Result<()> {
    let axes = axes_within(&comm, room)?;
    dims.fill(axes.iter().map(|axis| axis.size))?;
    periods.fill(axes.iter().map(|axis| axis.periodic))?;
    coordinates.fill(comm.cart_coords(comm.rank())?)
}

pub fn cart_coords(comm: Comm, rank: usize, room: usize, coordinates: Array<usize>) -> Result<()> {
    axes_within(&comm, room)?;
    coordinates.fill(comm.cart_coords(rank)?)
}

pub fn cart_shift(
    comm: Comm,
    axis: usize,
    steps: i64,
    source: Out<Rank>,
    destination: Out<Rank>,
) -> Result<()> {
    let (from, to) = comm.cart_shift(axis, steps)?;
    source.set(from);
    destination.set(to);
    Ok(())
}

/// A communicator, `nnodes`, `index` and `edges`.
pub struct GraphOn(Comm, Graph);

impl Param for GraphOn {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        let comm: Comm = args.get(0)?;
        // A wrong number of nodes must be refused before the arrays are read by it.
        comm.graph_map(args.get(1)?)?;
        let ends = args.get::<Array<usize>>(2)?.to_vec()?;
        // SAFETY: the last entry of `index` counts the edges.
        let edges = unsafe {
            args.get::<OpenArray<_>>(3)?
                .with_len(*ends.last().unwrap_or(&0))
        };
        Ok(Self(comm, Graph::new(ends, edges.to_vec()?)?))
    }
}

pub fn graph_create(
    graph: Result<GraphOn>,
    _reorder: bool,
    created: Out<Option<Comm>>,
) -> Result<()> {
    created.set(None);
    let GraphOn(comm, graph) = graph?;
    created.set(comm.graph_create(graph)?);
    Ok(())
}

pub fn graph_map(GraphOn(comm, graph): GraphOn, rank: Out<Option<usize>>) -> Result<()> {
    rank.set(comm.graph_map(graph.ends().len())?);
    Ok(())
}

pub fn graphdims_get(comm: Comm, nodes: Out<usize>, edges: Out<usize>) -> Result<()> {
    let graph = comm.graph()?;
    nodes.set(graph.ends().len());
    edges.set(graph.edges().len());
    Ok(())
}

pub fn graph_get(
    comm: Comm,
    _maxindex: usize,
    _maxedges: usize,
    ends: Array<usize>,
    edges: Array<usize>,
) -> Result<()> {
    let graph = comm.graph()?;
    ends.fill(graph.ends().iter().copied())?;
    edges.fill(graph.edges().iter().copied())
}

pub fn graph_neighbors_count(comm: Comm, rank: usize, count: Out<usize>) -> Result<()> {
    count.set(comm.graph_neighbors(rank)?.len());
    Ok(())
}

pub fn graph_neighbors(
    comm: Comm,
    rank: usize,
    _maxneighbors: usize,
    found: Array<usize>,
) -> Result<()> {
    found.fill(comm.graph_neighbors(rank)?.iter().copied())
}

/// A count, an array of so many ranks, and one of their weights.
pub struct Edges {
    ranks: Array<usize>,
    weights: Array<u32>,
}

impl Param for Edges {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        args.get::<usize>(0)?;
        Ok(Self {
            ranks: args.get(1)?,
            weights: args.get(2)?,
        })
    }
}

impl Edges {
    fn are_weighted(&self) -> bool {
        !self.weights.is(constants::UNWEIGHTED)
    }

    fn to_vec(&self) -> Result<Vec<Edge>> {
        allocation::collect((0..self.ranks.len()).map(|index| {
            Ok(Edge {
                rank: self.ranks.get(index)?,
                weight: if self.are_weighted() {
                    self.weights.get(index)?
                } else {
                    1
                },
            })
        }))
    }

    fn fill(&self, edges: &[Edge], weighted: bool) -> Result<()> {
        if weighted && self.are_weighted() {
            self.weights.fill(edges.iter().map(|edge| edge.weight))?;
        }
        self.ranks.fill(edges.iter().map(|edge| edge.rank))
    }
}

/// `info`, `reorder` and the place for the new communicator.
pub struct Created(Out<Comm>);

impl Param for Created {
    const WIDTH: usize = 3;

    fn from_args(args: Args) -> Result<Self> {
        args.get::<Info>(0)?;
        Ok(Self(args.get(2)?))
    }
}

pub fn dist_graph_create_adjacent(
    comm: Comm,
    sources: Edges,
    destinations: Edges,
    Created(created): Created,
) -> Result<()> {
    created.set(comm.dist_graph_create_adjacent(DistributedGraph {
        sources: sources.to_vec()?,
        destinations: destinations.to_vec()?,
        weighted: sources.are_weighted() && destinations.are_weighted(),
    })?);
    Ok(())
}

pub fn dist_graph_create(
    comm: Comm,
    _count: usize,
    sources: Array<usize>,
    degrees: Array<usize>,
    ranks: OpenArray<usize>,
    weights: OpenArray<u32>,
    Created(created): Created,
) -> Result<()> {
    let degrees = degrees.to_vec()?;
    let total = degrees.iter().sum();
    // SAFETY: the degrees count the edges.
    let (ranks, weights) = unsafe { (ranks.with_len(total), weights.with_len(total)) };
    let destinations = Edges { ranks, weights };
    let all = destinations.to_vec()?;
    let mut rest = &all[..];
    let of_each = degrees
        .into_iter()
        .filter_map(|degree| rest.split_off(..degree));
    let edges: Vec<_> = sources.to_vec()?.into_iter().zip(of_each).collect();
    created.set(comm.dist_graph_create(&edges, destinations.are_weighted())?);
    Ok(())
}

pub fn dist_graph_neighbors_count(
    comm: Comm,
    in_degree: Out<usize>,
    out_degree: Out<usize>,
    weighted: Out<bool>,
) -> Result<()> {
    let graph = comm.dist_graph()?;
    in_degree.set(graph.sources.len());
    out_degree.set(graph.destinations.len());
    weighted.set(graph.weighted);
    Ok(())
}

pub fn dist_graph_neighbors(comm: Comm, sources: Edges, destinations: Edges) -> Result<()> {
    let graph = comm.dist_graph()?;
    sources.fill(&graph.sources, graph.weighted)?;
    destinations.fill(&graph.destinations, graph.weighted)
}

pub fn neighbor_allgather<P: PerPeer>(send: Single, receive: P, form: Form) -> Result<()> {
    let send = match form.comm().neighborhood()?.outgoing().next() {
        Some(_) => send.get_unless_empty()?,
        None => Buffer::empty(),
    };
    form.run(
        form.comm()
            .neighbor_allgather(send, form.per_source(&receive)?)?,
    )
}

pub fn neighbor_alltoall<P: PerPeer>(send: P, receive: P, form: Form) -> Result<()> {
    let send = form.per_destination(&send)?;
    form.run(
        form.comm()
            .neighbor_alltoall(&send, form.per_source(&receive)?)?,
    )
}
