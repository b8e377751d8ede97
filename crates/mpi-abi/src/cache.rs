//! What users attach to communicators, datatypes and windows: a name and attributes.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use smpi_mpi_core::object::Attributes;

use crate::handle::{Object, lock};
use crate::table::Kind;

/// An object that the handlers of the `attribute` chapter can serve.
pub trait Caching: Object + Clone {
    fn cache(&self) -> &Cache;

    /// The value under a predefined key, such as `WIN_BASE`. `None` if this kind has no such key.
    fn predefined_attribute(&self, _key: i32) -> Option<Predefined> {
        None
    }

    fn renamed(&self, _name: &str) {}
}

pub enum Predefined {
    Address(usize),
    /// C reads it through a pointer. The kind says how other ABIs spell it.
    Integer(Kind, i64),
}

#[derive(Default)]
pub struct Cache {
    pub attributes: Attributes,
    name: Mutex<String>,
    /// What the pointers to predefined attributes point at, by key.
    pinned: Mutex<BTreeMap<i32, Box<AtomicI64>>>,
}

impl Cache {
    pub fn named(name: &str) -> Self {
        let cache = Self::default();
        cache.set_name(name);
        cache
    }

    pub fn name(&self) -> String {
        lock(&self.name).clone()
    }

    pub fn set_name(&self, name: &str) {
        name.clone_into(&mut lock(&self.name));
    }

    /// The address of a copy of `value` that lasts as long as the object.
    pub fn pin(&self, key: i32, value: i64) -> usize {
        let mut pinned = lock(&self.pinned);
        let cell = pinned.entry(key).or_default();
        cell.store(value, Ordering::Relaxed);
        cell.as_ptr().expose_provenance()
    }
}

/// State that other chapters keep in an object: one value of each type.
#[derive(Default)]
pub struct Extensions(Mutex<Vec<Arc<dyn Any + Send + Sync>>>);

impl Extensions {
    pub fn get<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut all = lock(&self.0);
        let found = all.iter().find_map(|any| Arc::clone(any).downcast().ok());
        found.unwrap_or_else(|| {
            let fresh = Arc::new(T::default());
            all.push(fresh.clone());
            fresh
        })
    }
}
