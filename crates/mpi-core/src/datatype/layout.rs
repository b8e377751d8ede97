//! Where a datatype's data lies, as a normalised tree whose size does not depend on counts.
//!
//! Nothing here recurses, since programs may nest datatypes to any depth.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::flat::FlatLayout;
use super::{Element, Predefined, external32};
use crate::{Error, ErrorClass, Result, allocation};

pub(super) fn too_large() -> Error {
    ErrorClass::Count.because("the data's size or extent does not fit in 63 bits")
}

/// Narrows a number that was computed without overflow.
pub(super) fn narrow(wide: i128) -> Result<i64> {
    i64::try_from(wide).map_err(|_| too_large())
}

/// An amount of data, measured in three ways.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Amount {
    pub bytes: u64,
    pub scalars: u64,
    pub external_bytes: u64,
}

impl Amount {
    /// Only for amounts within a layout, whose total was checked.
    fn plus(self, count: u64, other: Self) -> Self {
        Self {
            bytes: self.bytes + count * other.bytes,
            scalars: self.scalars + count * other.scalars,
            external_bytes: self.external_bytes + count * other.external_bytes,
        }
    }
}

/// The size and true bounds of some data.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Summary {
    pub amount: Amount,
    pub low: i64,
    pub high: i64,
    /// The data fills `low..high`, in order.
    pub dense: bool,
    /// Each byte of data lies after the one before.
    pub ascending: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Item {
    /// Adjacent scalars.
    Run(Predefined, u64),
    Sequence(Arc<Sequence>),
}

impl Item {
    pub fn summary(&self) -> Summary {
        match *self {
            Self::Run(scalar, count) => {
                let bytes = count * scalar.size() as u64;
                Summary {
                    amount: Amount {
                        bytes,
                        scalars: count,
                        external_bytes: count * external32::size_of(scalar) as u64,
                    },
                    low: 0,
                    high: bytes as i64,
                    dense: true,
                    ascending: true,
                }
            }
            Self::Sequence(ref sequence) => sequence.summary,
        }
    }
}

/// `count` copies of an item, at `offset`, `offset + stride` and so on.
#[derive(Clone, Debug)]
pub(super) struct Part {
    pub offset: i64,
    pub count: u64,
    pub stride: i64,
    pub item: Item,
}

impl Part {
    fn single(item: Item) -> Self {
        Self {
            offset: 0,
            count: 1,
            stride: 0,
            item,
        }
    }

    /// For a part that is not empty.
    fn summary(&self) -> Result<Summary> {
        let item = self.item.summary();
        let count = i128::from(self.count);
        narrow(count * i128::from(item.amount.bytes))?;
        let reach = (count - 1) * i128::from(self.stride);
        let offset = i128::from(self.offset);
        Ok(Summary {
            amount: Amount::default().plus(self.count, item.amount),
            low: narrow(offset + i128::from(item.low) + reach.min(0))?,
            high: narrow(offset + i128::from(item.high) + reach.max(0))?,
            dense: item.dense && (self.count == 1 || self.stride == item.amount.bytes as i64),
            ascending: item.ascending
                && (self.count == 1 || self.stride >= item.high.saturating_sub(item.low)),
        })
    }

    /// Takes in the part that follows, if one part can describe both.
    fn absorb(&mut self, next: &Self) -> bool {
        let (Item::Run(scalar, length), &Item::Run(next_scalar, next_length)) =
            (&mut self.item, &next.item)
        else {
            return false;
        };
        let Some(gap) = next.offset.checked_sub(self.offset) else {
            return false;
        };
        if *scalar != next_scalar || next.count != 1 {
            return false;
        }
        if self.count == 1 && gap == *length as i64 * scalar.size() as i64 {
            *length += next_length;
            return true;
        }
        if *length != next_length {
            return false;
        }
        if self.count == 1 {
            self.stride = gap;
        } else if self.stride.checked_mul(self.count as i64) != Some(gap) {
            return false;
        }
        self.count += 1;
        true
    }
}

/// Parts one after another, none of them empty.
#[derive(Debug)]
pub(super) struct Sequence {
    pub parts: Vec<Part>,
    /// The bytes of data before each part.
    pub starts: Vec<u64>,
    pub summary: Summary,
}

impl Sequence {
    pub fn item(parts: Vec<Part>) -> Result<Item> {
        let mut starts = Vec::new();
        allocation::reserve(&mut starts, parts.len())?;
        let mut total: Option<Summary> = None;
        for part in &parts {
            let next = part.summary()?;
            starts.push(total.map_or(0, |total| total.amount.bytes));
            total = Some(match total {
                None => next,
                Some(total) => Summary {
                    amount: total.amount.plus(1, next.amount),
                    low: total.low.min(next.low),
                    high: total.high.max(next.high),
                    dense: total.dense && next.dense && total.high == next.low,
                    ascending: total.ascending && next.ascending && total.high <= next.low,
                },
            });
            narrow(total.map_or(0, |total| total.amount.bytes).into())?;
        }
        Ok(Item::Sequence(Arc::new(Self {
            parts,
            starts,
            summary: total.unwrap_or_default(),
        })))
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        let mut doomed = std::mem::take(&mut self.parts);
        while let Some(part) = doomed.pop() {
            if let Item::Sequence(shared) = part.item
                && let Some(mut sequence) = Arc::into_inner(shared)
            {
                doomed.append(&mut sequence.parts);
            }
        }
    }
}

/// The scalars of a type map, in order, with their offsets. Cheap to clone.
///
/// A deserialised layout is checked, so its size and span can be trusted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "FlatLayout", try_from = "FlatLayout")]
pub struct Layout {
    pub(super) root: Option<Part>,
    pub(super) summary: Summary,
    pub(super) element: Option<Element>,
}

impl Layout {
    pub(super) fn new(root: Part, element: Option<Element>) -> Result<Self> {
        let summary = root.summary()?;
        narrow(i128::from(summary.high) - i128::from(summary.low))?;
        Ok(Self {
            root: Some(root),
            summary,
            element,
        })
    }

    /// `count` adjacent values of a type that is neither a pair nor a marker.
    pub(super) fn run(scalar: Predefined, count: u64) -> Result<Self> {
        narrow(i128::from(count) * scalar.size() as i128)?;
        if count == 0 {
            return Ok(Self::default());
        }
        let item = Item::Run(scalar, count);
        Ok(Self {
            summary: item.summary(),
            root: Some(Part::single(item)),
            element: Some(Element::Scalar(scalar)),
        })
    }

    /// Bytes of data.
    pub fn size(&self) -> u64 {
        self.summary.amount.bytes
    }

    /// Bytes of data in the external32 representation.
    pub fn external_size(&self) -> u64 {
        self.summary.amount.external_bytes
    }

    /// From the first byte of data to just past the last: the true bounds.
    pub fn span(&self) -> Range<i64> {
        self.summary.low..self.summary.high
    }

    /// Whether the data fills its span in order, so that packing is one copy.
    pub fn is_contiguous(&self) -> bool {
        self.summary.dense || self.root.is_none()
    }

    /// Whether each byte lies after the one before, so that none is named twice.
    pub fn is_ascending(&self) -> bool {
        self.summary.ascending || self.root.is_none()
    }

    /// The one predefined type that makes up all the data, if there is one.
    pub fn element(&self) -> Option<Element> {
        self.element
    }

    pub(super) fn shifted(self, by: i64) -> Result<Self> {
        let Some(mut root) = self.root else {
            return Ok(self);
        };
        root.offset = root.offset.checked_add(by).ok_or_else(too_large)?;
        Self::new(root, self.element)
    }

    /// `count` copies, `stride` bytes apart.
    pub(super) fn repeated(&self, count: u64, stride: i64) -> Result<Self> {
        let Some(root) = self.root.as_ref().filter(|_| count > 0) else {
            return Ok(Self::default());
        };
        narrow(i128::from(count) * i128::from(self.size()))?;
        let mut root = root.clone();
        match &mut root.item {
            _ if count == 1 => return Ok(self.clone()),
            Item::Run(_, length) if root.count == 1 && stride == self.size() as i64 => {
                *length *= count;
            }
            _ if root.count == 1 => (root.count, root.stride) = (count, stride),
            _ if root.stride.checked_mul(root.count as i64) == Some(stride) => root.count *= count,
            _ => {
                root = Part::single(Sequence::item(vec![root])?);
                (root.count, root.stride) = (count, stride);
            }
        }
        Self::new(root, self.element)
    }

    /// Converts an amount at the front of this layout, repeated without end, from one measure to
    /// all. `None` if it ends inside a scalar.
    pub(super) fn prefix(&self, mut wanted: u64, measure: fn(Amount) -> u64) -> Option<Amount> {
        let mut found = Amount::default();
        let mut take = |wanted: &mut u64, each: Amount, at_most: u64| {
            let count = (*wanted / measure(each)).min(at_most);
            let bytes = count.checked_mul(each.bytes)?.checked_add(found.bytes)?;
            i64::try_from(bytes).ok()?;
            *wanted -= count * measure(each);
            found = found.plus(count, each);
            Some(count)
        };
        let mut parts = self.root.as_slice();
        if !parts.is_empty() {
            take(&mut wanted, self.summary.amount, u64::MAX)?;
        }
        while wanted > 0 {
            let (part, rest) = parts.split_first()?;
            let each = part.item.summary().amount;
            parts = match &part.item {
                _ if take(&mut wanted, each, part.count)? == part.count => rest,
                Item::Sequence(sequence) => &sequence.parts,
                &Item::Run(scalar, length) => {
                    take(&mut wanted, Item::Run(scalar, 1).summary().amount, length)?;
                    &[]
                }
            };
        }
        Some(found)
    }
}

/// Joins layouts one after another.
#[derive(Default)]
pub(super) struct Concatenation {
    parts: Vec<Part>,
    size: i64,
    element: Option<Element>,
}

impl Concatenation {
    pub fn push(&mut self, layout: Layout) -> Result<()> {
        self.size = narrow(i128::from(self.size) + i128::from(layout.size()))?;
        let Some(part) = layout.root else {
            return Ok(());
        };
        if self.parts.is_empty() {
            self.element = layout.element;
        } else if self.element != layout.element {
            self.element = None;
        }
        if !self.parts.last_mut().is_some_and(|last| last.absorb(&part)) {
            allocation::reserve(&mut self.parts, 1)?;
            self.parts.push(part);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Layout> {
        if self.parts.len() > 1 {
            self.parts.shrink_to_fit();
            return Layout::new(Part::single(Sequence::item(self.parts)?), self.element);
        }
        match self.parts.pop() {
            Some(only) => Layout::new(only, self.element),
            None => Ok(Layout::default()),
        }
    }
}
