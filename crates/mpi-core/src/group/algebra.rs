//! Comparing groups, and making new ones from them.

use rustc_hash::FxHashSet;

use super::{Group, ProcessId};
use crate::{ErrorClass, Result, ensure};

/// From the closest to the most distant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Comparison {
    Identical,
    Congruent,
    Similar,
    Unequal,
}

impl Group {
    pub fn checked_rank(&self, rank: i64) -> Result<usize> {
        let size = self.size();
        let valid = usize::try_from(rank).ok().filter(|&rank| rank < size);
        valid.ok_or_else(|| {
            ErrorClass::Rank.because(format!("there is no rank {rank} in a group of {size}"))
        })
    }

    pub fn checked_process(&self, rank: usize) -> Result<ProcessId> {
        Ok(self.process(self.checked_rank(rank as i64)?))
    }

    pub fn compare(&self, other: &Self) -> Comparison {
        if self == other {
            Comparison::Identical
        } else if self.size() == other.size() && self.is_within(other) {
            Comparison::Similar
        } else {
            Comparison::Unequal
        }
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.iter().all(|process| other.contains(process))
    }

    /// Ours first, then the rest of the other's.
    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.difference(self).iter()).collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.iter()
            .filter(|&process| other.contains(process))
            .collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.iter()
            .filter(|&process| !other.contains(process))
            .collect()
    }

    /// Each rank must be valid, and named once.
    pub fn include(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Self> {
        let mut seen = FxHashSet::default();
        let member = |rank| {
            ensure!(seen.insert(rank), Rank, "rank {rank} is named twice");
            Ok(self.process(self.checked_rank(rank)?))
        };
        ranks.into_iter().map(member).collect()
    }

    pub fn exclude(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Self> {
        Ok(self.difference(&self.include(ranks)?))
    }

    pub fn exclude_ranges(&self, ranges: &[[i64; 3]]) -> Result<Self> {
        Ok(self.difference(&self.include_ranges(ranges)?))
    }

    /// The rank that one of our members has in the other group, if it is in that too.
    pub fn translate_rank(&self, rank: i64, other: &Self) -> Result<Option<usize>> {
        Ok(other.rank_of(self.process(self.checked_rank(rank)?)))
    }

    /// Each range is a first rank, a bound that is included if reached, and a stride.
    pub fn include_ranges(&self, ranges: &[[i64; 3]]) -> Result<Self> {
        for &[first, last, stride] in ranges {
            ensure!(
                stride != 0 && (last - first) * stride.signum() >= 0,
                Arg,
                "a stride of {stride} does not lead from rank {first} to {last}"
            );
        }
        self.include(ranges.iter().flat_map(|&[first, last, stride]| {
            (0..=(last - first) / stride).map(move |step| first + step * stride)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(members: &[u32]) -> Group {
        members.iter().copied().map(ProcessId).collect()
    }

    #[test]
    fn set_operations_keep_the_first_groups_order() {
        let (a, b) = (group(&[5, 1, 3]), group(&[3, 4, 5, 0]));
        assert_eq!(a.union(&b), group(&[5, 1, 3, 4, 0]));
        assert_eq!(a.intersection(&b), group(&[5, 3]));
        assert_eq!(b.difference(&a), group(&[4, 0]));
        assert_eq!(a.difference(&a), Group::EMPTY);
    }

    #[test]
    fn ranges_run_in_either_direction_and_may_stop_short() {
        let all = Group::consecutive(ProcessId(10), 8);
        let chosen = all.include_ranges(&[[7, 2, -2], [0, 9, 6], [1, 1, -5]]);
        assert_eq!(chosen, Ok(group(&[17, 15, 13, 10, 16, 11])));
    }

    #[test]
    fn bad_ranges_are_refused_without_being_expanded() {
        let all = Group::consecutive(ProcessId(0), 4);
        let class = |ranges: &[[i64; 3]]| all.include_ranges(ranges).unwrap_err().class;
        assert_eq!(class(&[[0, 3, 0]]), ErrorClass::Arg);
        assert_eq!(class(&[[3, 0, 1]]), ErrorClass::Arg);
        assert_eq!(class(&[[0, i32::MAX.into(), 1]]), ErrorClass::Rank);
        assert_eq!(class(&[[0, 2, 1], [2, 3, 1]]), ErrorClass::Rank);
    }
}
