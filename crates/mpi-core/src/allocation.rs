//! Allocations whose size a program's arguments decide. They give `MPI_ERR_NO_MEM` where Rust's own
//! would end the process.

use std::hint::black_box;

use crate::{Error, ErrorClass, Result};

/// [`ensure_available`] takes less than this for granted, since checking would slow small calls.
const SMALL_BYTES: u64 = 32 << 20;

#[cold]
fn out_of_memory<T>(count: usize) -> Error {
    let bytes = count as u128 * size_of::<T>() as u128;
    ErrorClass::NoMem.because(format!("{bytes} bytes are not available"))
}

#[inline]
pub fn reserve<T>(values: &mut Vec<T>, additional: usize) -> Result<()> {
    (values.try_reserve(additional)).map_err(|_| out_of_memory::<T>(additional))
}

pub fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    reserve(&mut values, count)?;
    values.resize(count, value);
    Ok(values)
}

/// Up to the first error.
pub fn collect<T>(results: impl ExactSizeIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    reserve(&mut values, results.len())?;
    for result in results {
        values.push(result?);
    }
    Ok(values)
}

/// Tries an allocation that will be made later, in a place that cannot report a failure. No page is
/// touched.
#[inline]
pub fn ensure_available(bytes: u64) -> Result<()> {
    if bytes > SMALL_BYTES {
        // Without `black_box`, the compiler may remove an allocation that is never used.
        reserve(black_box(&mut Vec::<u8>::new()), bytes as usize)?;
    }
    Ok(())
}
