//! Calls the program's operator on packed data.

use std::ops::Range;

use smpi_mpi_core::datatype::Layout;

use crate::buffer::{Datatype, Region};
use crate::prelude::*;

/// The strictest alignment of any predefined type.
const ALIGNMENT: usize = align_of::<u128>();

/// The program's function, bound to a datatype.
pub struct UserOperator {
    pub function: Callback,
    pub datatype: Datatype,
}

/// Memory of ours in which items lie as the datatype says.
struct Scratch {
    _memory: Vec<u128>,
    region: Region,
}

impl Scratch {
    fn new(reach: &Range<i64>, layout: &Layout, packed: &[u8]) -> Result<Self> {
        let start = reach.start - reach.start.rem_euclid(ALIGNMENT as i64);
        let mut memory = vec![0; (reach.end.abs_diff(start) as usize).div_ceil(ALIGNMENT)];
        let base = memory
            .as_mut_ptr()
            .expose_provenance()
            .wrapping_sub(start as usize);
        // SAFETY: the memory covers the layout's span, and lives as long as the region.
        let region = unsafe { Region::new(base, layout.clone()) };
        region.unpack(packed)?;
        Ok(Self {
            _memory: memory,
            region,
        })
    }
}

impl UserOperator {
    /// # Safety
    /// Both addresses must hold `count` items of the datatype, and the second be writable.
    pub unsafe fn call(&self, input: usize, output: usize, count: usize) -> Result<()> {
        let most = if self.function.is_large() {
            usize::MAX
        } else {
            i32::MAX as usize
        };
        self.datatype.with_handle(|datatype| {
            (0..count).step_by(most).try_for_each(|first| {
                let offset = first as i64 * self.datatype.extent();
                let (input, output) = (input as i64 + offset, output as i64 + offset);
                let length = most.min(count - first) as i64;
                // SAFETY: these items are among those that the caller promised.
                unsafe { self.function.call(&mut [input, output, length, datatype]) }
            })
        })
    }

    /// The offsets that the function may touch: the data, and the padding of C structures.
    fn reach(&self, layout: &Layout, count: usize) -> Range<i64> {
        let (span, lower) = (layout.span(), self.datatype.lower_bound());
        let upper = lower.saturating_add(self.datatype.extent().saturating_mul(count as i64));
        // A type of absolute addresses may have bounds that are nowhere near its data.
        let limit = (span.end - span.start).saturating_add(1 << 20);
        let start = lower.clamp(span.start.saturating_sub(limit), span.start);
        start..upper.clamp(span.end, span.end.saturating_add(limit))
    }

    pub fn combine(&self, input: &[u8], output: &mut [u8]) -> Result<()> {
        let size = self.datatype.size() as usize;
        let count = input.len().min(output.len()).checked_div(size).unwrap_or(0);
        if count == 0 {
            return Ok(());
        }
        let layout = self.datatype.layout_of(count as u64)?;
        let reach = self.reach(&layout, count);
        let addresses = [input.as_ptr(), output.as_mut_ptr()].map(|it| it.expose_provenance());
        let alignment = ALIGNMENT.min(1 << size.trailing_zeros());
        if layout.is_contiguous()
            && reach == (0..layout.size() as i64)
            && addresses
                .iter()
                .all(|address| address.is_multiple_of(alignment))
        {
            // SAFETY: the packed items are laid out just as the datatype says.
            return unsafe { self.call(addresses[0], addresses[1], count) };
        }
        let left = Scratch::new(&reach, &layout, input)?;
        let right = Scratch::new(&reach, &layout, output)?;
        // SAFETY: each scratch holds `count` items.
        unsafe { self.call(left.region.base(), right.region.base(), count) }?;
        output.copy_from_slice(&right.region.pack());
        Ok(())
    }
}
