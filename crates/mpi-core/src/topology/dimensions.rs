//! `MPI_Dims_create`: factors that lie as close together as possible.

use crate::{Result, ensure};

/// Replaces the zeros of `dimensions`, in falling order, so that all multiply to `ranks`.
///
/// The largest and the smallest new factor differ by as little as possible. Among equals, the
/// smaller factors are as large as possible.
pub fn balance_dimensions(ranks: u32, dimensions: &mut [u32]) -> Result<()> {
    ensure!(ranks > 0, Arg, "a grid needs at least one rank");
    let given =
        (dimensions.iter()).fold(1, |all: u64, &size| all.saturating_mul(size.max(1).into()));
    let free = dimensions.iter().filter(|&&size| size == 0).count();
    ensure!(
        u64::from(ranks).is_multiple_of(given) && (free > 0 || given == u64::from(ranks)),
        Dims,
        "the dimensions {dimensions:?} cannot multiply to {ranks}"
    );
    let rest = ranks / given as u32;
    let mut search = Search {
        divisors: divisors_above_one(rest),
        factors: Vec::new(),
        best: Vec::new(),
        best_spread: u32::MAX,
    };
    search.extend(rest, free);
    let mut factors = search.best.into_iter();
    for size in dimensions.iter_mut().filter(|size| **size == 0) {
        *size = factors.next().unwrap_or(1);
    }
    Ok(())
}

fn divisors_above_one(number: u32) -> Vec<u32> {
    let mut divisors: Vec<u32> = (1..=number.isqrt())
        .filter(|&divisor| number.is_multiple_of(divisor))
        .flat_map(|divisor| [divisor, number / divisor])
        .filter(|&divisor| divisor > 1)
        .collect();
    divisors.sort_unstable();
    divisors.dedup();
    divisors
}

/// Branch and bound over falling lists of factors. Trailing ones are left out.
struct Search {
    divisors: Vec<u32>,
    factors: Vec<u32>,
    best: Vec<u32>,
    best_spread: u32,
}

impl Search {
    fn extend(&mut self, rest: u32, free: usize) {
        if rest == 1 {
            let smallest = self.factors.last().filter(|_| free == 0).unwrap_or(&1);
            let spread = self.factors.first().unwrap_or(&1) - smallest;
            let rises_higher = || {
                let by_ones = self.factors.len().cmp(&self.best.len());
                by_ones
                    .then_with(|| self.factors.iter().rev().cmp(self.best.iter().rev()))
                    .is_gt()
            };
            if spread < self.best_spread || (spread == self.best_spread && rises_higher()) {
                self.best_spread = spread;
                self.best.clone_from(&self.factors);
            }
            return;
        }
        let reaches = |factor: u32, times: usize, goal: u32| {
            (factor.checked_pow(times.min(32) as u32)).is_none_or(|power| power >= goal)
        };
        let first = (self.divisors).partition_point(|&factor| !reaches(factor, free, rest));
        let limit = self.factors.last().map_or(rest, |&last| last.min(rest));
        for index in first..self.divisors.partition_point(|&factor| factor <= limit) {
            let factor = self.divisors[index];
            if !rest.is_multiple_of(factor) {
                continue;
            }
            // To equal the best, every factor must be at least `floor`.
            let largest = self.factors.first().copied().unwrap_or(factor);
            let floor = largest.saturating_sub(self.best_spread);
            if floor > 0 && reaches(floor, free - 1, rest / factor + 1) {
                break;
            }
            self.factors.push(factor);
            self.extend(rest / factor, free - 1);
            self.factors.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;
    use crate::ErrorClass;

    fn balanced<const N: usize>(ranks: u32, mut dimensions: [u32; N]) -> Result<[u32; N]> {
        balance_dimensions(ranks, &mut dimensions).map(|()| dimensions)
    }

    #[test]
    fn given_dimensions_stay() {
        assert_eq!(balanced(6, [0, 3, 0]), Ok([2, 3, 1]));
        assert_eq!(balanced(1, []), Ok([]));
        assert_eq!(balanced(7, [0, 3, 0]).unwrap_err().class, ErrorClass::Dims);
        assert_eq!(balanced(12, [2, 3]).unwrap_err().class, ErrorClass::Dims);
    }

    #[test]
    fn three_factors_are_the_closest_of_all() {
        for ranks in (1..400u32).chain([5040, 6240]) {
            let divisors = || (1..=ranks).filter(|&size| ranks.is_multiple_of(size));
            let best = divisors()
                .flat_map(|a| divisors().map(move |b| [a, b, ranks / a / b]))
                .filter(|&[a, b, c]| a >= b && b >= c && a * b * c == ranks)
                .min_by_key(|&[a, b, c]| (a - c, Reverse((c, b))));
            assert_eq!(balanced(ranks, [0; 3]).ok(), best);
        }
    }

    #[test]
    fn large_numbers_balance() {
        assert_eq!(balanced(i32::MAX as u32, [0; 2]), Ok([i32::MAX as u32, 1]));
        assert_eq!(balanced(1 << 30, [0; 5]), Ok([64; 5]));
        let many = balanced(2_095_133_040, [0; 40]).unwrap();
        assert_eq!((many[0], many.iter().product()), (19, 2_095_133_040));
    }
}
