//! Memory that the program and a long-lived operation can both hold.

use std::marker::PhantomData;
use std::ops::Range;

use smpi_mpi_core::Result;

use super::{Buffer, BufferMut, Region, Scalar};
use crate::mpi::Datatype;

/// Values that stay within the program's reach while an operation has them as its buffer: for
/// persistent, partitioned and one-sided calls. Clones share the values.
#[derive(Clone)]
pub struct OwnedBuffer<T>(Buffer<'static>, PhantomData<T>);

impl<T: Scalar> OwnedBuffer<T> {
    pub fn new(values: &[T]) -> Result<Self> {
        let source = Buffer::from(values);
        let mut buffer =
            BufferMut::allocate(values.len(), &source.datatype, source.layout().span())?;
        source.copy_to(&mut buffer)?;
        Ok(Self(buffer.0, PhantomData))
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.0.to_vec()
    }

    /// Overwrites the values from index `first` on.
    pub fn write(&self, first: usize, values: &[T]) -> Result<()> {
        Buffer::from(values).copy_to(&mut BufferMut(self.0.items(first, values.len())?))
    }
}

impl<T> From<&OwnedBuffer<T>> for Buffer<'static> {
    fn from(owned: &OwnedBuffer<T>) -> Self {
        owned.0.clone()
    }
}

impl<T> From<&OwnedBuffer<T>> for BufferMut<'static> {
    fn from(owned: &OwnedBuffer<T>) -> Self {
        Self(owned.0.clone())
    }
}

impl BufferMut<'static> {
    /// Zeroed items in memory of their own, which covers the offsets in `reach`.
    pub(in crate::mpi) fn allocate(
        count: usize,
        datatype: &Datatype,
        reach: Range<i64>,
    ) -> Result<Self> {
        Ok(Self(Buffer {
            region: Region::allocate(datatype.layout_of(count as u64)?, reach)?,
            count,
            datatype: datatype.clone(),
            is_in_place: false,
            borrow: PhantomData,
        }))
    }
}
