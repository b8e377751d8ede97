//! Copies between the program's memory and packed bytes.

use std::ops::Range;
use std::ptr;
use std::sync::{Arc, Mutex};

use smpi_mpi_core::contents::{Contents, Folded};
use smpi_mpi_core::datatype::{Layout, Strip};
use smpi_mpi_core::{Result, allocation, ensure};

use super::Section;
use crate::guest::folding;
use crate::mpi::lock;

/// What [`Region::modify`] changes at a time: little enough to stay in the nearest cache.
const CHUNK_BYTES: usize = 4 << 10;

/// Data in memory. It is only ever copied through raw pointers, never borrowed, because the program
/// may be reading a window's memory while we change it.
#[derive(Clone)]
pub struct Region {
    base: usize,
    layout: Layout,
    /// `None` for the program's memory, where the addresses are the real ones.
    storage: Option<Arc<Storage>>,
}

enum Storage {
    /// Several threads may have the region, so copies take the lock.
    Owned(Mutex<Vec<u128>>),
    Section(Section),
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
    #[inline]
    pub unsafe fn new(base: usize, layout: Layout) -> Self {
        Self {
            base,
            layout,
            storage: None,
        }
    }

    /// Zeroed memory for the offsets in `reach`, aligned for any predefined type.
    ///
    /// # Panics
    /// If the layout's data lies outside `reach`.
    pub fn allocate(layout: Layout, reach: Range<i64>) -> Result<Self> {
        const WORD: usize = size_of::<u128>();
        assert!(reach.start <= layout.span().start && layout.span().end <= reach.end);
        let start = reach.start - reach.start.rem_euclid(WORD as i64);
        let mut words = allocation::filled(0, (reach.end.abs_diff(start) as usize).div_ceil(WORD))?;
        Ok(Self {
            base: (words.as_mut_ptr().expose_provenance()).wrapping_sub(start as usize),
            layout,
            storage: Some(Arc::new(Storage::Owned(Mutex::new(words)))),
        })
    }

    /// The same data, where the addresses count the section's bytes without its gaps.
    pub fn in_section(self, section: Section) -> Result<Self> {
        let (span, size) = (self.layout.span(), section.size() as i64);
        let first = self.base.wrapping_sub(section.base) as i64;
        let (start, end) = (
            first.saturating_add(span.start),
            first.saturating_add(span.end),
        );
        ensure!(
            self.size() == 0 || (start >= 0 && end <= size),
            Buffer,
            "the items lie at bytes {start} to {end}, outside an array section of {size}"
        );
        Ok(Self {
            storage: Some(Arc::new(Storage::Section(section))),
            ..self
        })
    }

    fn section(&self) -> Option<&Section> {
        match self.storage.as_deref()? {
            Storage::Section(section) => Some(section),
            Storage::Owned(_) => None,
        }
    }

    /// Whether the data is one block, at [`Self::start`].
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous() && self.section().is_none()
    }

    /// Neither an array section nor folded in any part.
    #[inline]
    pub fn is_ordinary(&self) -> bool {
        self.section().is_none() && self.folded_parts().is_empty()
    }

    #[inline]
    pub fn is_folded(&self) -> bool {
        matches!(&self.folded_parts()[..], [part] if part.len() == self.size())
    }

    /// The bytes of the packed data that lie in folded memory. Data with gaps has all or none.
    #[inline]
    fn folded_parts(&self) -> Vec<Range<usize>> {
        if !folding::is_used() || self.storage.is_some() {
            return Vec::new();
        }
        let span = self.layout.span();
        let length = span.end.abs_diff(span.start) as usize;
        let mut parts = folding::parts_within(self.start(), length);
        if !self.layout.is_contiguous() {
            parts.retain(|part| part.len() == length);
            parts.iter_mut().for_each(|part| part.end = self.size());
        }
        parts
    }

    /// What a message carries.
    #[inline]
    pub fn contents(&self) -> Result<Contents> {
        let folded = self.folded_parts();
        if folded.is_empty() {
            return Ok(self.pack()?.into());
        }
        let (mut pieces, mut start) = (Vec::new(), 0);
        for part in folded.into_iter().chain(Some(self.size()..self.size())) {
            if start < part.start {
                pieces.push((start, self.pack_part(start..part.start)?));
            }
            start = part.end;
        }
        Ok(Contents::Folded(Folded::new(self.size(), &pieces)))
    }

    /// Leaves alone what the message has left out.
    pub fn unpack_folded(&self, message: &Folded) -> Result<()> {
        let pieces = message
            .pieces()
            .map(|(start, data)| self.unpack_at(start, data));
        pieces.fold(self.unpack_at(message.bytes, &[]), Result::and)
    }

    /// Other data, whose offsets count from `offset` bytes past the base.
    ///
    /// # Safety
    /// All of it must be part of this region's data.
    pub unsafe fn part(&self, offset: i64, layout: Layout) -> Self {
        Self {
            base: self.base.wrapping_add(offset as usize),
            layout,
            storage: self.storage.clone(),
        }
    }

    /// Other data from the same base, if this region is one block that holds it all.
    pub fn within(&self, layout: Layout) -> Option<Self> {
        let (outer, inner) = (self.layout.span(), layout.span());
        let is_within = outer.start <= inner.start && inner.end <= outer.end;
        // SAFETY: a contiguous region's data is its whole span.
        (layout.size() == 0 || is_within && self.is_contiguous())
            .then(|| unsafe { self.part(0, layout) })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Bytes of data.
    #[inline]
    pub fn size(&self) -> usize {
        self.layout.size() as usize
    }

    /// The address from which the layout's offsets count.
    pub fn base(&self) -> usize {
        self.base
    }

    /// The address of the lowest byte of data.
    #[inline]
    pub fn start(&self) -> usize {
        self.base.wrapping_add(self.layout.span().start as usize)
    }

    /// # Safety
    /// `bytes` lies within the data, and as many are readable or writable at `packed`.
    unsafe fn transfer(&self, bytes: Range<usize>, mut packed: usize, direction: Direction) {
        let _exclusive = match self.storage.as_deref() {
            Some(Storage::Owned(words)) => Some(lock(words)),
            _ => None,
        };
        let mut copy_strided = |spread: (usize, i64), length: usize, count: u64| {
            let dense = (packed, length as i64);
            let (from, to) = match direction {
                Direction::Pack => (spread, dense),
                Direction::Unpack => (dense, spread),
            };
            // SAFETY: the promises made to `new` and to this function.
            unsafe { copy_blocks(from, to, length, count) };
            packed += length * count as usize;
        };
        let mut copy = |strip: Strip| {
            let (first, length) = (
                self.base.wrapping_add(strip.offset as usize),
                strip.length as usize,
            );
            let Some(section) = self.section() else {
                return copy_strided((first, strip.stride), length, strip.count);
            };
            for index in 0..strip.count as i64 {
                let block = first.wrapping_add((index * strip.stride) as usize);
                section.locate(block, length, |it| {
                    copy_strided((it.address, it.stride), it.length, it.count)
                });
            }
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

    pub fn pack(&self) -> Result<Vec<u8>> {
        self.pack_part(0..self.size())
    }

    /// These bytes of the packed data.
    pub fn pack_part(&self, bytes: Range<usize>) -> Result<Vec<u8>> {
        let mut packed = Vec::new();
        self.pack_part_onto(bytes, &mut packed)?;
        Ok(packed)
    }

    /// Appends the packed data.
    pub fn pack_onto(&self, packed: &mut Vec<u8>) -> Result<()> {
        self.pack_part_onto(0..self.size(), packed)
    }

    fn pack_part_onto(&self, bytes: Range<usize>, packed: &mut Vec<u8>) -> Result<()> {
        assert!(bytes.end <= self.size());
        let added = bytes.len();
        allocation::reserve(packed, added)?;
        let end = packed.spare_capacity_mut().as_mut_ptr();
        // SAFETY: the room was reserved, and the transfer fills it.
        unsafe {
            self.transfer(bytes, end.expose_provenance(), Direction::Pack);
            packed.set_len(packed.len() + added);
        }
        Ok(())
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

    /// Changes the start of the packed data, as much as there are `operands`. `change` gets a run of
    /// whole elements of each.
    pub fn modify(&self, operands: &[u8], change: impl Fn(&[u8], &mut [u8])) -> Result<()> {
        let element = self.layout.element().map_or(1, |element| element.size());
        let chunk = CHUNK_BYTES.next_multiple_of(element.max(1));
        let operands = &operands[..operands.len().min(self.size())];
        let mut values = Vec::new();
        for (start, operands) in (0..).step_by(chunk).zip(operands.chunks(chunk)) {
            values.clear();
            self.pack_part_onto(start..start + operands.len(), &mut values)?;
            change(operands, &mut values);
            self.unpack_at(start, &values)?;
        }
        Ok(())
    }

    /// Packs this region and unpacks it into the other, in one pass if either is contiguous.
    pub fn copy_to(&self, other: &Self) -> Result<()> {
        let bytes = 0..self.size();
        let fits = self.size() <= other.size();
        // A transfer takes the lock of only one side.
        if fits && other.storage.is_none() && other.layout.is_contiguous() {
            // SAFETY: the other region's data is one block, and large enough.
            unsafe { self.transfer(bytes, other.start(), Direction::Pack) };
        } else if fits && self.storage.is_none() && self.layout.is_contiguous() {
            // SAFETY: this region's data is one block, and the other has room for it.
            unsafe { other.transfer(bytes, self.start(), Direction::Unpack) };
        } else {
            other.unpack(&self.pack()?)?;
        }
        Ok(())
    }
}
