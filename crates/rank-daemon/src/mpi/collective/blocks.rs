//! The buffers of the `v` and `w` collectives.

use crate::mpi::{Buffer, BufferMut};

/// A buffer for each peer, in rank order. Collect it from buffers, or from options of them, where
/// `None` is an empty block.
#[derive(Clone)]
pub struct Blocks<B> {
    /// Of every block, in bytes.
    pub(super) sizes: Vec<u64>,
    /// Only those that hold data, since in a large job most may be empty.
    pub(super) buffers: Vec<B>,
}

impl<B> Blocks<B> {
    fn of(blocks: impl IntoIterator<Item = Option<B>>, size_of: fn(&B) -> usize) -> Self {
        let (mut sizes, mut buffers) = (Vec::new(), Vec::new());
        for block in blocks {
            let size = block.as_ref().map_or(0, size_of);
            sizes.push(size as u64);
            buffers.extend(block.filter(|_| size > 0));
        }
        Self { sizes, buffers }
    }

    /// `None` if it is empty, or if there are too few blocks.
    pub(super) fn get(&self, index: usize) -> Option<&B> {
        self.sizes.get(index).filter(|&&size| size > 0)?;
        let before = self.sizes[..index].iter().filter(|&&size| size > 0);
        self.buffers.get(before.count())
    }
}

macro_rules! collected_from {
    ($($buffer:ident),*) => {$(
        impl<'a> FromIterator<Option<$buffer<'a>>> for Blocks<$buffer<'a>> {
            fn from_iter<I: IntoIterator<Item = Option<$buffer<'a>>>>(blocks: I) -> Self {
                Self::of(blocks, $buffer::size)
            }
        }

        impl<'a> FromIterator<$buffer<'a>> for Blocks<$buffer<'a>> {
            fn from_iter<I: IntoIterator<Item = $buffer<'a>>>(blocks: I) -> Self {
                blocks.into_iter().map(Some).collect()
            }
        }
    )*};
}

collected_from!(Buffer, BufferMut);
