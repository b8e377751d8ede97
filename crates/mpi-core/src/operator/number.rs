//! The arithmetic that operators need, on values that lie at any alignment.

use std::cmp::Ordering;

use half::f16;

pub trait Number: Copy + 'static {
    const SIZE: usize;

    /// From exactly `SIZE` bytes.
    fn load(bytes: &[u8]) -> Self;
    fn store(self, bytes: &mut [u8]);
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn compare(self, other: Self) -> Option<Ordering>;
}

macro_rules! numbers {
    ($($number:ty),*: $plus:path, $minus:path, $times:path) => {$(
        impl Number for $number {
            const SIZE: usize = size_of::<Self>();

            #[inline]
            fn load(bytes: &[u8]) -> Self {
                Self::from_ne_bytes(bytes.try_into().expect("the size of one value"))
            }

            #[inline]
            fn store(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_ne_bytes());
            }

            #[inline]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline]
            fn minus(self, other: Self) -> Self {
                $minus(self, other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }

            #[inline]
            fn compare(self, other: Self) -> Option<Ordering> {
                self.partial_cmp(&other)
            }
        }
    )*};
}

numbers!(i8, i16, i32, i64, i128, u8, u16, u32, u64:
    Self::wrapping_add, Self::wrapping_sub, Self::wrapping_mul);
numbers!(f16, f32, f64: std::ops::Add::add, std::ops::Sub::sub, std::ops::Mul::mul);

#[derive(Clone, Copy)]
pub(super) struct Complex<N> {
    real: N,
    imaginary: N,
}

impl<N: Number> Number for Complex<N> {
    const SIZE: usize = 2 * N::SIZE;

    fn load(bytes: &[u8]) -> Self {
        Self {
            real: N::load(&bytes[..N::SIZE]),
            imaginary: N::load(&bytes[N::SIZE..]),
        }
    }

    fn store(self, bytes: &mut [u8]) {
        self.real.store(&mut bytes[..N::SIZE]);
        self.imaginary.store(&mut bytes[N::SIZE..]);
    }

    fn plus(self, other: Self) -> Self {
        Self {
            real: self.real.plus(other.real),
            imaginary: self.imaginary.plus(other.imaginary),
        }
    }

    fn minus(self, other: Self) -> Self {
        Self {
            real: self.real.minus(other.real),
            imaginary: self.imaginary.minus(other.imaginary),
        }
    }

    fn times(self, other: Self) -> Self {
        let (a, b, c, d) = (self.real, self.imaginary, other.real, other.imaginary);
        Self {
            real: a.times(c).minus(b.times(d)),
            imaginary: a.times(d).plus(b.times(c)),
        }
    }

    fn compare(self, _: Self) -> Option<Ordering> {
        None
    }
}
