//! File views: which bytes of a file a rank sees (MPI 5.0, section 15.3).

use std::ops::Range;

use super::layout::{narrow, too_large};
use super::{Datatype, Layout, Predefined};
use crate::{Result, ensure};

/// A filetype that tiles a file from a displacement on.
///
/// A position counts the bytes that the view shows. An offset counts etypes.
#[derive(Clone, Debug)]
pub struct View {
    /// Not negative.
    pub displacement: i64,
    etype_size: u64,
    tile: Datatype,
}

impl Default for View {
    fn default() -> Self {
        Self {
            displacement: 0,
            etype_size: 1,
            tile: Predefined::Byte.datatype().clone(),
        }
    }
}

fn check_order(role: &str, layout: &Layout, writable: bool) -> Result<()> {
    let start = layout.span().start;
    ensure!(
        start >= 0,
        Io,
        "the {role} has data at the negative displacement {start}"
    );
    if layout.is_ascending() {
        return Ok(());
    }
    let starts = layout.blocks(0..layout.size()).map(|(offset, _)| offset);
    ensure!(
        starts.is_sorted(),
        Io,
        "the displacements in the {role} decrease"
    );
    ensure!(
        !writable,
        Io,
        "the {role} overlaps itself, which only a read-only file allows"
    );
    Ok(())
}

impl View {
    /// Both types have the sizes that they take in the file.
    pub fn new(
        displacement: i64,
        etype: &Datatype,
        filetype: Datatype,
        writable: bool,
    ) -> Result<Self> {
        ensure!(
            displacement >= 0,
            Arg,
            "the displacement {displacement} is negative"
        );
        check_order("etype", etype.layout(), writable)?;
        check_order("filetype", filetype.layout(), writable)?;
        ensure!(
            filetype.size().is_multiple_of(etype.size()),
            Type,
            "the filetype's {} bytes are not a whole number of etypes of {} bytes",
            filetype.size(),
            etype.size()
        );
        Ok(Self {
            displacement,
            etype_size: etype.size().max(1),
            tile: filetype,
        })
    }

    pub fn position_of(&self, offset: i64) -> Result<u64> {
        ensure!(offset >= 0, Arg, "the offset {offset} is negative");
        Ok(narrow(i128::from(offset) * i128::from(self.etype_size))? as u64)
    }

    pub fn etypes_in(&self, bytes: u64) -> Result<i64> {
        let size = self.etype_size;
        ensure!(
            bytes.is_multiple_of(size),
            Io,
            "{bytes} bytes are not a whole number of etypes of {size} bytes"
        );
        Ok((bytes / size) as i64)
    }

    /// Calls `visit` with the ranges of the file that hold these positions, each as long as it can
    /// be, until it returns false. An empty view has none.
    pub fn for_each_range(
        &self,
        positions: Range<u64>,
        mut visit: impl FnMut(Range<u64>) -> Result<bool>,
    ) -> Result<()> {
        if self.tile.size() == 0 || positions.is_empty() {
            return Ok(());
        }
        let tiles = self
            .tile
            .layout_of(positions.end.div_ceil(self.tile.size()))?;
        let tiles = tiles.shifted(self.displacement)?;
        ensure!(
            tiles.span().start >= 0,
            Io,
            "the view reaches before the start of the file"
        );
        let mut blocks = tiles.blocks(positions).peekable();
        while let Some((start, length)) = blocks.next() {
            let mut end = start + length as i64;
            while let Some((_, length)) = blocks.next_if(|next| next.0 == end) {
                end += length as i64;
            }
            if !visit(start as u64..end as u64)? {
                break;
            }
        }
        Ok(())
    }

    /// Where in the file the etype at this offset starts.
    pub fn byte_offset(&self, offset: i64) -> Result<i64> {
        let position = self.position_of(offset)?;
        let mut found = self.displacement;
        self.for_each_range(position..position + 1, |range| {
            found = range.start as i64;
            Ok(false)
        })?;
        Ok(found)
    }

    /// The offset of the first etype that starts at or after the end of a file of this size.
    pub fn end_of(&self, file_size: u64) -> Result<i64> {
        if self.tile.size() == 0 {
            return Ok(0);
        }
        let is_inside = |offset| self.byte_offset(offset).map(|at| (at as u64) < file_size);
        let (mut low, mut high) = (0i64, 0i64);
        while is_inside(high)? {
            low = high + 1;
            high = low.checked_mul(2).ok_or_else(too_large)?;
        }
        while low < high {
            let middle = low.midpoint(high);
            if is_inside(middle)? {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }
}
