//! Datatypes: how they are made, their bounds, and where their data lies.

mod array;
mod constructor;
pub mod external32;
mod flat;
mod layout;
mod predefined;
#[cfg(test)]
mod tests;
mod type_map;
mod view;
mod walk;

use std::fmt;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

pub use array::{Distribution, Order, Slice, Spread};
pub use constructor::{Constructor, Contents, Meaning, Unit};
pub use layout::Layout;
pub use predefined::{Element, Family, Float, Format, Predefined};
use type_map::TypeMap;
pub use view::View;
pub use walk::Strip;

use crate::{Result, allocation};

/// An immutable datatype. Cheap to clone.
#[derive(Clone)]
pub struct Datatype(Arc<Definition>);

struct Definition {
    constructor: Constructor,
    old_types: Vec<Datatype>,
    /// Whether the `_c` form of the constructor was called.
    large_counts: bool,
    map: TypeMap,
    extent: i64,
}

impl Drop for Definition {
    /// Without recursion, since nesting has no limit.
    fn drop(&mut self) {
        let mut doomed = std::mem::take(&mut self.old_types);
        while let Some(Datatype(shared)) = doomed.pop() {
            if let Some(mut definition) = Arc::into_inner(shared) {
                doomed.append(&mut definition.old_types);
            }
        }
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.constructor().fmt(f)
    }
}

impl Predefined {
    pub fn datatype(self) -> &'static Datatype {
        static NAMED: LazyLock<Vec<Datatype>> = LazyLock::new(|| {
            let make = |&name| Datatype::new(Constructor::Named(name), Vec::new(), false);
            let all = Predefined::ALL.iter().map(make);
            all.collect::<Result<_>>().expect("named types are small")
        });
        &NAMED[self as usize]
    }
}

impl Datatype {
    /// Checks the arguments and builds the type.
    pub fn new(constructor: Constructor, old_types: Vec<Self>, large_counts: bool) -> Result<Self> {
        let old_maps = allocation::collect(old_types.iter().map(|old| Ok(&old.0.map)))?;
        let map = constructor.build(&old_maps)?;
        Ok(Self(Arc::new(Definition {
            extent: map.extent()?,
            constructor,
            old_types,
            large_counts,
            map,
        })))
    }

    pub fn constructor(&self) -> &Constructor {
        &self.0.constructor
    }

    pub fn old_types(&self) -> &[Self] {
        &self.0.old_types
    }

    pub fn named(&self) -> Option<Predefined> {
        match self.0.constructor {
            Constructor::Named(name) => Some(name),
            _ => None,
        }
    }

    /// Whether the standard counts it as predefined: named, a Fortran kind or a pair.
    pub fn is_predefined(&self) -> bool {
        use Constructor::{FortranInteger, FortranReal, Named, ValueIndex};
        matches!(
            self.0.constructor,
            Named(_) | FortranReal { .. } | FortranInteger { .. } | ValueIndex
        )
    }

    /// The layout of one item.
    pub fn layout(&self) -> &Layout {
        &self.0.map.layout
    }

    /// The layout of `count` items.
    pub fn layout_of(&self, count: u64) -> Result<Layout> {
        self.layout().repeated(count, self.extent())
    }

    /// Bytes of data in one item.
    pub fn size(&self) -> u64 {
        self.layout().size()
    }

    pub fn lower_bound(&self) -> i64 {
        self.0.map.lower_bound()
    }

    pub fn extent(&self) -> i64 {
        self.0.extent
    }

    /// `MPI_Get_count`: the items in a message, or `None` if it ends inside one.
    pub fn items_in(&self, bytes: u64) -> Option<u64> {
        match self.size() {
            0 => (bytes == 0).then_some(0),
            size => bytes.is_multiple_of(size).then(|| bytes / size),
        }
    }

    /// `MPI_Get_elements`: the scalars in a message, or `None` if it ends inside one.
    pub fn elements_in(&self, bytes: u64) -> Option<u64> {
        let amount = self.layout().prefix(bytes, |amount| amount.bytes)?;
        Some(amount.scalars)
    }

    /// `MPI_Status_set_elements`: the bytes of a message of so many scalars.
    pub fn bytes_of_elements(&self, elements: u64) -> Option<u64> {
        let amount = self.layout().prefix(elements, |amount| amount.scalars)?;
        Some(amount.bytes)
    }

    /// The layout and extent that this type has in a file, where each predefined type takes
    /// `size_of` bytes. Displacements given in extents scale; those given in bytes do not.
    pub fn in_file(&self, mut size_of: impl FnMut(&Self) -> Result<u64>) -> Result<Self> {
        let key = |datatype: &Self| Arc::as_ptr(&datatype.0);
        let mut maps: FxHashMap<_, TypeMap> = FxHashMap::default();
        let mut stack = vec![self];
        while let Some(&datatype) = stack.last() {
            let is_new = |datatype: &&Self| !maps.contains_key(&key(datatype));
            if !is_new(&datatype) {
                stack.pop();
            } else if datatype.is_predefined() {
                let map = match datatype.size() {
                    0 => datatype.0.map.clone(),
                    _ => TypeMap::opaque(size_of(datatype)?)?,
                };
                maps.insert(key(datatype), map);
            } else if datatype.old_types().iter().any(|old| is_new(&old)) {
                stack.extend(datatype.old_types().iter().filter(is_new));
            } else {
                let old: Vec<_> =
                    (datatype.old_types().iter().map(|old| &maps[&key(old)])).collect();
                let map = datatype.constructor().build(&old)?;
                maps.insert(key(datatype), map);
            }
        }
        let map = maps.remove(&key(self)).unwrap_or_default();
        Ok(Self(Arc::new(Definition {
            constructor: Constructor::Dup,
            old_types: vec![self.clone()],
            large_counts: false,
            extent: map.extent()?,
            map,
        })))
    }
}
