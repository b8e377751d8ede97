//! Copies between the program's memory and packed bytes.

use std::ops::Range;
use std::{ptr, slice};

use smpi_mpi_core::datatype::{Layout, Strip};
use smpi_mpi_core::{Result, ensure};

/// Data in the program's memory.
#[derive(Clone, Debug)]
pub struct Region {
    base: usize,
    layout: Layout,
}

/// Copies `count` blocks, stepping each side by its own stride.
///
/// # Safety
/// Every block must be readable at `from` and writable at `to`.
unsafe fn copy_blocks(from: (usize, i64), to: (usize, i64), length: usize, count: u64) {
    // A constant length turns the copy into one load and one store.
    let copy = |length: usize| {
        let (mut source, mut target) = (from.0, to.0);
        for _ in 0..count {
            // SAFETY: the caller's promise.
            unsafe { ptr::copy(source as *const u8, target as *mut u8, length) };
            source = source.wrapping_add(from.1 as usize);
            target = target.wrapping_add(to.1 as usize);
        }
    };
    match length {
        1 => copy(1),
        2 => copy(2),
        4 => copy(4),
        8 => copy(8),
        12 => copy(12),
        16 => copy(16),
        _ => copy(length),
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Pack,
    Unpack,
}

impl Region {
    /// # Safety
    /// The layout's data, counted from `base`, must be readable whenever the region is packed and
    /// writable whenever it is unpacked into.
    pub unsafe fn new(base: usize, layout: Layout) -> Self {
        Self { base, layout }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Bytes of data.
    pub fn size(&self) -> usize {
        self.layout.size() as usize
    }

    /// The address from which the layout's offsets count.
    pub fn base(&self) -> usize {
        self.base
    }

    /// The address of the lowest byte of data.
    pub fn start(&self) -> usize {
        self.base.wrapping_add(self.layout.span().start as usize)
    }

    /// # Safety
    /// `bytes` lies within the data, and as many are readable or writable at `packed`.
    unsafe fn transfer(&self, bytes: Range<usize>, mut packed: usize, direction: Direction) {
        let mut copy = |strip: Strip| {
            let spread = (self.base.wrapping_add(strip.offset as usize), strip.stride);
            let dense = (packed, strip.length as i64);
            let (from, to) = match direction {
                Direction::Pack => (spread, dense),
                Direction::Unpack => (dense, spread),
            };
            // SAFETY: the promises made to `new` and to this function.
            unsafe { copy_blocks(from, to, strip.length as usize, strip.count) };
            packed += (strip.length * strip.count) as usize;
        };
        if !self.layout.is_contiguous() {
            let strips = self.layout.strips(bytes.start as u64..bytes.end as u64);
            strips.for_each(copy);
        } else if !bytes.is_empty() {
            copy(Strip {
                offset: self.layout.span().start + bytes.start as i64,
                length: bytes.len() as u64,
                count: 1,
                stride: 0,
            });
        }
    }

    pub fn pack(&self) -> Vec<u8> {
        let mut packed = Vec::new();
        self.pack_onto(&mut packed);
        packed
    }

    /// Appends the packed data.
    pub fn pack_onto(&self, packed: &mut Vec<u8>) {
        self.pack_part_onto(0..self.size(), packed);
    }

    /// Appends these bytes of the packed data.
    pub fn pack_part_onto(&self, bytes: Range<usize>, packed: &mut Vec<u8>) {
        assert!(bytes.end <= self.size());
        let added = bytes.len();
        packed.reserve(added);
        let end = packed.spare_capacity_mut().as_mut_ptr();
        // SAFETY: the room was reserved, and the transfer fills it.
        unsafe {
            self.transfer(bytes, end.expose_provenance(), Direction::Pack);
            packed.set_len(packed.len() + added);
        }
    }

    /// Takes all of the data or a prefix. More than fits fills it and gives `MPI_ERR_TRUNCATE`.
    pub fn unpack(&self, packed: &[u8]) -> Result<()> {
        self.unpack_at(0, packed)
    }

    /// The same, from this byte of the packed data on.
    pub fn unpack_at(&self, start: usize, packed: &[u8]) -> Result<()> {
        let (end, size) = (start + packed.len(), self.size());
        let source = packed.as_ptr().expose_provenance();
        // SAFETY: the range is cut to the data, and is no longer than `packed`.
        unsafe { self.transfer(start.min(size)..end.min(size), source, Direction::Unpack) };
        ensure!(
            end <= size,
            Truncate,
            "{end} bytes arrived for a buffer of {size}"
        );
        Ok(())
    }

    /// Changes the first `bytes` of the packed data, in place if it is contiguous.
    pub fn modify(&self, bytes: usize, change: impl FnOnce(&mut [u8])) -> Result<()> {
        if self.layout.is_contiguous() && (1..=self.size()).contains(&bytes) {
            // SAFETY: the data is one block of at least this size, and writable by the promise to `new`.
            change(unsafe { slice::from_raw_parts_mut(self.start() as *mut u8, bytes) });
            return Ok(());
        }
        let mut packed = Vec::new();
        self.pack_part_onto(0..bytes, &mut packed);
        change(&mut packed);
        self.unpack(&packed)
    }

    /// Packs this region and unpacks it into the other, in one pass if either is contiguous.
    pub fn copy_to(&self, other: &Self) -> Result<()> {
        let bytes = 0..self.size();
        let fits = self.size() <= other.size();
        if fits && other.layout.is_contiguous() {
            // SAFETY: the other region's data is one block, and large enough.
            unsafe { self.transfer(bytes, other.start(), Direction::Pack) };
        } else if fits && self.layout.is_contiguous() {
            // SAFETY: this region's data is one block, and the other has room for it.
            unsafe { other.transfer(bytes, self.start(), Direction::Unpack) };
        } else {
            other.unpack(&self.pack())?;
        }
        Ok(())
    }
}
