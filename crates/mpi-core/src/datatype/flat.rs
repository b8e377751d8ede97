//! A layout as a flat list, so that serialising it neither recurses nor repeats shared parts.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::layout::{Item, Part, Sequence};
use super::{Element, Format, Layout, Predefined};
use crate::{Error, ErrorClass, Result, ensure};

#[derive(Serialize, Deserialize)]
enum FlatItem {
    Run(Predefined, u64),
    /// The index of an earlier sequence.
    Sequence(usize),
}

#[derive(Serialize, Deserialize)]
struct FlatPart {
    offset: i64,
    count: u64,
    stride: i64,
    item: FlatItem,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FlatLayout {
    sequences: Vec<Vec<FlatPart>>,
    root: Option<FlatPart>,
    element: Option<Element>,
}

type Indices = FxHashMap<*const Sequence, usize>;

impl FlatPart {
    fn new(part: &Part, indices: &Indices) -> Self {
        Self {
            offset: part.offset,
            count: part.count,
            stride: part.stride,
            item: match &part.item {
                &Item::Run(scalar, count) => FlatItem::Run(scalar, count),
                Item::Sequence(sequence) => FlatItem::Sequence(indices[&Arc::as_ptr(sequence)]),
            },
        }
    }

    fn check(self, earlier: &[Item]) -> Result<Part> {
        let item = match self.item {
            FlatItem::Run(scalar, count) => match scalar.format() {
                Format::Pair(..) | Format::Marker => None,
                _ => Layout::run(scalar, count)?.root.map(|root| root.item),
            },
            FlatItem::Sequence(index) => earlier.get(index).cloned(),
        };
        Ok(Part {
            offset: self.offset,
            count: self.count,
            stride: self.stride,
            item: item
                .filter(|_| self.count > 0)
                .ok_or_else(|| ErrorClass::Type.because("a layout has an empty part"))?,
        })
    }
}

fn sequences_in(parts: &[Part]) -> impl Iterator<Item = &Arc<Sequence>> {
    parts.iter().filter_map(|part| match &part.item {
        Item::Sequence(sequence) => Some(sequence),
        Item::Run(..) => None,
    })
}

impl From<Layout> for FlatLayout {
    fn from(layout: Layout) -> Self {
        let mut sequences = Vec::new();
        let mut indices = Indices::default();
        let mut stack: Vec<_> = sequences_in(layout.root.as_slice()).collect();
        while let Some(&sequence) = stack.last() {
            let is_new = |sequence: &&Arc<Sequence>| !indices.contains_key(&Arc::as_ptr(sequence));
            if !is_new(&sequence) {
                stack.pop();
                continue;
            }
            let height = stack.len();
            stack.extend(sequences_in(&sequence.parts).filter(is_new));
            if stack.len() == height {
                let parts = sequence.parts.iter();
                sequences.push(parts.map(|part| FlatPart::new(part, &indices)).collect());
                indices.insert(Arc::as_ptr(sequence), sequences.len() - 1);
            }
        }
        Self {
            sequences,
            root: (layout.root.as_ref()).map(|root| FlatPart::new(root, &indices)),
            element: layout.element,
        }
    }
}

impl TryFrom<FlatLayout> for Layout {
    type Error = Error;

    fn try_from(flat: FlatLayout) -> Result<Self> {
        let mut items = Vec::new();
        for parts in flat.sequences {
            ensure!(!parts.is_empty(), Type, "a layout has an empty sequence");
            let parts = parts.into_iter().map(|part| part.check(&items));
            items.push(Sequence::item(parts.collect::<Result<_>>()?)?);
        }
        match flat.root {
            Some(root) => Self::new(root.check(&items)?, flat.element),
            None => Ok(Self::default()),
        }
    }
}
