//! Calls the program's operator on packed data.

use std::ops::Range;
use std::sync::Arc;

use smpi_mpi_core::Result;
use smpi_mpi_core::datatype::Layout;

use super::Function;
use crate::mpi::{Buffer, BufferMut, Datatype};

/// The strictest alignment of any predefined type.
const ALIGNMENT: usize = align_of::<u128>();

/// The program's function, bound to a datatype.
pub struct BoundFunction {
    pub function: Arc<Function>,
    pub datatype: Datatype,
}

impl BoundFunction {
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
            // SAFETY: the packed items are laid out just as the datatype says, and both slices stay
            // borrowed while the function runs.
            let (left, mut right) = unsafe {
                (
                    Buffer::from_raw(addresses[0], count, self.datatype.clone())?,
                    BufferMut::from_raw(addresses[1], count, self.datatype.clone())?,
                )
            };
            return (self.function)(&left, &mut right);
        }
        let laid_out = |packed: &[u8]| -> Result<_> {
            let mut buffer = BufferMut::allocate(count, &self.datatype, reach.clone())?;
            buffer.unpack(packed)?;
            Ok(buffer)
        };
        let (left, mut right) = (laid_out(input)?, laid_out(output)?);
        (self.function)(left.as_buffer(), &mut right)?;
        right.as_buffer().copy_to(&mut output.into())
    }
}
