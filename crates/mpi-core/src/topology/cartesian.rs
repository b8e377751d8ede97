//! Grids and tori. Ranks run in row-major order: the last axis changes fastest.

use crate::{ErrorClass, Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub size: usize,
    pub periodic: bool,
}

impl Axis {
    fn locate(self, coordinate: i64) -> Option<usize> {
        let wrapped = coordinate.rem_euclid(self.size as i64);
        (self.periodic || wrapped == coordinate).then_some(wrapped as usize)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cartesian {
    axes: Vec<Axis>,
}

impl Cartesian {
    /// A grid on at most `ranks` ranks. With no axes it has one.
    pub fn new(axes: Vec<Axis>, ranks: usize) -> Result<Self> {
        let sizes = || axes.iter().map(|axis| axis.size);
        ensure!(
            sizes().all(|size| size > 0),
            Dims,
            "the dimensions {:?} must all be positive",
            Vec::from_iter(sizes())
        );
        ensure!(
            sizes().fold(1, usize::saturating_mul) <= ranks,
            Arg,
            "a grid of {:?} needs more than the communicator's {ranks} ranks",
            Vec::from_iter(sizes())
        );
        Ok(Self { axes })
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn size(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    pub fn coordinates(&self, rank: usize) -> impl Iterator<Item = usize> {
        self.axes.iter().scan(self.size(), move |stride, axis| {
            *stride /= axis.size;
            Some(rank / *stride % axis.size)
        })
    }

    /// The rank at `coordinates`, one for each axis, which wrap around where it is periodic.
    pub fn rank(&self, coordinates: impl IntoIterator<Item = i64>) -> Result<usize> {
        let mut rank = 0;
        for (index, (axis, coordinate)) in self.axes.iter().zip(coordinates).enumerate() {
            let position = axis.locate(coordinate).ok_or_else(|| {
                ErrorClass::Arg.because(format!(
                    "coordinate {index} is {coordinate}, outside 0 to {}, and not periodic",
                    axis.size - 1
                ))
            })?;
            rank = rank * axis.size + position;
        }
        Ok(rank)
    }

    /// The rank that lies `steps` from `rank` along `axis`, unless that is past the edge.
    pub fn neighbor(&self, rank: usize, axis: usize, steps: i64) -> Option<usize> {
        let stride: usize = self.axes[axis + 1..].iter().map(|axis| axis.size).product();
        let here = rank / stride % self.axes[axis].size;
        let there = self.axes[axis].locate(here as i64 + steps)?;
        Some(rank - here * stride + there * stride)
    }

    /// The grid through `rank` along the axes to `keep`, and its members in rank order.
    pub fn slice(&self, rank: usize, keep: &[bool]) -> (Self, Vec<usize>) {
        let mut axes = Vec::new();
        let mut members = vec![0];
        for ((axis, &keep), here) in self.axes.iter().zip(keep).zip(self.coordinates(rank)) {
            let positions = if keep { 0..axis.size } else { here..here + 1 };
            axes.extend(keep.then_some(*axis));
            members = (members.iter())
                .flat_map(|outer| positions.clone().map(move |at| outer * axis.size + at))
                .collect();
        }
        (Self { axes }, members)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid() -> Cartesian {
        let axes = [(2, false), (3, true), (4, false)];
        Cartesian::new(
            axes.map(|(size, periodic)| Axis { size, periodic }).into(),
            24,
        )
        .unwrap()
    }

    #[test]
    fn ranks_and_coordinates_are_inverse() {
        let grid = grid();
        assert_eq!(Vec::from_iter(grid.coordinates(23)), [1, 2, 3]);
        for rank in 0..24 {
            assert_eq!(
                grid.rank(grid.coordinates(rank).map(|at| at as i64)),
                Ok(rank)
            );
        }
    }

    #[test]
    fn only_periodic_axes_wrap() {
        let grid = grid();
        assert_eq!(grid.rank([0, -1, 0]), Ok(8));
        assert_eq!(grid.rank([0, 0, 4]).unwrap_err().class, ErrorClass::Arg);
        assert_eq!(grid.neighbor(1, 1, -7), Some(9));
        assert_eq!(grid.neighbor(1, 2, -2), None);
    }

    #[test]
    fn a_slice_passes_through_its_rank() {
        let (slice, members) = grid().slice(17, &[true, false, true]);
        assert_eq!(slice.size(), 8);
        assert_eq!(members, [4, 5, 6, 7, 16, 17, 18, 19]);
        assert_eq!(grid().slice(17, &[false; 3]).1, [17]);
    }
}
