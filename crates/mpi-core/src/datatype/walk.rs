//! The walk over a layout's data, in the order in which it is packed.

use std::ops::Range;

use smallvec::SmallVec;

use super::layout::{Item, Part};
use super::{Layout, Predefined};

/// `count` blocks of `length` bytes, at `offset`, `offset + stride` and so on. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strip {
    pub offset: i64,
    pub length: u64,
    pub count: u64,
    pub stride: i64,
}

impl Strip {
    /// The (offset, length) of each block.
    pub fn blocks(self) -> impl Iterator<Item = (i64, u64)> {
        (0..self.count).map(move |index| (step(self.offset, index, self.stride), self.length))
    }
}

/// Partial sums may wrap; a whole offset lies within the layout's span, which was checked.
fn step(offset: i64, count: u64, stride: i64) -> i64 {
    offset.wrapping_add((count as i64).wrapping_mul(stride))
}

/// What is left of one sequence.
struct Frame<'a> {
    parts: &'a [Part],
    /// Copies of the first part that have been visited.
    visited: u64,
    origin: i64,
}

impl Frame<'_> {
    /// Moves past `count` copies of the first part, and returns the offset of the first of them.
    fn pass(&mut self, count: u64) -> i64 {
        let part = &self.parts[0];
        let offset = step(
            self.origin.wrapping_add(part.offset),
            self.visited,
            part.stride,
        );
        self.visited += count;
        if self.visited == part.count {
            (self.parts, self.visited) = (&self.parts[1..], 0);
        }
        offset
    }
}

struct Walk<'a> {
    stack: SmallVec<[Frame<'a>; 6]>,
    /// Bytes to leave out at the front of the innermost frame's first part.
    skip: u64,
    remaining: u64,
    /// Whether to split contiguous data of mixed types.
    by_type: bool,
}

impl<'a> Walk<'a> {
    fn new(layout: &'a Layout, bytes: Range<u64>, by_type: bool) -> Self {
        let mut stack = SmallVec::new();
        stack.push(Frame {
            parts: layout.root.as_slice(),
            visited: 0,
            origin: 0,
        });
        Self {
            stack,
            skip: bytes.start,
            remaining: bytes.end.min(layout.size()).saturating_sub(bytes.start),
            by_type,
        }
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = (Strip, &'a Item);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        while self.remaining > 0 {
            let frame = self.stack.last_mut()?;
            let Some(part) = frame.parts.first() else {
                self.stack.pop();
                continue;
            };
            let (start, size) = match &part.item {
                &Item::Run(scalar, count) => (0, count * scalar.size() as u64),
                Item::Sequence(sequence) => (sequence.summary.low, sequence.summary.amount.bytes),
            };
            if self.skip >= size {
                frame.visited = self.skip / size;
                self.skip %= size;
            }
            if let Item::Sequence(sequence) = &part.item
                && (self.by_type || !sequence.summary.dense)
            {
                let origin = frame.pass(1);
                let mut first = 0;
                if self.skip > 0 {
                    first = sequence.starts.partition_point(|&at| at <= self.skip) - 1;
                    self.skip -= sequence.starts[first];
                }
                self.stack.push(Frame {
                    parts: &sequence.parts[first..],
                    visited: 0,
                    origin,
                });
                continue;
            }
            let skip = std::mem::take(&mut self.skip);
            let (mut length, mut count) = (size, part.count - frame.visited);
            if skip > 0 || self.remaining < size {
                (length, count) = (self.remaining.min(size - skip), 1);
            } else if self.remaining < count * size {
                count = self.remaining / size;
            }
            let offset = frame.pass(count).wrapping_add(start) + skip as i64;
            self.remaining -= length * count;
            if part.stride == length as i64 {
                (length, count) = (length * count, 1);
            }
            let strip = Strip {
                offset,
                length,
                count,
                stride: part.stride,
            };
            return Some((strip, &part.item));
        }
        None
    }
}

impl Layout {
    /// Where these bytes of the packed data lie. The range may reach past the end.
    pub fn strips(&self, bytes: Range<u64>) -> impl Iterator<Item = Strip> + '_ {
        Walk::new(self, bytes, false).map(|(strip, _)| strip)
    }

    /// The same as (offset, length) blocks.
    pub fn blocks(&self, bytes: Range<u64>) -> impl Iterator<Item = (i64, u64)> + '_ {
        self.strips(bytes).flat_map(Strip::blocks)
    }

    /// The type signature, as runs of (scalar type, count).
    pub fn signature(&self) -> impl Iterator<Item = (Predefined, u64)> + '_ {
        Walk::new(self, 0..self.size(), true).filter_map(|(strip, item)| match *item {
            Item::Run(scalar, length) if strip.count > 1 => Some((scalar, length * strip.count)),
            Item::Run(scalar, _) => Some((scalar, strip.length / scalar.size() as u64)),
            Item::Sequence(_) => None,
        })
    }
}
