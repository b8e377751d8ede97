//! Handles, and the registries that map them to objects.
//!
//! A predefined handle is a small number. Any other has 31 bits, so that it fits every dialect's
//! integers: its kind, a generation that tells a stale handle from its successor, and an index.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use smpi_mpi_core::{Error, ErrorClass, Result};

use crate::blame::Blame;
use crate::constants;
use crate::param::{Decode, Encode};
use crate::table::{CONSTANTS, Parameter};

const INDEX_BITS: u32 = 22;
const GENERATION_BITS: u32 = 5;
const KIND_SHIFT: u32 = INDEX_BITS + GENERATION_BITS;

/// Every handle below this is predefined.
pub const FIRST_CREATED: i32 = 1 << KIND_SHIFT;

/// A panic is reported as an MPI error, after which the program may go on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleKind {
    Comm = 1,
    Datatype,
    Errhandler,
    File,
    Group,
    Info,
    Keyval,
    Message,
    Op,
    Request,
    Session,
    Win,
    /// Every handle of `MPI_T`.
    Tool,
}

impl HandleKind {
    const fn facts(self) -> (i32, ErrorClass) {
        match self {
            Self::Comm => (constants::COMM_NULL, ErrorClass::Comm),
            Self::Datatype => (constants::DATATYPE_NULL, ErrorClass::Type),
            Self::Errhandler => (constants::ERRHANDLER_NULL, ErrorClass::Errhandler),
            Self::File => (constants::FILE_NULL, ErrorClass::File),
            Self::Group => (constants::GROUP_NULL, ErrorClass::Group),
            Self::Info => (constants::INFO_NULL, ErrorClass::Info),
            Self::Keyval => (constants::KEYVAL_INVALID, ErrorClass::Keyval),
            Self::Message => (constants::MESSAGE_NULL, ErrorClass::Request),
            Self::Op => (constants::OP_NULL, ErrorClass::Op),
            Self::Request => (constants::REQUEST_NULL, ErrorClass::Request),
            Self::Session => (constants::SESSION_NULL, ErrorClass::Session),
            Self::Win => (constants::WIN_NULL, ErrorClass::Win),
            Self::Tool => (0, ErrorClass::Arg),
        }
    }

    pub const fn null(self) -> i32 {
        self.facts().0
    }

    /// Of a predefined handle.
    pub fn name_of(self, handle: i64) -> Option<&'static str> {
        let family = format!("{self:?}");
        let named = CONSTANTS.iter().find(|constant| {
            handle == constant.value.into() && format!("{:?}", constant.kind) == family
        });
        named.map(|constant| constant.name)
    }

    /// The error for a handle that names no object of this kind which the call can use.
    #[cold]
    pub fn refuse(self, handle: i64) -> Error {
        let class = self.facts().1;
        let meaning = class.meaning();
        class.because(match self.name_of(handle) {
            Some(name) => format!("{meaning}: {name} is not permitted here"),
            None => format!("{meaning}: {handle:#x} was freed or never created"),
        })
    }
}

/// What a kind of handle refers to. As a parameter, `T` needs an object, `Option<T>` permits the
/// null handle, and `Handle<T>` is the unchecked number. Encoding an object gives it a handle.
pub trait Object: Sized + Send + 'static {
    const KIND: HandleKind;

    fn registry() -> &'static Registry<Self>;

    fn predefined(_handle: i32) -> Option<Self> {
        None
    }

    /// If it has an error handler.
    fn blame(&self) -> Option<&Blame> {
        None
    }

    /// Override this if some objects have a predefined handle.
    fn into_handle(self) -> Handle<Self> {
        Handle::new(self)
    }
}

pub struct Handle<T>(i32, PhantomData<fn() -> T>);

impl<T: Object> Handle<T> {
    pub const NULL: Self = Self::from_raw(T::KIND.null());

    pub fn new(object: T) -> Self {
        let blame = object.blame().cloned();
        let handle = T::registry().insert(T::KIND, |_| object);
        if let Some(blame) = blame {
            blame.bind(handle);
        }
        Self::from_raw(handle)
    }

    pub const fn from_raw(handle: i32) -> Self {
        Self(handle, PhantomData)
    }

    pub fn raw(self) -> i32 {
        self.0
    }

    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    pub fn is_predefined(self) -> bool {
        self.0 < FIRST_CREATED
    }

    #[inline(always)]
    pub fn get(self) -> Result<T>
    where
        T: Clone,
    {
        match self.is_predefined() {
            true => T::predefined(self.0).ok_or_else(|| self.refuse()),
            false => self.with(|object| object.clone()),
        }
    }

    /// Runs `action` under the registry's lock, so it must be brief and run no callback.
    pub fn with<R>(self, action: impl FnOnce(&mut T) -> R) -> Result<R> {
        T::registry()
            .with(self.0, action)
            .ok_or_else(|| self.refuse())
    }

    /// Ends the handle. A predefined one is refused.
    pub fn remove(self) -> Result<T> {
        let object = T::registry().remove(self.0).ok_or_else(|| self.refuse())?;
        if let Some(blame) = object.blame() {
            blame.unbind();
        }
        Ok(object)
    }

    pub fn refuse(self) -> Error {
        T::KIND.refuse(self.0.into())
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl<T: Object> Decode for Handle<T> {
    fn decode(value: i64, _: &Parameter) -> Result<Self> {
        let handle = i32::try_from(value).map_err(|_| T::KIND.refuse(value))?;
        Ok(Self::from_raw(handle))
    }
}

impl<T: Object + Clone> Decode for T {
    #[inline(always)]
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        Handle::decode(value, parameter)?.get()
    }
}

impl<T: Object + Clone> Decode for Option<T> {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        let handle = Handle::<T>::decode(value, parameter)?;
        (!handle.is_null()).then(|| handle.get()).transpose()
    }
}

impl<T> Encode for Handle<T> {
    fn encode(self) -> i64 {
        self.0.into()
    }
}

impl<T: Object> Encode for T {
    fn encode(self) -> i64 {
        self.into_handle().encode()
    }
}

impl<T: Object> Encode for Option<T> {
    fn encode(self) -> i64 {
        self.map_or(Handle::NULL, T::into_handle).encode()
    }
}

pub struct Registry<T>(Mutex<Slots<T>>);

struct Slots<T> {
    /// The latest handle of each index, and its object while it lives.
    slots: Vec<(i32, Option<T>)>,
    vacant: Vec<usize>,
}

fn index_of(handle: i32) -> usize {
    handle as usize % (1 << INDEX_BITS)
}

impl<T> Registry<T> {
    #[expect(clippy::new_without_default, reason = "registries are statics")]
    pub const fn new() -> Self {
        Self(Mutex::new(Slots {
            slots: Vec::new(),
            vacant: Vec::new(),
        }))
    }

    fn insert(&self, kind: HandleKind, make: impl FnOnce(i32) -> T) -> i32 {
        let Slots { slots, vacant } = &mut *lock(&self.0);
        let index = vacant.pop().unwrap_or_else(|| {
            let limit = 1 << INDEX_BITS;
            assert!(
                slots.len() < limit,
                "more than {limit} {kind:?} handles are in use"
            );
            slots.push((0, None));
            slots.len() - 1
        });
        let generation = ((slots[index].0 >> INDEX_BITS) + 1) % (1 << GENERATION_BITS);
        let handle = (kind as i32) << KIND_SHIFT | generation << INDEX_BITS | index as i32;
        slots[index] = (handle, Some(make(handle)));
        handle
    }

    fn with<R>(&self, handle: i32, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut inner = lock(&self.0);
        let slot = inner.slots.get_mut(index_of(handle))?;
        slot.1.as_mut().filter(|_| slot.0 == handle).map(action)
    }

    fn remove(&self, handle: i32) -> Option<T> {
        let Slots { slots, vacant } = &mut *lock(&self.0);
        let slot = slots.get_mut(index_of(handle))?;
        let object = slot.1.take_if(|_| slot.0 == handle)?;
        vacant.push(index_of(handle));
        Some(object)
    }

    /// The handles of the objects that are alive.
    pub fn handles(&self) -> Vec<Handle<T>> {
        let inner = lock(&self.0);
        let alive = inner.slots.iter().filter(|slot| slot.1.is_some());
        alive.map(|slot| Handle(slot.0, PhantomData)).collect()
    }
}

/// For objects whose handle stays valid after the user frees it, for as long as something else
/// uses the object. Their `Drop` must call [`CountedRegistry::forget`].
pub struct CountedRegistry<T> {
    kind: HandleKind,
    entries: Registry<Counted<T>>,
}

struct Counted<T> {
    object: Weak<T>,
    /// Keeps the object while the user has references left to free.
    held: Option<Arc<T>>,
    references: usize,
}

impl<T> CountedRegistry<T> {
    pub const fn new(kind: HandleKind) -> Self {
        Self {
            kind,
            entries: Registry::new(),
        }
    }

    /// The user holds no reference until [`Self::retain`].
    pub fn create(&self, make: impl FnOnce(i32) -> T) -> Arc<T> {
        Arc::new_cyclic(|object| {
            let entry = Counted {
                object: object.clone(),
                held: None,
                references: 0,
            };
            make(self.entries.insert(self.kind, |_| entry))
        })
    }

    pub fn get(&self, handle: i64) -> Result<Arc<T>> {
        let upgrade = |handle| self.entries.with(handle, |entry| entry.object.upgrade());
        let object = i32::try_from(handle).ok().and_then(upgrade).flatten();
        object.ok_or_else(|| self.kind.refuse(handle))
    }

    pub fn retain(&self, handle: i32) {
        self.entries.with(handle, |entry| {
            entry.references += 1;
            entry.held = entry.object.upgrade();
        });
    }

    pub fn release(&self, handle: i32) {
        // Returned from under the lock, because dropping it calls `forget`.
        drop(self.entries.with(handle, |entry| {
            entry.references = entry.references.saturating_sub(1);
            entry.held.take_if(|_| entry.references == 0)
        }));
    }

    pub fn forget(&self, handle: i32) {
        self.entries.remove(handle);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_handle_does_not_reach_its_successor() {
        let registry = Registry::new();
        let first = registry.insert(HandleKind::Tool, |_| "first");
        assert_eq!(registry.remove(first), Some("first"));
        let second = registry.insert(HandleKind::Tool, |_| "second");
        assert_eq!(index_of(first), index_of(second));
        assert_eq!(registry.with(first, |name| *name), None);
        assert_eq!(registry.remove(first), None);
        assert_eq!(registry.with(second, |name| *name), Some("second"));
    }

    #[test]
    fn handles_stay_positive_and_above_the_predefined_ones() {
        let registry = Registry::new();
        for _ in 0..100 {
            let handle = registry.insert(HandleKind::Tool, |_| ());
            assert!(handle >= FIRST_CREATED);
            registry.remove(handle);
        }
    }
}
