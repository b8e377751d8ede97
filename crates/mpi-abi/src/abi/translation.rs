//! Between another ABI's values of one kind and the standard's.

use std::collections::{BTreeMap, BTreeSet};

use crate::constants;
use crate::table::Kind;

/// How many error codes a program may add.
const ADDED_CODES: i64 = 1 << 24;

/// The mapping is one to one. So a value that has no name in the other ABI, such as a bad rank or a
/// callback's code, never turns into one of the standard's constants, and it survives a round trip.
#[derive(Default)]
pub struct Translation {
    inward: Vec<(i64, i64)>,
    outward: Vec<(i64, i64)>,
    rule: Rule,
}

#[derive(Clone, Copy, Default)]
enum Rule {
    #[default]
    Values,
    /// Each bit is a value.
    Flags,
    /// Added codes must lie above this, the other ABI's `MPI_ERR_LASTCODE`.
    Codes { last: i64 },
}

impl Translation {
    /// Each pair is (standard, theirs). Where a value recurs, its first pair counts.
    pub fn new(kind: Kind, pairs: &[(i64, i64)]) -> Self {
        let mut outward: BTreeMap<i64, i64> = pairs.iter().rev().copied().collect();
        let mut inward: BTreeMap<i64, i64> = pairs
            .iter()
            .rev()
            .map(|&(ours, theirs)| (theirs, ours))
            .collect();
        let last_code = outward.get(&constants::ERR_LASTCODE.into());
        let rule = match (kind, last_code) {
            (Kind::Amode | Kind::Assert, _) => Rule::Flags,
            (Kind::ErrorCode, Some(&last)) if last > constants::ERR_LASTCODE.into() => {
                Rule::Codes { last }
            }
            _ => Rule::Values,
        };

        // A value that only the standard names swaps places with one that only they name.
        let [ours, theirs] =
            [&outward, &inward].map(|map| map.keys().copied().collect::<BTreeSet<_>>());
        for (&only_ours, &only_theirs) in ours.difference(&theirs).zip(theirs.difference(&ours)) {
            inward.insert(only_ours, only_theirs);
            outward.insert(only_theirs, only_ours);
        }
        let changed =
            |map: BTreeMap<i64, i64>| map.into_iter().filter(|(from, to)| from != to).collect();
        Self {
            inward: changed(inward),
            outward: changed(outward),
            rule,
        }
    }

    pub fn import(&self, value: i64) -> i64 {
        self.apply(&self.inward, value)
    }

    pub fn export(&self, value: i64) -> i64 {
        self.apply(&self.outward, value)
    }

    #[inline(never)]
    fn apply(&self, pairs: &[(i64, i64)], value: i64) -> i64 {
        let look_up = |value| {
            let found = pairs.binary_search_by_key(&value, |pair| pair.0);
            found.map_or(value, |index| pairs[index].1)
        };
        let our_last = constants::ERR_LASTCODE.into();
        let follows = |last: i64| (last + 1..last + ADDED_CODES).contains(&value);
        match self.rule {
            Rule::Flags if value > 0 => (0..31).map(|bit| look_up(value & 1 << bit)).sum(),
            Rule::Codes { last } if follows(our_last) => value - our_last + last,
            Rule::Codes { last } if follows(last) => value - last + our_last,
            _ => look_up(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_that_they_do_not_name_stays_invalid() {
        let ranks = Translation::new(Kind::Rank, &[(-1, -2), (-3, -1), (-4, -3)]);
        assert_eq!(
            [-5, -4, -3, -2, -1, 0, 7].map(|rank| ranks.import(rank)),
            [-5, -2, -4, -1, -3, 0, 7]
        );
        assert!((-9..9).all(|rank| ranks.export(ranks.import(rank)) == rank));
    }

    #[test]
    fn flags_translate_bit_by_bit() {
        let modes = Translation::new(Kind::Amode, &[(2, 1), (32, 8), (1, 128)]);
        assert_eq!(modes.import(1 | 8), 2 | 32);
        assert!((0..512).all(|mode| modes.export(modes.import(mode)) == mode));
    }

    #[test]
    fn added_codes_follow_their_last_code() {
        let (ours, theirs) = (constants::ERR_LASTCODE.into(), 0x3fff_ffff);
        let codes = Translation::new(Kind::ErrorCode, &[(13, 12), (ours, theirs)]);
        assert_eq!(codes.export(ours + 2), theirs + 2);
        for code in [0, 12, 13, 99, ours, ours + 1, theirs, theirs + 1] {
            assert_eq!(codes.export(codes.import(code)), code);
        }
    }
}
