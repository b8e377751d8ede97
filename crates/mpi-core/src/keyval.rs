//! Keyvals, and the attributes that an object keeps under them.
//!
//! Callbacks may call MPI, even on the same object, so none runs under the lock.

use std::any::Any;
use std::collections::BTreeMap;
use std::ptr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::Result;

type CopyCallback<Owner, V> = dyn Fn(&Owner, &Arc<V>) -> Result<Option<Arc<V>>> + Send + Sync;
type DeleteCallback<Owner, V> = dyn Fn(&Owner, &V) -> Result<()> + Send + Sync;

/// A key under which objects of type `Owner` keep a `V`. It lives as long as an attribute uses it.
pub struct Keyval<Owner, V: 'static> {
    copy: Box<CopyCallback<Owner, V>>,
    delete: Box<DeleteCallback<Owner, V>>,
}

impl<Owner, V> Keyval<Owner, V> {
    /// `copy` gives the value for a duplicate of the owner, or `None` to give it no attribute.
    /// `delete` runs when a value is replaced or deleted, or its owner is freed.
    pub fn new(
        copy: impl Fn(&Owner, &Arc<V>) -> Result<Option<Arc<V>>> + Send + Sync + 'static,
        delete: impl Fn(&Owner, &V) -> Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            copy: Box::new(copy),
            delete: Box::new(delete),
        })
    }

    /// No other keyval has this address while an attribute keeps this one alive.
    fn id(&self) -> KeyId {
        KeyId(ptr::from_ref(self).addr())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct KeyId(usize);

type Value = Arc<dyn Any + Send + Sync>;

/// A keyval, whatever its type of value.
trait Key<Owner>: Send + Sync {
    fn copy(&self, owner: &Owner, value: Value) -> Result<Option<Value>>;
    fn delete(&self, owner: &Owner, value: Value) -> Result<()>;
}

fn typed<V: Send + Sync + 'static>(value: Value) -> Arc<V> {
    value.downcast().expect("a value has its keyval's type")
}

impl<Owner, V: Send + Sync> Key<Owner> for Keyval<Owner, V> {
    fn copy(&self, owner: &Owner, value: Value) -> Result<Option<Value>> {
        Ok((self.copy)(owner, &typed(value))?.map(|copy| copy as Value))
    }

    fn delete(&self, owner: &Owner, value: Value) -> Result<()> {
        (self.delete)(owner, &typed(value))
    }
}

struct Attribute<Owner> {
    id: KeyId,
    key: Arc<dyn Key<Owner>>,
    value: Value,
}

impl<Owner> Clone for Attribute<Owner> {
    fn clone(&self) -> Self {
        Self {
            id: self.id,
            key: self.key.clone(),
            value: self.value.clone(),
        }
    }
}

/// The attributes of one object.
pub struct Attributes<Owner>(Mutex<Table<Owner>>);

struct Table<Owner> {
    /// In the order in which they were set.
    by_serial: BTreeMap<u64, Attribute<Owner>>,
    serials: FxHashMap<KeyId, u64>,
}

impl<Owner> Default for Attributes<Owner> {
    fn default() -> Self {
        Self(Mutex::new(Table {
            by_serial: BTreeMap::new(),
            serials: FxHashMap::default(),
        }))
    }
}

impl<Owner: 'static> Attributes<Owner> {
    pub fn get<V: Send + Sync>(&self, keyval: &Keyval<Owner, V>) -> Option<Arc<V>> {
        Some(typed(self.find(keyval.id())?.value))
    }

    /// First deletes the old value.
    pub fn set<V: Send + Sync>(
        &self,
        owner: &Owner,
        keyval: &Arc<Keyval<Owner, V>>,
        value: V,
    ) -> Result<()> {
        self.delete(owner, keyval)?;
        self.insert(Attribute {
            id: keyval.id(),
            key: keyval.clone(),
            value: Arc::new(value),
        });
        Ok(())
    }

    /// If the callback fails, the attribute keeps its value.
    pub fn delete<V>(&self, owner: &Owner, keyval: &Keyval<Owner, V>) -> Result<()> {
        let found = self.find(keyval.id());
        found.map_or(Ok(()), |attribute| self.delete_found(owner, attribute))
    }

    /// Newest first, up to the first failure.
    pub fn delete_all(&self, owner: &Owner) -> Result<()> {
        let newest = || self.table().by_serial.values().next_back().cloned();
        while let Some(attribute) = newest() {
            self.delete_found(owner, attribute)?;
        }
        Ok(())
    }

    /// Oldest first, up to the first failure.
    pub fn copy_into(&self, owner: &Owner, duplicate: &Self) -> Result<()> {
        let attributes: Vec<_> = self.table().by_serial.values().cloned().collect();
        for Attribute { id, key, value } in attributes {
            if let Some(value) = key.copy(owner, value)? {
                duplicate.insert(Attribute { id, key, value });
            }
        }
        Ok(())
    }

    fn table(&self) -> MutexGuard<'_, Table<Owner>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, id: KeyId) -> Option<Attribute<Owner>> {
        let table = self.table();
        table.by_serial.get(table.serials.get(&id)?).cloned()
    }

    /// Returns the attribute that a callback or another thread set meanwhile, if any, so that it is
    /// dropped outside the lock.
    fn insert(&self, attribute: Attribute<Owner>) -> Option<Attribute<Owner>> {
        let Table { by_serial, serials } = &mut *self.table();
        let serial = by_serial.keys().next_back().map_or(0, |last| last + 1);
        let replaced = serials.insert(attribute.id, serial);
        by_serial.insert(serial, attribute);
        by_serial.remove(&replaced?)
    }

    fn remove(&self, id: KeyId) -> Option<Attribute<Owner>> {
        let Table { by_serial, serials } = &mut *self.table();
        by_serial.remove(&serials.remove(&id)?)
    }

    fn delete_found(&self, owner: &Owner, attribute: Attribute<Owner>) -> Result<()> {
        attribute.key.delete(owner, attribute.value)?;
        self.remove(attribute.id);
        Ok(())
    }
}
