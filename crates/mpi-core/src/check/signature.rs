//! Type signatures, and the rules by which they match (MPI 5.0, section 3.3.1).

use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::datatype::{Element, Layout, Predefined};

/// Two signatures that agree in so many runs are taken to agree in all.
const MOST_RUNS: usize = 64;

/// So many of one type.
type Run = (Predefined, u64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub bytes: u64,
    /// The first ones.
    runs: SmallVec<[Run; 1]>,
}

impl Signature {
    /// Of the first `bytes` of the layout's data.
    pub fn of(layout: &Layout, bytes: u64) -> Self {
        let mut runs = SmallVec::<[Run; 1]>::new();
        if let Some(Element::Scalar(scalar)) = layout.element().filter(|_| bytes > 0) {
            runs.push((scalar, bytes / scalar.size().max(1) as u64));
            return Self { bytes, runs };
        }
        let mut left = bytes;
        for (scalar, count) in layout.signature() {
            let count = count.min(left / scalar.size().max(1) as u64);
            left -= count * scalar.size() as u64;
            let is_full = runs.len() == MOST_RUNS;
            match runs.last_mut() {
                _ if count == 0 => break,
                Some((last, sum)) if *last == scalar => *sum += count,
                _ if is_full => break,
                _ => runs.push((scalar, count)),
            }
        }
        Self { bytes, runs }
    }

    /// Whether a receive of `other` can take such a message.
    pub fn fits(&self, other: &Self) -> bool {
        let is_packed = |it: &Self| it.runs.iter().any(|run| run.0 == Predefined::Packed);
        let last = self.runs.len().saturating_sub(1);
        let agrees = |(index, (sent, expected)): (usize, (&Run, &Run))| {
            sent.0 == expected.0 && (sent.1 == expected.1 || (index == last && sent.1 < expected.1))
        };
        self.bytes <= other.bytes
            && (is_packed(self)
                || is_packed(other)
                || self.runs.iter().zip(&other.runs).enumerate().all(agrees))
    }

    /// As collectives must.
    pub fn equals(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.fits(other)
    }
}

/// Such as `2 MPI_INT, 1 MPI_DOUBLE`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        let runs = self.runs.iter().take(SHOWN);
        let runs = Vec::from_iter(runs.map(|(scalar, count)| format!("{count} {}", scalar.name())));
        match self.runs.len() {
            0 => f.write_str("nothing"),
            1..=SHOWN => f.write_str(&runs.join(", ")),
            _ => write!(
                f,
                "{} and more, {} bytes in all",
                runs.join(", "),
                self.bytes
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Predefined::{Byte, Double, Float, Int, Packed, TwoInt};
    use super::*;

    fn of(scalar: Predefined, count: u64) -> Signature {
        let layout = scalar.datatype().layout_of(count).unwrap();
        Signature::of(&layout, layout.size())
    }

    #[test]
    fn a_message_is_a_prefix_of_its_receive() {
        for (sent, expected, fits) in [
            (of(Int, 2), of(Int, 3), true),
            (of(Int, 3), of(Int, 2), false),
            (of(Int, 1), of(Float, 1), false),
            (of(Int, 1), of(Byte, 4), false),
            (of(Int, 3), of(TwoInt, 2), true),
            (of(Packed, 8), of(Double, 1), true),
            (of(Int, 0), of(Double, 1), true),
            (
                of(Predefined::FloatInt, 1),
                of(Predefined::FloatInt, 500),
                true,
            ),
            (of(Float, 2), of(Predefined::FloatInt, 1), false),
        ] {
            assert_eq!(sent.fits(&expected), fits, "{sent} into {expected}");
        }
    }
}
