//! Arguments that are arrays of numbers or handles. One may be null until it is touched.

use std::marker::PhantomData;
use std::ops::Range;

use smpi_mpi_core::{Result, allocation};

use super::{Args, Decode, Encode, Param, Place};
use crate::table::Kind;

/// An array that knows its length. As a parameter, it takes that from the argument that the table
/// names.
pub struct Array<T> {
    open: OpenArray<T>,
    len: usize,
}

/// An array whose length no argument gives.
pub struct OpenArray<T>(Place, PhantomData<fn(T) -> T>);

impl<T> OpenArray<T> {
    /// Whether the caller passed this constant, such as `UNWEIGHTED`, in place of an array.
    pub fn is(&self, sentinel: i32) -> bool {
        self.0.address == sentinel as usize
    }

    /// # Safety
    /// The standard must oblige the caller to pass at least `len` elements.
    pub unsafe fn with_len(&self, len: usize) -> Array<T> {
        let open = Self(self.0, PhantomData);
        Array { open, len }
    }
}

impl<T> Array<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// See [`OpenArray::is`].
    pub fn is(&self, sentinel: i32) -> bool {
        self.open.is(sentinel)
    }

    /// # Panics
    /// If the index is not below the length.
    #[inline]
    pub fn get(&self, index: usize) -> Result<T>
    where
        T: Decode,
    {
        let place = self.place_with(index)?;
        // SAFETY: the place and the index were checked.
        T::decode(unsafe { place.load(index) }, place.parameter)
    }

    /// # Panics
    /// If the index is not below the length.
    pub fn set(&self, index: usize, value: T) -> Result<()>
    where
        T: Encode,
    {
        let place = self.place_with(index)?;
        // SAFETY: the place and the index were checked.
        unsafe { place.store(index, value.encode()) };
        Ok(())
    }

    pub fn to_vec(&self) -> Result<Vec<T>>
    where
        T: Decode,
    {
        if self.len > 0 {
            self.open.0.check()?;
        }
        allocation::collect((0..self.len).map(|index| self.get(index)))
    }

    /// The elements among `indices` that differ from `skipped`, with their indices. A skipped one
    /// is not decoded.
    pub fn others_than(
        &self,
        skipped: T,
        indices: Range<usize>,
    ) -> Result<impl Iterator<Item = (usize, Result<T>)>>
    where
        T: Decode + Encode,
    {
        let place = if self.len > 0 {
            self.open.0.check()?
        } else {
            self.open.0
        };
        let skipped = place.abi.export(place.parameter.kind, skipped.encode());
        let is_narrow = place.abi.is_narrow(place.parameter);
        // SAFETY: the place was checked, and the index is below the length.
        let differs = move |&index: &usize| unsafe { place.load_raw(index, is_narrow) } != skipped;
        Ok((indices.start..indices.end.min(self.len))
            .filter(differs)
            .map(|index| (index, self.get(index))))
    }

    /// Writes from the start, as many of the values as fit.
    pub fn fill(&self, values: impl IntoIterator<Item = T>) -> Result<()>
    where
        T: Encode,
    {
        (0..self.len)
            .zip(values)
            .try_for_each(|(index, value)| self.set(index, value))
    }

    #[inline]
    fn place_with(&self, index: usize) -> Result<Place> {
        assert!(
            index < self.len,
            "no element {index} in an array of {}",
            self.len
        );
        self.open.0.check()
    }
}

impl<T> Param for OpenArray<T> {
    fn from_args(args: Args) -> Result<Self> {
        Ok(Self(Place::of(args), PhantomData))
    }
}

impl<T> Param for Array<T> {
    fn from_args(args: Args) -> Result<Self> {
        let count = args.length().expect("the table gives the array's length");
        // A range is three numbers.
        let width = if args.parameter().kind == Kind::Range {
            3
        } else {
            1
        };
        Ok(Self {
            open: args.get(0)?,
            len: count * width,
        })
    }
}
