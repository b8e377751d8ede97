//! Reduction operators.

mod wide_floats;

pub use self::wide_floats::WIDE_FLOATS;
