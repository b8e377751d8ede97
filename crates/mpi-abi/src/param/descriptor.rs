//! The descriptor with which gfortran 8 and later passes an array of assumed rank.

use std::slice;

use smpi_rank_daemon::mpi::Section;

#[repr(C)]
struct Head {
    base: usize,
    offset: isize,
    element_bytes: usize,
    version: i32,
    rank: u8,
    type_and_attribute: [u8; 3],
    /// The unit of the strides.
    span: i64,
}

#[repr(C)]
struct Dimension {
    stride: i64,
    lower_bound: i64,
    upper_bound: i64,
}

/// It lasts for the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptor(*const Head);

impl Descriptor {
    /// The generated symbols pass its address negated, in place of a buffer's.
    ///
    /// # Safety
    /// The word is such a symbol's argument for a buffer.
    pub unsafe fn of(word: usize) -> Option<Self> {
        (word.cast_signed() < 0).then(|| Self(word.wrapping_neg() as *const Head))
    }

    pub fn first_element(self) -> usize {
        // SAFETY: the promise made to `of`.
        unsafe { (*self.0).base }
    }

    /// `None` if the array has no gaps.
    pub fn section(self) -> Option<Section> {
        // SAFETY: the promise made to `of`. The dimensions follow the head.
        let (head, dimensions) = unsafe {
            (
                &*self.0,
                slice::from_raw_parts(self.0.add(1).cast::<Dimension>(), (*self.0).rank.into()),
            )
        };
        let shape = dimensions
            .iter()
            .map(|it| (it.upper_bound - it.lower_bound + 1, it.stride * head.span));
        Section::new(head.base, head.element_bytes, shape)
    }
}
