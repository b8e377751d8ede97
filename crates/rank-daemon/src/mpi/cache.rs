//! What programs attach to communicators, datatypes and windows: a name and attributes.

use std::any::Any;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use smpi_mpi_core::Result;
use smpi_mpi_core::keyval::{Attributes, Keyval};

use super::lock;

/// In bytes. A longer name is cut.
const LONGEST_NAME: usize = 127;

/// An object that has a name and attributes. Callbacks may call MPI, even on the same object.
pub trait Caching: Sized + 'static {
    fn cache(&self) -> &Cache<Self>;

    fn name(&self) -> String {
        lock(&self.cache().name).clone()
    }

    /// Trailing blanks are dropped.
    fn set_name(&self, name: &str) {
        self.cache().set_name(name);
    }

    fn attribute<V: Send + Sync>(&self, keyval: &Keyval<Self, V>) -> Option<Arc<V>> {
        self.cache().attributes.get(keyval)
    }

    /// First deletes the old value. If that fails, the attribute keeps it.
    fn set_attribute<V: Send + Sync>(&self, keyval: &Arc<Keyval<Self, V>>, value: V) -> Result<()> {
        self.cache().attributes.set(self, keyval, value)
    }

    /// If the delete callback fails, the attribute keeps its value.
    fn delete_attribute<V: Send + Sync>(&self, keyval: &Keyval<Self, V>) -> Result<()> {
        self.cache().attributes.delete(self, keyval)
    }
}

pub struct Cache<Owner> {
    pub(super) attributes: Attributes<Owner>,
    name: Mutex<String>,
    foreign_state: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl<Owner> Default for Cache<Owner> {
    fn default() -> Self {
        Self {
            attributes: Attributes::default(),
            name: Mutex::default(),
            foreign_state: OnceLock::new(),
        }
    }
}

impl<Owner> Cache<Owner> {
    /// Returns the part of the name that is kept.
    pub(super) fn set_name<'a>(&self, name: &'a str) -> &'a str {
        let kept = name[..name.floor_char_boundary(LONGEST_NAME)].trim_end_matches(' ');
        kept.clone_into(&mut lock(&self.name));
        kept
    }

    /// What a binding for another language keeps for as long as the object lives.
    ///
    /// # Panics
    /// If it was first asked for as another type.
    pub fn foreign_state<T: Any + Default + Send + Sync>(&self) -> &T {
        let state = self.foreign_state.get_or_init(|| Box::new(T::default()));
        state.downcast_ref().expect("an object has one binding")
    }
}

/// Runs the copy callbacks. If one fails, what was copied is deleted again.
pub(super) fn copy_attributes<T: Caching>(original: &T, duplicate: &T) -> Result<()> {
    let copies = &duplicate.cache().attributes;
    let outcome = original.cache().attributes.copy_into(original, copies);
    // The copy callback's error is the one to report.
    outcome.inspect_err(|_| drop(copies.delete_all(duplicate)))
}

/// The number by which a binding for another language knows an object, so that it can name the
/// object to a callback. This API only stores it.
#[derive(Default)]
pub struct ForeignId(AtomicI32);

impl ForeignId {
    #[inline]
    pub fn get(&self) -> Option<i32> {
        Some(self.0.load(Ordering::Relaxed)).filter(|&id| id != 0)
    }

    /// The id must not be 0.
    pub fn set(&self, id: i32) {
        self.0.store(id, Ordering::Relaxed);
    }
}
