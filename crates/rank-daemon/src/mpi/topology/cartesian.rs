//! Grids and tori.

use smpi_mpi_core::topology::{Axis, Cartesian, Topology};
use smpi_mpi_core::{Group, Result, ensure};

use super::lacks;
use crate::mpi::lifecycle::enter;
use crate::mpi::{Comm, Rank, check};

impl Comm {
    /// The ranks that do not fit the grid get `None`.
    pub fn cart_create(&self, axes: Vec<Axis>) -> Result<Option<Self>> {
        let _call = enter("MPI_Cart_create")?;
        let grid = self.grid_of(axes)?;
        check::require_alike("grids", || {
            let axes = grid
                .axes()
                .iter()
                .map(|it| (it.size, u8::from(it.periodic)));
            let (dims, periods): (Vec<_>, Vec<_>) = axes.unzip();
            format!("dims {dims:?} and periods {periods:?}")
        });
        self.with_topology(grid.size(), Topology::Cartesian(grid))
    }

    /// The rank that this process would have in such a grid.
    pub fn cart_map(&self, axes: Vec<Axis>) -> Result<Option<usize>> {
        Ok(self.rank_among_first(self.grid_of(axes)?.size()))
    }

    pub fn cartesian(&self) -> Result<&Cartesian> {
        match self.topology() {
            Some(Topology::Cartesian(grid)) => Ok(grid),
            _ => Err(lacks("Cartesian topology")),
        }
    }

    /// Splits the grid into grids of the axes to `keep`.
    pub fn cart_sub(&self, keep: &[bool]) -> Result<Option<Self>> {
        let _call = enter("MPI_Cart_sub")?;
        let grid = self.cartesian()?;
        let (given, axes) = (keep.len(), grid.axes().len());
        ensure!(
            given == axes,
            Dims,
            "there are {given} flags for {axes} dimensions"
        );
        check::require_alike("remain_dims", || format!("{keep:?}"));
        let (slice, ranks) = grid.slice(self.rank(), keep);
        // As in MPICH and SimGrid, there is a single grid of no dimensions, as MPI_Cart_create makes.
        let members = match self.rank() == 0 || !slice.axes().is_empty() {
            true => ranks
                .into_iter()
                .map(|rank| self.group().process(rank))
                .collect(),
            false => Group::EMPTY,
        };
        Ok(self
            .create(&members)?
            .inspect(|sub| sub.set_topology(Topology::Cartesian(slice))))
    }

    pub fn cart_coords(&self, rank: usize) -> Result<impl Iterator<Item = usize>> {
        Ok(self.cartesian()?.coordinates(self.checked_rank(rank)?))
    }

    /// The source and the destination of a shift along an axis.
    pub fn cart_shift(&self, axis: usize, steps: i64) -> Result<(Rank, Rank)> {
        let grid = self.cartesian()?;
        let axes = grid.axes().len();
        ensure!(
            axis < axes,
            Arg,
            "direction is {axis}, but the grid has {axes} dimensions"
        );
        let neighbor = |steps| {
            grid.neighbor(self.rank(), axis, steps)
                .map_or(Rank::ProcNull, Rank::Of)
        };
        Ok((neighbor(-steps), neighbor(steps)))
    }

    fn grid_of(&self, axes: Vec<Axis>) -> Result<Cartesian> {
        self.membership().ensure_intra()?;
        Cartesian::new(axes, self.size())
    }
}
