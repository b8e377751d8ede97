//! The tables that map handles to objects.
//!
//! A handle has 31 bits, so that it fits every ABI's integers: its kind, a generation that tells a
//! stale handle from its successor, and an index.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use smpi_rank_daemon::mpi::{Result, lock};

use super::HandleKind;

const INDEX_BITS: u32 = 22;
const GENERATION_BITS: u32 = 5;
const KIND_SHIFT: u32 = INDEX_BITS + GENERATION_BITS;

/// Every handle below this is predefined.
pub const FIRST_CREATED: i32 = 1 << KIND_SHIFT;

pub struct Registry<T>(Mutex<Slots<T>>);

pub struct Slots<T> {
    /// The latest handle of each index, and its object while it lives.
    slots: Vec<(i32, Option<T>)>,
    vacant: Vec<usize>,
}

fn index_of(handle: i32) -> usize {
    handle as usize % (1 << INDEX_BITS)
}

/// The same for a handle and its successors.
pub fn without_generation(handle: i32) -> i32 {
    handle >> KIND_SHIFT << KIND_SHIFT | index_of(handle) as i32
}

impl<T> Slots<T> {
    pub fn get_mut(&mut self, handle: i32) -> Option<&mut T> {
        let slot = self.slots.get_mut(index_of(handle))?;
        slot.1.as_mut().filter(|_| slot.0 == handle)
    }
}

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Slots {
            slots: Vec::new(),
            vacant: Vec::new(),
        }))
    }

    pub fn insert(&self, kind: HandleKind, object: T) -> i32 {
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
        slots[index] = (handle, Some(object));
        handle
    }

    pub fn with<R>(&self, handle: i32, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.lock().get_mut(handle).map(action)
    }

    /// For looking up many handles at once.
    pub fn lock(&self) -> MutexGuard<'_, Slots<T>> {
        lock(&self.0)
    }

    pub fn remove(&self, handle: i32) -> Option<T> {
        let Slots { slots, vacant } = &mut *lock(&self.0);
        let slot = slots.get_mut(index_of(handle))?;
        let object = slot.1.take_if(|_| slot.0 == handle)?;
        vacant.push(index_of(handle));
        Some(object)
    }

    /// The handles of the objects that are alive.
    pub fn handles(&self) -> Vec<i32> {
        let inner = lock(&self.0);
        let alive = inner.slots.iter().filter(|slot| slot.1.is_some());
        alive.map(|slot| slot.0).collect()
    }
}

/// For keyvals and error handlers, whose handle stays valid after the program frees it, for as long
/// as something else uses the object.
pub struct CountedRegistry<T: ?Sized> {
    kind: HandleKind,
    entries: Registry<Counted<T>>,
}

struct Counted<T: ?Sized> {
    object: Option<Weak<T>>,
    /// Keeps the object while the program has references left to free.
    held: Option<Arc<T>>,
    references: usize,
}

/// A handle that ends when this is dropped. The object's callbacks own it.
pub struct Registration<T: ?Sized + 'static> {
    registry: &'static CountedRegistry<T>,
    handle: i32,
}

impl<T: ?Sized> Registration<T> {
    pub fn handle(&self) -> i32 {
        self.handle
    }
}

impl<T: ?Sized> Drop for Registration<T> {
    fn drop(&mut self) {
        self.registry.entries.remove(self.handle);
    }
}

impl<T: ?Sized> CountedRegistry<T> {
    pub const fn new(kind: HandleKind) -> Self {
        Self {
            kind,
            entries: Registry::new(),
        }
    }

    /// The program holds no reference until [`Self::retain`].
    pub fn create(&'static self, make: impl FnOnce(Registration<T>) -> Arc<T>) -> (i32, Arc<T>) {
        let entry = Counted {
            object: None,
            held: None,
            references: 0,
        };
        let (registry, handle) = (self, self.entries.insert(self.kind, entry));
        let object = make(Registration { registry, handle });
        self.entries
            .with(handle, |entry| entry.object = Some(Arc::downgrade(&object)));
        (handle, object)
    }

    pub fn get(&self, handle: i64) -> Result<Arc<T>> {
        let upgrade = |handle| {
            self.entries
                .with(handle, |entry| entry.object.as_ref()?.upgrade())
        };
        let object = i32::try_from(handle).ok().and_then(upgrade).flatten();
        object.ok_or_else(|| self.kind.refuse(handle))
    }

    pub fn retain(&self, handle: i32) {
        self.entries.with(handle, |entry| {
            entry.references += 1;
            entry.held = entry.object.as_ref().and_then(Weak::upgrade);
        });
    }

    pub fn release(&self, handle: i32) {
        // The object is dropped outside the lock, because its registration takes that too.
        drop(self.entries.with(handle, |entry| {
            entry.references = entry.references.saturating_sub(1);
            entry.held.take_if(|_| entry.references == 0)
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_handle_does_not_reach_its_successor() {
        let registry = Registry::new();
        let first = registry.insert(HandleKind::Tool, "first");
        assert_eq!(registry.remove(first), Some("first"));
        let second = registry.insert(HandleKind::Tool, "second");
        assert_eq!(index_of(first), index_of(second));
        assert_eq!(registry.with(first, |name| *name), None);
        assert_eq!(registry.remove(first), None);
        assert_eq!(registry.with(second, |name| *name), Some("second"));
    }

    #[test]
    fn handles_stay_positive_and_above_the_predefined_ones() {
        let registry = Registry::new();
        for _ in 0..100 {
            let handle = registry.insert(HandleKind::Tool, ());
            assert!(handle >= FIRST_CREATED);
            registry.remove(handle);
        }
    }
}
