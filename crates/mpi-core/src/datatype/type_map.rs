//! Type maps with their bounds (MPI 5.0, section 5.1), and the few ways to combine them.

use super::layout::{Concatenation, narrow};
use super::{Element, Format, Layout, Predefined};
use crate::Result;

#[derive(Clone, Debug, Default)]
pub(super) struct TypeMap {
    pub layout: Layout,
    lower_marker: Option<i64>,
    upper_marker: Option<i64>,
    /// The strictest of any scalar; 0 without data.
    alignment: usize,
}

fn moved(marker: Option<i64>, by: i128) -> Result<Option<i64>> {
    marker.map(|at| narrow(i128::from(at) + by)).transpose()
}

impl TypeMap {
    pub fn named(name: Predefined) -> Result<Self> {
        match name.format() {
            Format::Pair(value, index) => Self::pair(value, index),
            Format::Marker => Ok(Self {
                lower_marker: (name == Predefined::LowerBound).then_some(0),
                upper_marker: (name == Predefined::UpperBound).then_some(0),
                ..Self::default()
            }),
            _ => Ok(Self {
                layout: Layout::run(name, 1)?,
                alignment: name.alignment(),
                ..Self::default()
            }),
        }
    }

    pub fn pair(value: Predefined, index: Predefined) -> Result<Self> {
        let offset = value.size().next_multiple_of(index.alignment());
        let fields = [
            Self::named(value),
            Self::named(index)?.shifted(offset as i128),
        ];
        let mut pair = Self::concatenate(fields)?;
        pair.layout.element = Some(Element::Pair { value, index });
        Ok(pair)
    }

    /// Bytes with no alignment, as a value has in a file.
    pub fn opaque(size: u64) -> Result<Self> {
        Ok(Self {
            layout: Layout::run(Predefined::Byte, size)?,
            ..Self::default()
        })
    }

    pub fn lower_bound(&self) -> i64 {
        self.lower_marker.unwrap_or(self.layout.span().start)
    }

    pub fn extent(&self) -> Result<i64> {
        let upper = self.upper_marker.unwrap_or(self.layout.span().end);
        let extent = i128::from(upper) - i128::from(self.lower_bound());
        let padding = match self.upper_marker {
            Some(_) => 0,
            None => (-extent).rem_euclid(self.alignment.max(1) as i128),
        };
        narrow(extent + padding)
    }

    pub fn resized(self, lower: i64, extent: i128) -> Result<Self> {
        Ok(Self {
            lower_marker: Some(lower),
            upper_marker: moved(Some(lower), extent)?,
            ..self
        })
    }

    pub fn shifted(self, by: i128) -> Result<Self> {
        Ok(Self {
            layout: self.layout.shifted(narrow(by)?)?,
            lower_marker: moved(self.lower_marker, by)?,
            upper_marker: moved(self.upper_marker, by)?,
            alignment: self.alignment,
        })
    }

    pub fn repeated(&self, count: i64, stride: i128) -> Result<Self> {
        match count {
            ..=0 => return Ok(Self::default()),
            1 => return Ok(self.clone()),
            _ => {}
        }
        let stride = narrow(stride)?;
        let reach = i128::from(count - 1) * i128::from(stride);
        Ok(Self {
            layout: self.layout.repeated(count as u64, stride)?,
            lower_marker: moved(self.lower_marker, reach.min(0))?,
            upper_marker: moved(self.upper_marker, reach.max(0))?,
            alignment: self.alignment,
        })
    }

    /// `count` copies, one extent apart.
    pub fn contiguous(&self, count: i64) -> Result<Self> {
        self.repeated(count, self.extent()?.into())
    }

    pub fn concatenate(maps: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let mut layouts = Concatenation::default();
        let mut whole = Self::default();
        for map in maps {
            let map = map?;
            whole.lower_marker = whole.lower_marker.into_iter().chain(map.lower_marker).min();
            whole.upper_marker = whole.upper_marker.max(map.upper_marker);
            whole.alignment = whole.alignment.max(map.alignment);
            layouts.push(map.layout)?;
        }
        whole.layout = layouts.finish()?;
        Ok(whole)
    }
}
