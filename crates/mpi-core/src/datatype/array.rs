//! Parts of multidimensional arrays: subarrays and distributed arrays.

use super::type_map::TypeMap;
use crate::{Result, ensure};

/// Numbered as in the standard ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    C = 12,
    Fortran = 15,
}

/// One dimension of a subarray.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub size: i64,
    pub subsize: i64,
    pub start: i64,
}

/// Numbered as in the standard ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    None = 16,
    Block = 17,
    Cyclic = 18,
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    pub size: i64,
    pub distribution: Distribution,
    /// `None` is `MPI_DISTRIBUTE_DFLT_DARG`.
    pub block: Option<i64>,
    pub processes: i64,
}

/// Wraps `old` in each dimension, from the one that varies fastest.
fn nest<D>(
    old: &TypeMap,
    mut dimensions: Vec<(i64, D)>,
    order: Order,
    select: impl Fn(&TypeMap, i128, D) -> Result<TypeMap>,
) -> Result<TypeMap> {
    ensure!(
        !dimensions.is_empty(),
        Arg,
        "an array needs at least one dimension"
    );
    if order == Order::C {
        dimensions.reverse();
    }
    let mut dimensions = dimensions.into_iter();
    dimensions.try_fold(old.clone(), |inner, (size, dimension)| {
        let extent = i128::from(inner.extent()?);
        select(&inner, extent, dimension)?.resized(0, extent * i128::from(size))
    })
}

pub(super) fn subarray(old: &TypeMap, slices: &[Slice], order: Order) -> Result<TypeMap> {
    for (dimension, slice) in slices.iter().enumerate() {
        let Slice {
            size,
            subsize,
            start,
        } = *slice;
        // The standard wants a subsize of at least 1, but programs give idle ranks an empty part.
        ensure!(
            size > 0 && (0..=size).contains(&subsize) && (0..=size - subsize).contains(&start),
            Arg,
            "in dimension {dimension}, {subsize} items from index {start} are not within an array of {size}"
        );
    }
    let dimensions = slices.iter().map(|slice| (slice.size, slice)).collect();
    nest(old, dimensions, order, |inner, extent, slice| {
        let selected = inner.contiguous(slice.subsize)?;
        selected.shifted(extent * i128::from(slice.start))
    })
}

impl Spread {
    /// Every distribution is a cyclic one with this block length.
    fn block_length(&self) -> Result<i64> {
        let Self {
            size, processes, ..
        } = *self;
        ensure!(
            size > 0 && processes > 0,
            Arg,
            "a dimension has {size} items on {processes} processes; both must be positive"
        );
        let share = (size - 1) / processes + 1;
        let length = match self.distribution {
            Distribution::None => size,
            Distribution::Block => self.block.unwrap_or(share),
            Distribution::Cyclic => self.block.unwrap_or(1),
        };
        let least = match self.distribution {
            Distribution::Block => share,
            _ => 1,
        };
        ensure!(
            length >= least,
            Arg,
            "the distribution argument is {length}; {size} items on {processes} processes need at least {least}"
        );
        Ok(length.min(size))
    }

    fn select(&self, inner: &TypeMap, extent: i128, coordinate: i64) -> Result<TypeMap> {
        let length = self.block_length()?;
        let period = i128::from(length) * i128::from(self.processes);
        let size = i128::from(self.size);
        let first = (i128::from(length) * i128::from(coordinate)).min(size);
        let whole_blocks = (size - first + period - i128::from(length)) / period;
        let rest = (first + whole_blocks * period).min(size);
        let blocks = inner.contiguous(length)?;
        let blocks = blocks.repeated(whole_blocks as i64, period.min(size) * extent)?;
        let last_block = inner.contiguous((size - rest) as i64)?;
        TypeMap::concatenate([
            blocks.shifted(first * extent),
            last_block.shifted(rest * extent),
        ])
    }
}

pub(super) fn distributed(
    old: &TypeMap,
    processes: i64,
    rank: i64,
    spreads: &[Spread],
    order: Order,
) -> Result<TypeMap> {
    let mut grid = spreads.iter().map(|spread| spread.processes);
    ensure!(
        grid.try_fold(1, |product: i64, count| product.checked_mul(count.max(0)))
            == Some(processes),
        Arg,
        "the process grid does not have {processes} processes"
    );
    ensure!(
        (0..processes).contains(&rank),
        Arg,
        "rank {rank} is not among {processes} processes"
    );
    // The process grid is in row-major order, whatever the array's order.
    let mut later = processes;
    let dimensions = spreads.iter().map(|spread| {
        later /= spread.processes;
        (spread.size, (spread, rank / later % spread.processes))
    });
    nest(
        old,
        dimensions.collect(),
        order,
        |inner, extent, (spread, coordinate)| spread.select(inner, extent, coordinate),
    )
}
