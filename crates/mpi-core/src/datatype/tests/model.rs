//! Random datatypes, compared with type maps that are written out entry by entry.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::datatype::flat::FlatLayout;
use crate::datatype::*;

/// A type map as the standard defines it, markers included.
#[derive(Clone, Default)]
struct Naive(Vec<(Predefined, i64)>);

impl Naive {
    fn data(&self) -> impl Iterator<Item = (Predefined, i64)> + '_ {
        self.0.iter().copied().filter(|entry| entry.0.size() > 0)
    }

    fn markers(&self, marker: Predefined) -> impl Iterator<Item = i64> + '_ {
        let markers = self.0.iter().filter(move |entry| entry.0 == marker);
        markers.map(|entry| entry.1)
    }

    fn span(&self) -> std::ops::Range<i64> {
        let ends = self.data().map(|(name, at)| at + name.size() as i64);
        self.data().map(|entry| entry.1).min().unwrap_or(0)..ends.max().unwrap_or(0)
    }

    fn lower_bound(&self) -> i64 {
        let marker = self.markers(Predefined::LowerBound).min();
        marker.unwrap_or(self.span().start)
    }

    fn extent(&self) -> i64 {
        if let Some(upper) = self.markers(Predefined::UpperBound).max() {
            return upper - self.lower_bound();
        }
        let alignment = self.data().map(|entry| entry.0.alignment() as i64).max();
        (self.span().end - self.lower_bound()..)
            .find(|extent| extent % alignment.unwrap_or(1) == 0)
            .unwrap()
    }

    fn at(&self, offsets: impl IntoIterator<Item = i64>) -> Self {
        let copy = |offset| self.0.iter().map(move |&(name, at)| (name, at + offset));
        Self(offsets.into_iter().flat_map(copy).collect())
    }

    /// Blocks given as (length, offset in bytes).
    fn blocks(&self, blocks: impl IntoIterator<Item = (i64, i64)>) -> Self {
        let extent = self.extent();
        let items = |(length, at)| (0..length).map(move |index| at + index * extent);
        self.at(blocks.into_iter().flat_map(items))
    }

    fn resized(&self, lower: i64, extent: i64) -> Self {
        let markers = [
            (Predefined::LowerBound, lower),
            (Predefined::UpperBound, lower + extent),
        ];
        Self(self.data().chain(markers).collect())
    }

    /// The items of a two-dimensional array that `keep(dimension, index)` selects.
    fn array(&self, sizes: [i64; 2], order: Order, keep: impl Fn(usize, i64) -> bool) -> Self {
        let (items, extent) = (sizes[0] * sizes[1], self.extent());
        let kept = (0..items).filter(|item| match order {
            Order::C => keep(0, item / sizes[1]) && keep(1, item % sizes[1]),
            Order::Fortran => keep(0, item % sizes[0]) && keep(1, item / sizes[0]),
        });
        self.at(kept.map(|item| item * extent))
            .resized(0, items * extent)
    }

    fn bytes(&self) -> Vec<i64> {
        let bytes = |(name, at): (Predefined, i64)| at..at + name.size() as i64;
        self.data().flat_map(bytes).collect()
    }
}

fn pick<T: Copy>(rng: &mut ChaCha8Rng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

fn random_array(rng: &mut ChaCha8Rng, old: &Naive) -> (Constructor, Naive) {
    let order = pick(rng, &[Order::C, Order::Fortran]);
    let sizes = [rng.random_range(1..8), rng.random_range(1..4)];
    if rng.random() {
        let slices = sizes.map(|size| {
            let start = rng.random_range(0..size);
            let subsize = rng.random_range(0..=size - start);
            Slice {
                size,
                subsize,
                start,
            }
        });
        let naive = old.array(sizes, order, |dimension, index| {
            (0..slices[dimension].subsize).contains(&(index - slices[dimension].start))
        });
        let slices = slices.to_vec();
        return (Constructor::Subarray { slices, order }, naive);
    }
    let dimensions = sizes.map(|size| {
        let processes = rng.random_range(1..4);
        let share = (size + processes - 1) / processes;
        let choices = [
            (Distribution::Block, None, share),
            (Distribution::Block, Some(share + 1), share + 1),
            (Distribution::Cyclic, None, 1),
            (Distribution::Cyclic, Some(2), 2),
        ];
        let (distribution, block, length) = pick(rng, &choices);
        let spread = Spread {
            size,
            distribution,
            block,
            processes,
        };
        (spread, length, rng.random_range(0..processes))
    });
    let naive = old.array(sizes, order, |dimension, index| {
        let (spread, length, coordinate) = dimensions[dimension];
        index / length % spread.processes == coordinate
    });
    let [(rows, _, row), (columns, _, column)] = dimensions;
    let constructor = Constructor::Darray {
        processes: rows.processes * columns.processes,
        rank: row * columns.processes + column,
        spreads: vec![rows, columns],
        order,
    };
    (constructor, naive)
}

fn random_type(rng: &mut ChaCha8Rng, depth: u32) -> (Datatype, Naive) {
    use Predefined::{Char, Double, Int, LowerBound, Short, ShortInt, UpperBound};
    if depth == 0 {
        let name = pick(
            rng,
            &[
                Char, Int, Int, Int, Double, ShortInt, LowerBound, UpperBound,
            ],
        );
        let entries = match name {
            ShortInt => vec![(Short, 0), (Int, 4)],
            _ => vec![(name, 0)],
        };
        return (name.datatype().clone(), Naive(entries));
    }
    let (datatype, old) = random_type(rng, depth - 1);
    let mut old_types = vec![datatype];
    let unit = pick(rng, &[Unit::Extents, Unit::Bytes]);
    let scale = if unit == Unit::Bytes { 1 } else { old.extent() };
    let (count, length) = (rng.random_range(0..5), pick(rng, &[0, 1, 1, 1, 2, 3]));
    let stride = pick(rng, &[-8, -1, 0, 1, 2, 3, 4, 8, 12]);
    let lengths: Vec<i64> = (0..count).map(|_| pick(rng, &[0, 1, 1, 2])).collect();
    let displacements: Vec<i64> = (0..count)
        .map(|index| index * stride + pick(rng, &[0, 0, 0, 1, 4]))
        .collect();
    let offsets = displacements.clone().into_iter().map(|at| at * scale);
    let (constructor, naive) = match rng.random_range(0..8) {
        0 => (Constructor::Contiguous { count }, old.blocks([(count, 0)])),
        1 => (
            Constructor::Vector {
                count,
                length,
                stride,
                unit,
            },
            old.blocks((0..count).map(|index| (length, index * stride * scale))),
        ),
        2 => {
            let naive = old.blocks(lengths.iter().copied().zip(offsets));
            (
                Constructor::Indexed {
                    lengths,
                    displacements,
                    unit,
                },
                naive,
            )
        }
        3 => (
            Constructor::IndexedBlock {
                length,
                displacements,
                unit,
            },
            old.blocks(offsets.map(|at| (length, at))),
        ),
        4 => (
            Constructor::Resized {
                lower_bound: -length,
                extent: stride,
            },
            old.resized(-length, stride),
        ),
        5 => random_array(rng, &old),
        _ => {
            old_types.clear();
            let mut naive = Naive::default();
            for (&length, &at) in lengths.iter().zip(&displacements) {
                let (datatype, field) = random_type(rng, depth - 1);
                old_types.push(datatype);
                naive.0.extend(field.blocks([(length, at)]).0);
            }
            (
                Constructor::Struct {
                    lengths,
                    displacements,
                },
                naive,
            )
        }
    };
    (Datatype::new(constructor, old_types, false).unwrap(), naive)
}

fn walked(layout: &Layout, bytes: std::ops::Range<usize>) -> Vec<i64> {
    let blocks = layout.blocks(bytes.start as u64..bytes.end as u64);
    blocks
        .flat_map(|(at, length)| at..at + length as i64)
        .collect()
}

#[test]
fn random_datatypes_agree_with_their_type_maps() {
    for seed in 0..6000 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (datatype, naive) = random_type(rng, 1 + seed as u32 % 3);
        assert_eq!(datatype.lower_bound(), naive.lower_bound(), "seed {seed}");
        assert_eq!(datatype.extent(), naive.extent(), "seed {seed}");

        let count = rng.random_range(1..4);
        let layout = datatype.layout_of(count as u64).unwrap();
        let layout = Layout::try_from(FlatLayout::from(layout)).unwrap();
        let naive = naive.blocks([(count, 0)]);
        let bytes = naive.bytes();
        assert_eq!(layout.span(), naive.span(), "seed {seed}");
        assert_eq!(walked(&layout, 0..usize::MAX), bytes, "seed {seed}");
        let in_order = bytes.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        assert_eq!(layout.is_contiguous(), in_order, "seed {seed}");
        let ascending = !bytes.is_empty() && bytes.is_sorted_by(|a, b| a < b);
        assert_eq!(layout.summary.ascending, ascending, "seed {seed}");
        let runs = layout.signature();
        let signature = runs.flat_map(|(name, count)| std::iter::repeat_n(name, count as usize));
        assert!(
            signature.eq(naive.data().map(|entry| entry.0)),
            "seed {seed}"
        );

        let end = rng.random_range(0..=bytes.len());
        let start = rng.random_range(0..=end);
        assert_eq!(
            walked(&layout, start..end),
            bytes[start..end],
            "seed {seed}"
        );

        let mut boundaries = vec![0];
        for (name, _) in naive.data() {
            boundaries.push(boundaries[boundaries.len() - 1] + name.size());
        }
        let elements = boundaries
            .binary_search(&end)
            .ok()
            .map(|found| found as u64);
        assert_eq!(datatype.elements_in(end as u64), elements, "seed {seed}");
        if let Some(elements) = elements {
            assert_eq!(datatype.bytes_of_elements(elements), Some(end as u64));
        }
    }
}
