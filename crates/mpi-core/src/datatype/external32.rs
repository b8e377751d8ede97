//! The portable representation: big-endian, IEEE floats, fixed sizes (MPI 5.0, section 15.5.2).

use super::{Float, Format, Layout, Predefined};
use crate::{Result, allocation};

/// The size of a scalar.
pub(super) const fn size_of(scalar: Predefined) -> usize {
    match scalar {
        Predefined::Long | Predefined::UnsignedLong => 4,
        Predefined::Wchar => 2,
        _ => scalar.size(),
    }
}

/// Converts the packed data of `layout`.
pub fn encode(layout: &Layout, packed: &[u8]) -> Result<Vec<u8>> {
    let mut external = Vec::new();
    allocation::reserve(&mut external, layout.external_size() as usize)?;
    let native_size = |scalar: Predefined| scalar.size();
    for_each_number(layout, packed, native_size, |scalar, number| {
        if is_x87(scalar) {
            external.extend(x87_to_quad(little_endian(number)).to_be_bytes());
        } else {
            // An integer that is too wide keeps its low bytes, as the standard advises.
            let kept = number.len().min(size_of(scalar));
            external.extend(number[..kept].iter().rev());
        }
    });
    Ok(external)
}

/// Converts back to packed data. A short input gives as many scalars as it holds.
pub fn decode(layout: &Layout, external: &[u8]) -> Result<Vec<u8>> {
    let mut packed = Vec::new();
    // No scalar is more than twice as large in memory.
    allocation::reserve(
        &mut packed,
        (layout.size() as usize).min(2 * external.len()),
    )?;
    for_each_number(layout, external, size_of, |scalar, number| {
        let start = packed.len();
        packed.extend(number.iter().rev());
        if is_x87(scalar) {
            let x87 = quad_to_x87(little_endian(&packed[start..]));
            packed[start..].copy_from_slice(&x87.to_le_bytes());
        } else if size_of(scalar) < scalar.size() {
            let negative = matches!(scalar.format(), Format::Signed(_)) && number[0] >= 0x80;
            packed.resize(start + scalar.size(), if negative { 0xff } else { 0 });
        }
    });
    Ok(packed)
}

const _: () = assert!(cfg!(target_endian = "little"));

/// Visits each real number or integer; a complex scalar has two.
fn for_each_number(
    layout: &Layout,
    mut data: &[u8],
    size_of: impl Fn(Predefined) -> usize,
    mut visit: impl FnMut(Predefined, &[u8]),
) {
    for (scalar, count) in layout.signature() {
        let size = size_of(scalar);
        let present = (count as usize).min(data.len() / size);
        let (run, rest) = data.split_at(present * size);
        let width = match scalar.format() {
            Format::Complex(float) => float.size(),
            _ => size,
        };
        run.chunks_exact(width)
            .for_each(|number| visit(scalar, number));
        if present < count as usize {
            return;
        }
        data = rest;
    }
}

fn is_x87(scalar: Predefined) -> bool {
    cfg!(target_arch = "x86_64")
        && matches!(
            scalar.format(),
            Format::Real(Float::Extended) | Format::Complex(Float::Extended)
        )
}

fn little_endian(bytes: &[u8]) -> u128 {
    u128::from_le_bytes(bytes.try_into().expect("a long double has 16 bytes"))
}

// Both formats have a sign and the same 15-bit exponent. Then x87 has an explicit leading bit and
// 63 bits of fraction, and quadruple precision has 112 bits of fraction.
const LEADING_BIT: u128 = 1 << 63;
const EXTRA_BITS: u32 = 112 - 63;
const EXPONENT: u128 = 0x7fff;

fn x87_to_quad(x87: u128) -> u128 {
    (x87 >> 64 & 0xffff) << 112 | (x87 % LEADING_BIT) << EXTRA_BITS
}

fn quad_to_x87(quad: u128) -> u128 {
    let rounded = if quad >> 112 & EXPONENT == EXPONENT {
        // A NaN must not lose its whole fraction, which would make it infinite.
        quad | u128::from(quad << 16 != 0) << 111
    } else {
        // To nearest, ties to even. A carry runs on into the exponent, as it should.
        quad + (1 << (EXTRA_BITS - 1)) - 1 + (quad >> EXTRA_BITS & 1)
    };
    let is_normal = rounded >> 112 & EXPONENT != 0;
    let fraction = (rounded >> EXTRA_BITS) % LEADING_BIT;
    (rounded >> 112) << 64 | if is_normal { LEADING_BIT } else { 0 } | fraction
}
