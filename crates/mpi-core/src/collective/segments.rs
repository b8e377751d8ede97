//! Cuts a vector into segments, so that a rank can pass one on while the next arrives.

use super::algorithms::{Bcast, Gather, Reduce};
use super::schedule::Region;

/// The size of segment that leaves any vector whole.
pub const WHOLE: u64 = u64::MAX;

/// For an algorithm that is chosen by name, and that is only of use with segments.
const DEFAULT_SEGMENT: u64 = 8 * 1024;

/// Bounds a schedule's size. A vector that would have more segments gets longer ones.
pub const MAX_SEGMENTS: u64 = 512;

/// An algorithm, and the bytes in each of its segments if it has any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segmented<A>(pub A, pub u64);

macro_rules! segmented_by_default {
    ($($Family:ident: $($Algorithm:ident)|+,)*) => {$(
        impl From<$Family> for Segmented<$Family> {
            fn from(algorithm: $Family) -> Self {
                match algorithm {
                    $($Family::$Algorithm)|+ => Self(algorithm, DEFAULT_SEGMENT),
                    _ => Self(algorithm, WHOLE),
                }
            }
        }
    )*};
}

segmented_by_default! {
    Bcast: Pipeline | Chain | SplitBinary,
    Reduce: Pipeline | Chain | SegmentedBinomial,
    Gather: LinearSync,
}

/// A vector's segments. There is at least one, and all but the last have the same size.
#[derive(Clone, Copy)]
pub struct Segments {
    data: Region,
    size: u64,
}

impl Segments {
    /// Segments of about `wanted` bytes that split no element. A pipeline takes a step for each of
    /// its `ranks` to fill, so a long one may have two segments for each rank.
    pub fn new(data: Region, wanted: u64, element: u64, ranks: usize) -> Self {
        let element = element.max(1);
        let least = (data.len / element).div_ceil(MAX_SEGMENTS.max(2 * ranks as u64));
        let elements = (wanted.min(data.len) / element).max(least).max(1);
        Self {
            data,
            size: elements * element,
        }
    }

    pub fn count(&self) -> u64 {
        self.data.len.div_ceil(self.size).max(1)
    }

    pub fn get(&self, index: u64) -> Option<Region> {
        let start = index * self.size;
        (index < self.count()).then(|| self.data.part(start..self.data.len.min(start + self.size)))
    }

    pub fn iter(self) -> impl Iterator<Item = Region> {
        (0..).map_while(move |index| self.get(index))
    }
}
