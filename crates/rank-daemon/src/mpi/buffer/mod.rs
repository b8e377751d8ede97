//! The data of a call: items of a datatype, somewhere in memory.
//!
//! Data is copied out of a [`Buffer`] when an operation starts, and into a [`BufferMut`] by the
//! call that finds the operation complete. Nothing touches either in between, so a request can
//! borrow its buffer, and forgetting the request is harmless.

mod owned;
mod region;
mod section;

use std::marker::PhantomData;

use smpi_mpi_core::datatype::{Layout, Predefined, external32};
use smpi_mpi_core::{ErrorClass, Result, allocation, ensure};

pub use self::owned::OwnedBuffer;
pub(super) use self::region::Region;
pub use self::section::Section;
use super::Datatype;

/// A Rust type that has a predefined datatype.
///
/// # Safety
/// The type has the datatype's size, no padding and no invalid bit patterns.
pub unsafe trait Scalar: Copy + Default + Send + Sync + 'static {
    const DATATYPE: Predefined;
}

macro_rules! scalars {
    ($($scalar:ty: $datatype:ident),*) => {$(
        // SAFETY: any bits are a number, and the sizes are compared below.
        unsafe impl Scalar for $scalar {
            const DATATYPE: Predefined = Predefined::$datatype;
        }
        const _: () = assert!(Predefined::$datatype.size() == size_of::<$scalar>());
    )*};
}

scalars! {
    i8: Int8, i16: Int16, i32: Int32, i64: Int64,
    u8: Uint8, u16: Uint16, u32: Uint32, u64: Uint64,
    f32: Float, f64: Double
}

/// Items that a call reads. Make one from a slice with `from`.
#[derive(Clone)]
pub struct Buffer<'a> {
    region: Region,
    count: usize,
    datatype: Datatype,
    /// It comes from [`BufferMut::as_input`].
    is_in_place: bool,
    borrow: PhantomData<&'a [u8]>,
}

/// Items that a call writes, and may read too.
pub struct BufferMut<'a>(Buffer<'a>);

impl<'a> Buffer<'a> {
    /// # Safety
    /// The data of `count` items at `address` must be readable whenever a call reads it in `'a`.
    #[inline]
    pub unsafe fn from_raw(address: usize, count: usize, datatype: Datatype) -> Result<Self> {
        datatype.ensure_committed()?;
        let layout = datatype.layout_of(count as u64)?;
        Ok(Self {
            // SAFETY: the caller's promise. Only a `BufferMut` writes to its region.
            region: unsafe { Region::new(address, layout) },
            count,
            datatype,
            is_in_place: false,
            borrow: PhantomData,
        })
    }

    pub fn empty() -> Self {
        Self::from(&[0_u8; 0])
    }

    /// The same items, where the address counts the section's bytes without its gaps.
    ///
    /// # Safety
    /// What `from_raw` asks must hold for the section's elements.
    pub unsafe fn in_section(self, section: Section) -> Result<Self> {
        let region = self.region.in_section(section)?;
        Ok(Self { region, ..self })
    }

    /// The same memory as `count` items of another datatype, whose data must lie within it.
    pub fn with_datatype(self, count: usize, datatype: &Datatype) -> Result<Self> {
        datatype.ensure_committed()?;
        let layout = datatype.layout_of(count as u64)?;
        let (span, size) = (layout.span(), self.size());
        let refusal = || {
            let cause = format!("the items lie at bytes {span:?}, outside a buffer of {size}");
            ErrorClass::Buffer.because(cause)
        };
        Ok(Self {
            region: self.region.within(layout).ok_or_else(refusal)?,
            count,
            datatype: datatype.clone(),
            ..self
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    pub fn layout(&self) -> &Layout {
        self.region.layout()
    }

    /// Bytes of data.
    #[inline]
    pub fn size(&self) -> usize {
        self.region.size()
    }

    /// The address from which the datatype's displacements count.
    pub fn address(&self) -> usize {
        self.region.base()
    }

    /// The address of the lowest byte of data.
    #[inline]
    pub fn start(&self) -> usize {
        self.region.start()
    }

    /// The data, as it travels in a message.
    pub fn pack(&self) -> Result<Vec<u8>> {
        self.region.pack()
    }

    /// The packed data, read as values of one type.
    pub fn to_vec<T: Scalar>(&self) -> Result<Vec<T>> {
        let mut values = allocation::filled(T::default(), self.size() / size_of::<T>())?;
        self.copy_to(&mut BufferMut::from(&mut values))?;
        Ok(values)
    }

    /// Packs this buffer and unpacks it into the other.
    pub fn copy_to(&self, other: &mut BufferMut) -> Result<()> {
        self.region.copy_to(other.region())
    }

    /// [`Self::copy_to`] as `MPI_Pack` and `MPI_Unpack`, which take simulated time.
    pub fn repack_into(&self, other: &mut BufferMut) -> Result<()> {
        super::local_work::charge(self.size(), 0);
        self.copy_to(other)
    }

    /// The data in the portable representation.
    pub fn pack_external32(&self) -> Result<Vec<u8>> {
        external32::encode(self.layout(), &self.pack()?)
    }

    pub(super) fn is_in_place(&self) -> bool {
        self.is_in_place
    }

    /// For reading only.
    pub(super) fn region(&self) -> &Region {
        &self.region
    }

    /// The items in each of `blocks` equal blocks.
    pub(super) fn items_per_block(&self, blocks: usize) -> Result<usize> {
        let count = self.count;
        ensure!(
            count.is_multiple_of(blocks),
            Count,
            "{count} items cannot be cut into {blocks} equal blocks"
        );
        Ok(count.checked_div(blocks).unwrap_or(0))
    }

    /// `count` of the items, from the `first` on.
    pub(super) fn items(&self, first: usize, count: usize) -> Result<Self> {
        let held = self.count;
        ensure!(
            first.saturating_add(count) <= held,
            Count,
            "the buffer has {held} items, but needs {count} from item {first} on"
        );
        let offset = (first as i64).wrapping_mul(self.datatype.extent());
        let layout = self.datatype.layout_of(count as u64)?;
        Ok(Self {
            // SAFETY: these items are among our own.
            region: unsafe { self.region.part(offset, layout) },
            count,
            datatype: self.datatype.clone(),
            ..*self
        })
    }
}

impl<'a> BufferMut<'a> {
    /// # Safety
    /// The data of `count` items at `address` must be readable and writable, and used by no other
    /// thread, whenever a call touches it in `'a`.
    #[inline]
    pub unsafe fn from_raw(address: usize, count: usize, datatype: Datatype) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Buffer::from_raw(address, count, datatype) }.map(Self)
    }

    pub fn empty() -> Self {
        Self(Buffer::empty())
    }

    /// # Safety
    /// As for [`Buffer::in_section`].
    pub unsafe fn in_section(self, section: Section) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { self.0.in_section(section) }.map(Self)
    }

    /// See [`Buffer::with_datatype`].
    pub fn with_datatype(self, count: usize, datatype: &Datatype) -> Result<Self> {
        self.0.with_datatype(count, datatype).map(Self)
    }

    /// Takes all of the data or a prefix. More than fits fills the buffer and gives
    /// `MPI_ERR_TRUNCATE`.
    pub fn unpack(&mut self, packed: &[u8]) -> Result<()> {
        self.region().unpack(packed)
    }

    /// The same from the portable representation. Returns the bytes that it filled.
    pub fn unpack_external32(&mut self, external: &[u8]) -> Result<usize> {
        let packed = external32::decode(self.0.layout(), external)?;
        self.unpack(&packed).map(|()| packed.len())
    }

    /// Bytes of data.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// For an operation that owns this buffer, and writes through a shared reference.
    pub(super) fn region(&self) -> &Region {
        &self.0.region
    }

    /// A second buffer over the same memory. It must stay inside the operation that owns this one,
    /// which uses one of them at a time.
    pub(super) fn alias(&self) -> Self {
        Self(self.0.clone())
    }

    pub(super) fn truncated(self, count: usize) -> Result<Self> {
        match count == self.0.count {
            true => Ok(self),
            false => self.0.items(0, count).map(Self),
        }
    }

    /// The same items, to be read while this buffer is borrowed.
    #[inline]
    pub fn as_buffer(&self) -> &Buffer<'_> {
        &self.0
    }

    /// The same items, for an operation that owns this buffer and reads it before it writes it.
    pub(super) fn as_input(&self) -> Buffer<'a> {
        Buffer {
            is_in_place: true,
            ..self.0.clone()
        }
    }
}

impl<'a, T: Scalar> From<&'a [T]> for Buffer<'a> {
    fn from(values: &'a [T]) -> Self {
        let address = values.as_ptr().expose_provenance();
        // SAFETY: the slice holds that many scalars, and is borrowed for `'a`.
        unsafe { Self::from_raw(address, values.len(), Datatype::of::<T>()) }
            .expect("a slice has a size that a layout can have")
    }
}

impl<'a, T: Scalar> From<&'a mut [T]> for BufferMut<'a> {
    fn from(values: &'a mut [T]) -> Self {
        let address = values.as_mut_ptr().expose_provenance();
        // SAFETY: as above. The borrow is exclusive, and any bits are a `T`.
        unsafe { Self::from_raw(address, values.len(), Datatype::of::<T>()) }
            .expect("a slice has a size that a layout can have")
    }
}

macro_rules! from_slice_owners {
    ($([$($generics:tt)*] $owner:ty),*) => {$(
        impl<'a, T: Scalar, $($generics)*> From<&'a $owner> for Buffer<'a> {
            fn from(values: &'a $owner) -> Self {
                values.as_slice().into()
            }
        }

        impl<'a, T: Scalar, $($generics)*> From<&'a mut $owner> for BufferMut<'a> {
            fn from(values: &'a mut $owner) -> Self {
                values.as_mut_slice().into()
            }
        }
    )*};
}

from_slice_owners!([const N: usize] [T; N], [] Vec<T>);
