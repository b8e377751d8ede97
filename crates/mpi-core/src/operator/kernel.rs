//! The loops that apply an operator to packed values. Each is simple enough to be vectorised.

use std::cmp::Ordering;
use std::ops::{BitAnd, BitOr, BitXor};

use half::f16;

use super::Operator;
use super::number::{Complex, Number};
use crate::datatype::{Float, Format};

pub(super) type Kernel = fn(&[u8], &mut [u8]);
pub(super) type Comparison = fn(&[u8], &[u8]) -> Option<Ordering>;

/// What can be done with the values of one format.
#[derive(Clone, Copy)]
pub(super) struct Kernels {
    pub select: fn(Operator) -> Option<Kernel>,
    pub compare: Comparison,
}

/// The kernels of one floating-point format.
#[derive(Clone, Copy)]
pub struct FloatKernels {
    real: Kernels,
    complex: Kernels,
}

impl FloatKernels {
    pub const fn of<N: Number>() -> Self {
        Self {
            real: Kernels::new::<N>(arithmetic::<N>),
            complex: Kernels::new::<Complex<N>>(arithmetic::<Complex<N>>),
        }
    }
}

/// The formats that Rust lacks, whose kernels the rank daemon supplies.
pub struct WideFloats {
    pub extended: FloatKernels,
    pub quad: FloatKernels,
}

#[inline(always)]
fn each<N: Number>(input: &[u8], output: &mut [u8], combine: impl Fn(N, N) -> N) {
    for (left, right) in input
        .chunks_exact(N::SIZE)
        .zip(output.chunks_exact_mut(N::SIZE))
    {
        combine(N::load(left), N::load(right)).store(right);
    }
}

/// The operand that compares to the other as `wanted`. A NaN always wins, so that the result does not
/// depend on the order of a reduction.
#[inline(always)]
fn extreme<N: Number>(left: N, right: N, wanted: Ordering) -> N {
    let left_wins = left.compare(right) == Some(wanted) || left.compare(left).is_none();
    if left_wins { left } else { right }
}

fn arithmetic<N: Number>(operator: Operator) -> Option<Kernel> {
    Some(match operator {
        Operator::Sum => |a, b| each(a, b, N::plus),
        Operator::Product => |a, b| each(a, b, N::times),
        Operator::Min => |a, b| each::<N>(a, b, |x, y| extreme(x, y, Ordering::Less)),
        Operator::Max => |a, b| each::<N>(a, b, |x, y| extreme(x, y, Ordering::Greater)),
        _ => return None,
    })
}

fn integer<N>(operator: Operator) -> Option<Kernel>
where
    N: Number + PartialEq + From<bool>,
    N: BitAnd<Output = N> + BitOr<Output = N> + BitXor<Output = N>,
{
    #[inline(always)]
    fn logical<N: Number + PartialEq + From<bool>>(
        input: &[u8],
        output: &mut [u8],
        combine: impl Fn(bool, bool) -> bool,
    ) {
        let zero = N::from(false);
        each::<N>(input, output, |x, y| combine(x != zero, y != zero).into());
    }
    Some(match operator {
        Operator::BitAnd => |a, b| each(a, b, N::bitand),
        Operator::BitOr => |a, b| each(a, b, N::bitor),
        Operator::BitXor => |a, b| each(a, b, N::bitxor),
        Operator::And => |a, b| logical::<N>(a, b, bool::bitand),
        Operator::Or => |a, b| logical::<N>(a, b, bool::bitor),
        Operator::Xor => |a, b| logical::<N>(a, b, bool::bitxor),
        _ => return arithmetic::<N>(operator),
    })
}

impl Kernels {
    const fn new<N: Number>(select: fn(Operator) -> Option<Kernel>) -> Self {
        Self {
            select,
            compare: |left, right| N::load(left).compare(N::load(right)),
        }
    }

    pub fn of(format: Format, wide: &WideFloats) -> Option<Self> {
        let floats = |float| match float {
            Float::Half => FloatKernels::of::<f16>(),
            Float::Single => FloatKernels::of::<f32>(),
            Float::Double => FloatKernels::of::<f64>(),
            Float::Extended => wide.extended,
            Float::Quad => wide.quad,
        };
        Some(match format {
            Format::Signed(1) => Self::new::<i8>(integer::<i8>),
            Format::Signed(2) => Self::new::<i16>(integer::<i16>),
            Format::Signed(4) => Self::new::<i32>(integer::<i32>),
            Format::Signed(8) => Self::new::<i64>(integer::<i64>),
            Format::Signed(16) => Self::new::<i128>(integer::<i128>),
            Format::Unsigned(1) => Self::new::<u8>(integer::<u8>),
            Format::Unsigned(2) => Self::new::<u16>(integer::<u16>),
            Format::Unsigned(4) => Self::new::<u32>(integer::<u32>),
            Format::Unsigned(8) => Self::new::<u64>(integer::<u64>),
            Format::Real(float) => floats(float).real,
            Format::Complex(float) => floats(float).complex,
            _ => return None,
        })
    }
}
