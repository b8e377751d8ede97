//! Grids and tori.

use smpi_mpi_core::topology::{Axis, Cartesian, Topology, balance_dimensions};

use super::{attach, lacks, member, seat};
use crate::prelude::*;

fn grid_of(comm: &Comm) -> Result<&Cartesian> {
    match comm.topology() {
        Some(Topology::Cartesian(grid)) => Ok(grid),
        _ => Err(lacks("Cartesian topology")),
    }
}

fn sizes(ndims: i32, dims: &Array<i32>) -> Result<Vec<u32>> {
    ensure!(ndims >= 0, Dims, "ndims is {ndims}, but must be 0 or more");
    let sizes = dims.to_vec(ndims as usize)?;
    ensure!(
        sizes.iter().all(|&size| size >= 0),
        Dims,
        "dims is {sizes:?}, but none may be negative"
    );
    Ok(sizes.into_iter().map(i32::cast_unsigned).collect())
}

/// A communicator, `ndims`, `dims` and `periods`.
pub struct GridOn(Comm, Cartesian);

impl Param for GridOn {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        let comm: Comm = args.get(0)?;
        comm.membership().ensure_intra()?;
        let sizes = sizes(args.get(1)?, &args.get(2)?)?;
        let periods = args.get::<Array<bool>>(3)?.to_vec(sizes.len())?;
        let axes = (sizes.into_iter().zip(periods)).map(|(size, periodic)| Axis {
            size: size as usize,
            periodic,
        });
        let grid = Cartesian::new(axes.collect(), comm.size())?;
        Ok(Self(comm, grid))
    }
}

pub fn dims_create(nodes: u32, ndims: i32, dims: Array<i32>) -> Result<()> {
    let mut sizes = sizes(ndims, &dims)?;
    balance_dimensions(nodes, &mut sizes)?;
    dims.fill(sizes.into_iter().map(u32::cast_signed))
}

pub fn cart_create(grid: Result<GridOn>, _reorder: bool, created: Out<Option<Comm>>) -> Result<()> {
    created.set(None);
    let GridOn(comm, grid) = grid?;
    created.set(attach(&comm, grid.size(), Topology::Cartesian(grid))?);
    Ok(())
}

pub fn cart_map(GridOn(comm, grid): GridOn, rank: Out<Option<usize>>) -> Result<()> {
    rank.set(seat(&comm, grid.size()));
    Ok(())
}

pub fn cart_sub(comm: Comm, keep: Array<bool>, created: Out<Option<Comm>>) -> Result<()> {
    let grid = grid_of(&comm)?;
    let (slice, ranks) = grid.slice(comm.rank(), &keep.to_vec(grid.axes().len())?);
    let members = ranks.into_iter().map(|rank| comm.group().process(rank));
    // As in MPICH and SimGrid, there is a single grid of no dimensions, as MPI_Cart_create makes.
    let is_member = comm.rank() == 0 || !slice.axes().is_empty();
    let sub = comm.derive(is_member.then(|| members.collect()))?;
    created.set(sub.inspect(|sub| sub.set_topology(Topology::Cartesian(slice))));
    Ok(())
}

pub fn cartdim_get(comm: Comm, ndims: Out<usize>) -> Result<()> {
    ndims.set(grid_of(&comm)?.axes().len());
    Ok(())
}

fn ensure_room(grid: &Cartesian, room: usize) -> Result<()> {
    let needed = grid.axes().len();
    ensure!(
        room >= needed,
        Arg,
        "maxdims is {room}, but the grid has {needed} dimensions"
    );
    Ok(())
}

pub fn cart_get(
    comm: Comm,
    room: usize,
    dims: Array<usize>,
    periods: Array<bool>,
    coordinates: Array<usize>,
) -> Result<()> {
    let grid = grid_of(&comm)?;
    ensure_room(grid, room)?;
    dims.fill(grid.axes().iter().map(|axis| axis.size))?;
    periods.fill(grid.axes().iter().map(|axis| axis.periodic))?;
    coordinates.fill(grid.coordinates(comm.rank()))
}

pub fn cart_coords(comm: Comm, rank: usize, room: usize, coordinates: Array<usize>) -> Result<()> {
    let grid = grid_of(&comm)?;
    ensure_room(grid, room)?;
    coordinates.fill(grid.coordinates(member(&comm, rank)?))
}

pub fn cart_rank(comm: Comm, coordinates: Array<i64>, rank: Out<usize>) -> Result<()> {
    let grid = grid_of(&comm)?;
    rank.set(grid.rank(coordinates.to_vec(grid.axes().len())?)?);
    Ok(())
}

pub fn cart_shift(
    comm: Comm,
    axis: usize,
    steps: i64,
    source: Out<Rank>,
    destination: Out<Rank>,
) -> Result<()> {
    let grid = grid_of(&comm)?;
    let axes = grid.axes().len();
    ensure!(
        axis < axes,
        Arg,
        "direction is {axis}, but the grid has {axes} dimensions"
    );
    let neighbor = |steps| {
        grid.neighbor(comm.rank(), axis, steps)
            .map_or(Rank::ProcNull, Rank::Of)
    };
    source.set(neighbor(-steps));
    destination.set(neighbor(steps));
    Ok(())
}
