//! What an `MPI_Datatype` handle refers to.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use smpi_mpi_core::datatype::{Datatype as Definition, Predefined};

use crate::cache::{Cache, Caching};
use crate::handle::lock;
use crate::prelude::*;

/// A definition, with what the program attaches to its handle. Cheap to clone.
#[derive(Clone)]
pub struct Datatype(Inner);

/// A tag and a pointer, which travel in registers.
#[derive(Clone)]
enum Inner {
    Named(&'static Named),
    Created(Arc<Created>),
}

struct Named {
    name: Predefined,
    definition: Definition,
    cache: Cache,
}

struct Created {
    definition: Definition,
    committed: AtomicBool,
    cache: Cache,
    /// The latest, which the program may have freed.
    handle: AtomicI32,
}

impl Datatype {
    pub fn uncommitted(definition: Definition) -> Self {
        Self(Inner::Created(Arc::new(Created {
            definition,
            committed: AtomicBool::new(false),
            cache: Cache::default(),
            handle: AtomicI32::new(constants::DATATYPE_NULL),
        })))
    }

    /// The one object of a predefined type, or else a fresh one.
    pub fn committed(definition: &Definition) -> Self {
        let fresh = || {
            let datatype = Self::uncommitted(definition.clone());
            datatype.commit();
            datatype
        };
        if let Some(name) = definition.named() {
            return name.into();
        } else if !definition.is_predefined() {
            return fresh();
        }
        // Fortran's kinds and unnamed pairs are never freed, so equal ones share a handle.
        static UNNAMED: Mutex<Vec<Datatype>> = Mutex::new(Vec::new());
        let is_same = |known: &&Self| {
            let element = known.layout().element();
            known.constructor() == definition.constructor()
                && element == definition.layout().element()
        };
        let mut unnamed = lock(&UNNAMED);
        unnamed.iter().find(is_same).cloned().unwrap_or_else(|| {
            let datatype = fresh();
            datatype.clone().into_handle();
            unnamed.push(datatype.clone());
            datatype
        })
    }

    pub fn definition(&self) -> &Definition {
        match &self.0 {
            Inner::Named(named) => &named.definition,
            Inner::Created(created) => &created.definition,
        }
    }

    pub fn commit(&self) {
        if let Inner::Created(created) = &self.0 {
            created.committed.store(true, Ordering::Relaxed);
        }
    }

    pub fn is_committed(&self) -> bool {
        match &self.0 {
            Inner::Named(_) => true,
            Inner::Created(created) => created.committed.load(Ordering::Relaxed),
        }
    }

    pub fn ensure_committed(&self) -> Result<()> {
        ensure!(
            self.is_committed(),
            Type,
            "the datatype is not committed: call MPI_Type_commit"
        );
        Ok(())
    }

    fn live_handle(&self) -> Option<Handle<Self>> {
        let created = match &self.0 {
            Inner::Named(named) => return Some(Handle::from_raw(named.name.code() as i32)),
            Inner::Created(created) => created,
        };
        let handle = Handle::<Self>::from_raw(created.handle.load(Ordering::Relaxed));
        let is_this =
            |it: &mut Self| matches!(&it.0, Inner::Created(it) if Arc::ptr_eq(it, created));
        (!handle.is_null() && handle.with(is_this).unwrap_or(false)).then_some(handle)
    }

    /// Lends a handle to a callback, even if the program has freed its own meanwhile.
    pub fn with_handle<R>(&self, action: impl FnOnce(i64) -> R) -> R {
        if let Some(handle) = self.live_handle() {
            return action(handle.encode());
        }
        let handle = Handle::new(self.clone());
        let result = action(handle.encode());
        // An error here means that the callback has freed it.
        handle.remove().ok();
        result
    }
}

impl From<Predefined> for Datatype {
    #[inline]
    fn from(name: Predefined) -> Self {
        static ALL: LazyLock<Vec<Named>> = LazyLock::new(|| {
            let make = |&name: &Predefined| Named {
                name,
                definition: name.datatype().clone(),
                cache: Cache::named(name.name()),
            };
            Predefined::ALL.iter().map(make).collect()
        });
        Self(Inner::Named(&ALL[name as usize]))
    }
}

impl Deref for Datatype {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        self.definition()
    }
}

impl Object for Datatype {
    const KIND: HandleKind = HandleKind::Datatype;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Datatype> = Registry::new();
        &REGISTRY
    }

    #[inline(always)]
    fn predefined(handle: i32) -> Option<Self> {
        Predefined::from_code(handle as u32).map(Self::from)
    }

    fn into_handle(self) -> Handle<Self> {
        self.live_handle().unwrap_or_else(|| {
            let handle = Handle::new(self.clone());
            if let Inner::Created(created) = &self.0 {
                created.handle.store(handle.raw(), Ordering::Relaxed);
            }
            handle
        })
    }
}

impl Caching for Datatype {
    fn cache(&self) -> &Cache {
        match &self.0 {
            Inner::Named(named) => &named.cache,
            Inner::Created(created) => &created.cache,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::CONSTANTS;

    #[test]
    fn the_header_and_the_core_number_types_alike() {
        for name in Predefined::ALL {
            let constant = CONSTANTS
                .iter()
                .find(|constant| constant.name == name.name());
            assert_eq!(
                constant.map(|it| it.value as u32),
                Some(name.code()),
                "{name:?}"
            );
        }
    }
}
