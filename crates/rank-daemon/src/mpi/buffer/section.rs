//! A Fortran array section with gaps. MPI sees its elements as if they followed one another.

use smallvec::SmallVec;

#[derive(Clone, Debug)]
pub struct Section {
    /// The address of the first element.
    pub(super) base: usize,
    /// The bytes that follow one another in memory too.
    run: usize,
    /// The extent and the stride in bytes of each further dimension, the fastest first.
    dimensions: SmallVec<[(usize, i64); 3]>,
}

/// `count` blocks of `length` bytes, `stride` apart.
pub(super) struct Piece {
    pub address: usize,
    pub length: usize,
    pub count: u64,
    pub stride: i64,
}

impl Section {
    /// Takes each dimension's extent and its stride in bytes. `None` if there are no gaps.
    pub fn new(
        base: usize,
        element: usize,
        shape: impl IntoIterator<Item = (i64, i64)>,
    ) -> Option<Self> {
        let (mut run, mut dimensions) = (element, SmallVec::new());
        for (extent, stride) in shape {
            match extent {
                // An empty array, or one of assumed size.
                ..=0 => return None,
                1 => {}
                _ if dimensions.is_empty() && stride == run as i64 => run *= extent as usize,
                _ => dimensions.push((extent as usize, stride)),
            }
        }
        (run > 0 && !dimensions.is_empty()).then_some(Self {
            base,
            run,
            dimensions,
        })
    }

    pub(super) fn size(&self) -> usize {
        self.dimensions
            .iter()
            .fold(self.run, |size, (extent, _)| size * extent)
    }

    /// Visits the memory of `length` bytes that would lie at `address` if there were no gaps.
    pub(super) fn locate(&self, address: usize, length: usize, mut visit: impl FnMut(Piece)) {
        let (mut offset, (extent, stride)) = (address - self.base, self.dimensions[0]);
        let end = offset + length;
        while offset < end {
            let (index, within) = (offset / self.run, offset % self.run);
            let (mut address, mut rest) = (self.base + within, index);
            for &(extent, stride) in &self.dimensions {
                address = address.wrapping_add_signed((rest % extent) as isize * stride as isize);
                rest /= extent;
            }
            let length = (self.run - within).min(end - offset);
            let count = match length == self.run {
                true => ((end - offset) / self.run).min(extent - index % extent),
                false => 1,
            };
            visit(Piece {
                address,
                length,
                count: count as u64,
                stride,
            });
            offset += length * count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_a_section_is_found_where_its_indices_say() {
        // a(1:2, 5:1:-2, 1:3:2) of a(4, 5, 3), whose elements have two bytes.
        let section = Section::new(1032, 2, [(2, 2), (3, -16), (2, 80)]).unwrap();
        let starts = [1032, 1016, 1000, 1112, 1096, 1080];
        let all = Vec::from_iter(starts.into_iter().flat_map(|start| start..start + 4));
        for (first, end) in (0..=all.len()).flat_map(|end| (0..=end).map(move |first| (first, end)))
        {
            let mut found = Vec::new();
            section.locate(1032 + first, end - first, |piece| {
                let starts = (0..piece.count as i64)
                    .map(|it| (piece.address as i64 + it * piece.stride) as usize);
                found.extend(starts.flat_map(|start| start..start + piece.length));
            });
            assert_eq!(found, all[first..end]);
        }
    }

    #[test]
    fn an_array_without_gaps_is_no_section() {
        for shape in [
            &[][..],
            &[(3, 4), (5, 12)],
            &[(3, 4), (1, 400)],
            &[(3, 4), (-1, 12)],
            &[(0, 8)],
        ] {
            assert!(Section::new(1000, 4, shape.iter().copied()).is_none());
        }
    }
}
