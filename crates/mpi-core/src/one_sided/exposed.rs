//! The parts of a process's memory that a window lets others reach.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::datatype::Layout;
use crate::{ErrorClass, Result, ensure};

/// Disjoint ranges of offsets: one for most windows, and whatever is attached to a dynamic one.
#[derive(Debug, Default)]
pub struct Exposed {
    ends: BTreeMap<i64, i64>,
    /// Empty ranges overlap nothing, and are kept only so that they can be detached. This counts
    /// them by start.
    empty: BTreeMap<i64, usize>,
}

impl Exposed {
    pub fn attach(&mut self, range: Range<i64>) -> Result<()> {
        if range.is_empty() {
            *self.empty.entry(range.start).or_default() += 1;
            return Ok(());
        }
        if let Some((start, end)) = self.ends.range(..range.end).next_back() {
            ensure!(
                *end <= range.start,
                RmaAttach,
                "{range:#x?} overlaps {start:#x}..{end:#x}, which is attached already"
            );
        }
        self.ends.insert(range.start, range.end);
        Ok(())
    }

    /// Of the ranges that are not empty.
    pub fn starts(self) -> impl Iterator<Item = i64> {
        self.ends.into_keys()
    }

    pub fn detach(&mut self, start: i64) -> Result<()> {
        if let Some(count) = self.empty.remove(&start) {
            self.empty.extend((count > 1).then_some((start, count - 1)));
            return Ok(());
        }
        let missing = || ErrorClass::Base.because(format!("nothing is attached at {start:#x}"));
        self.ends.remove(&start).map(drop).ok_or_else(missing)
    }

    /// Whether every byte of the data is exposed. The gaps between its blocks need not be.
    pub fn holds(&self, offset: i64, layout: &Layout) -> bool {
        let covers = |start: i64, end: i64| {
            let range = offset.checked_add(start).zip(offset.checked_add(end));
            range.is_some_and(|(start, end)| self.covers(start..end))
        };
        let span = layout.span();
        covers(span.start, span.end)
            || layout.strips(0..layout.size()).all(|strip| {
                let mut starts = (0..strip.count as i64).map(|i| strip.offset + i * strip.stride);
                starts.all(|start| covers(start, start + strip.length as i64))
            })
    }

    fn covers(&self, mut range: Range<i64>) -> bool {
        while !range.is_empty() {
            match self.ends.range(..=range.start).next_back() {
                Some((_, &end)) if end > range.start => range.start = end,
                _ => return false,
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::datatype::Predefined;

    #[test]
    fn data_may_cross_ranges_that_touch() {
        let ints = |count| Predefined::Int.datatype().layout_of(count).unwrap();
        let mut exposed = Exposed::default();
        for range in [8..16, 16..24, 32..40, 12..12] {
            exposed.attach(range).unwrap();
        }
        assert!(exposed.attach(20..33).is_err());
        assert!(exposed.holds(8, &ints(4)));
        assert!(!exposed.holds(8, &ints(5)));
        assert!(!exposed.holds(7, &ints(1)));
        assert!(!exposed.holds(i64::MAX, &ints(1)));
        assert_eq!(exposed.detach(12), Ok(()));
        assert_eq!(exposed.detach(16), Ok(()));
        assert!(exposed.detach(16).is_err());
        assert!(!exposed.holds(8, &ints(4)));
    }
}
