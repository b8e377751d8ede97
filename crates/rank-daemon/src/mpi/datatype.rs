//! Datatypes, with what a program can change about them: committing, a name and attributes.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use smpi_mpi_core::allocation;
use smpi_mpi_core::datatype::{
    Constructor, Datatype as Definition, Family, Format, Predefined, Unit,
};
use smpi_mpi_core::{ErrorClass, Result, ensure};

use super::cache::copy_attributes;
use super::{Cache, Caching, ForeignId, Scalar, lock};

/// Its size, bounds and contents are those of the definition that it dereferences to.
#[derive(Clone)]
pub struct Datatype(Inner);

/// A tag and a pointer, so that it is passed in registers.
#[derive(Clone)]
enum Inner {
    Named(&'static Shared),
    Created(Arc<Shared>),
}

struct Shared {
    definition: Definition,
    is_committed: AtomicBool,
    cache: Cache<Datatype>,
    foreign_id: ForeignId,
}

impl Shared {
    fn new(definition: Definition, is_committed: bool) -> Self {
        Self {
            definition,
            is_committed: is_committed.into(),
            cache: Cache::default(),
            foreign_id: ForeignId::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    Integer,
    Real,
    Complex,
}

impl Datatype {
    pub fn of<T: Scalar>() -> Self {
        T::DATATYPE.into()
    }

    /// Any constructor. `large_counts` says whether the contents report counts as large ones.
    pub fn new(constructor: Constructor, old_types: &[Self], large_counts: bool) -> Result<Self> {
        let old_types = allocation::collect(old_types.iter().map(|old| Ok((**old).clone())))?;
        let definition = Definition::new(constructor, old_types, large_counts)?;
        Ok(match definition.is_predefined() {
            true => Self::committed(&definition),
            false => Self::created(definition, false),
        })
    }

    pub fn contiguous(&self, count: i64) -> Result<Self> {
        self.derive(Constructor::Contiguous { count })
    }

    /// `count` blocks of `length` items, which start `stride` items apart.
    pub fn vector(&self, count: i64, length: i64, stride: i64) -> Result<Self> {
        let unit = Unit::Extents;
        self.derive(Constructor::Vector {
            count,
            length,
            stride,
            unit,
        })
    }

    /// Runs the copy callbacks of the attributes.
    pub fn dup(&self) -> Result<Self> {
        let duplicate = self.derive(Constructor::Dup)?;
        if self.is_committed() {
            duplicate.commit();
        }
        copy_attributes(self, &duplicate)?;
        Ok(duplicate)
    }

    /// The pair type for `MPI_MINLOC` and `MPI_MAXLOC`, or `None` if they could not compare these.
    pub fn value_index(value: &Self, index: &Self) -> Result<Option<Self>> {
        let ordered = |datatype: &Self| datatype.named().filter(|name| name.is_ordered());
        let Some((value_name, index_name)) = ordered(value).zip(ordered(index)) else {
            return Ok(None);
        };
        let pair = Format::Pair(value_name, index_name);
        if let Some(&name) = Predefined::ALL.iter().find(|name| name.format() == pair) {
            return Ok(Some(name.into()));
        }
        let unnamed = || {
            Self::new(
                Constructor::ValueIndex,
                &[value.clone(), index.clone()],
                false,
            )
        };
        (index_name.family() == Family::Integer)
            .then(unnamed)
            .transpose()
    }

    /// The Fortran type of this class that has `size` bytes.
    pub fn match_size(class: TypeClass, size: usize) -> Result<Self> {
        use Predefined::*;
        let candidates: &[Predefined] = match class {
            TypeClass::Integer => &[Integer1, Integer2, Integer4, Integer8, Integer16],
            TypeClass::Real => &[Real2, Real4, Real8, Real16],
            TypeClass::Complex => &[Complex4, Complex8, Complex16, Complex32],
        };
        let name = candidates.iter().find(|name| name.size() == size);
        let refusal = || ErrorClass::Arg.because(format!("no type of this class has {size} bytes"));
        Ok((*name.ok_or_else(refusal)?).into())
    }

    /// The one object of a predefined type, or else a new committed one.
    pub fn committed(definition: &Definition) -> Self {
        if let Some(name) = definition.named() {
            return name.into();
        } else if !definition.is_predefined() {
            return Self::created(definition.clone(), true);
        }
        // Fortran's kinds and unnamed pairs are never freed, so equal ones share an object.
        static UNNAMED: Mutex<Vec<Datatype>> = Mutex::new(Vec::new());
        let is_same = |known: &&Self| {
            known.constructor() == definition.constructor()
                && known.layout().element() == definition.layout().element()
        };
        let mut unnamed = lock(&UNNAMED);
        unnamed.iter().find(is_same).cloned().unwrap_or_else(|| {
            let datatype = Self::created(definition.clone(), true);
            unnamed.push(datatype.clone());
            datatype
        })
    }

    /// Runs the delete callbacks of the attributes, up to the first that fails.
    pub fn free(self) -> Result<()> {
        ensure!(
            !self.is_predefined(),
            Type,
            "a predefined datatype cannot be freed"
        );
        self.cache().attributes.delete_all(&self)
    }

    pub fn commit(&self) {
        self.shared().is_committed.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_committed(&self) -> bool {
        self.shared().is_committed.load(Ordering::Relaxed)
    }

    pub fn foreign_id(&self) -> &ForeignId {
        &self.shared().foreign_id
    }

    #[inline]
    pub(super) fn ensure_committed(&self) -> Result<()> {
        ensure!(
            self.is_committed(),
            Type,
            "the datatype is not committed: call MPI_Type_commit"
        );
        Ok(())
    }

    fn derive(&self, constructor: Constructor) -> Result<Self> {
        Self::new(constructor, std::slice::from_ref(self), false)
    }

    fn created(definition: Definition, is_committed: bool) -> Self {
        Self(Inner::Created(Arc::new(Shared::new(
            definition,
            is_committed,
        ))))
    }

    #[inline]
    fn shared(&self) -> &Shared {
        match &self.0 {
            Inner::Named(shared) => shared,
            Inner::Created(shared) => shared,
        }
    }
}

impl From<Predefined> for Datatype {
    #[inline]
    fn from(name: Predefined) -> Self {
        static ALL: LazyLock<Vec<Shared>> = LazyLock::new(|| {
            let make = |name: &Predefined| {
                let shared = Shared::new(name.datatype().clone(), true);
                shared.cache.set_name(name.name());
                shared
            };
            Predefined::ALL.iter().map(make).collect()
        });
        Self(Inner::Named(&ALL[name as usize]))
    }
}

impl Deref for Datatype {
    type Target = Definition;

    #[inline]
    fn deref(&self) -> &Definition {
        &self.shared().definition
    }
}

/// Whether they are the same object.
impl PartialEq for Datatype {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.shared(), other.shared())
    }
}

impl Caching for Datatype {
    fn cache(&self) -> &Cache<Self> {
        &self.shared().cache
    }
}
