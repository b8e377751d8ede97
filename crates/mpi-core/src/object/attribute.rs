//! The attributes of one object.
//!
//! Callbacks may call MPI, even on the same object, so none runs under the lock.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Result;

/// A keyval. It lives for as long as an attribute uses it. `owner` is the object's handle.
pub trait Key: Send + Sync {
    fn id(&self) -> i32;
    /// `None` declines to copy.
    fn copy(&self, owner: i32, value: &Value) -> Result<Option<Value>>;
    fn delete(&self, owner: i32, value: &Value) -> Result<()>;
}

/// C sets addresses and Fortran integers, and each can read the other's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Address(usize),
    Integer(Arc<i64>),
}

impl Value {
    /// As C sees it: an integer by its address.
    pub fn as_address(&self) -> usize {
        match self {
            Self::Address(address) => *address,
            Self::Integer(integer) => Arc::as_ptr(integer).expose_provenance(),
        }
    }
}

#[derive(Clone)]
struct Attribute {
    key: Arc<dyn Key>,
    value: Value,
}

/// In the order in which they were set.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<Attribute>>);

impl Attributes {
    fn list(&self) -> MutexGuard<'_, Vec<Attribute>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find(&self, id: i32) -> Option<Attribute> {
        self.list()
            .iter()
            .rfind(|found| found.key.id() == id)
            .cloned()
    }

    pub fn get(&self, id: i32) -> Option<Value> {
        self.find(id).map(|attribute| attribute.value)
    }

    pub fn set(&self, owner: i32, key: Arc<dyn Key>, value: Value) -> Result<()> {
        self.delete(owner, key.id())?;
        let mut list = self.list();
        // A callback or another thread may have set it meanwhile.
        list.retain(|other| other.key.id() != key.id());
        list.push(Attribute { key, value });
        Ok(())
    }

    /// If the callback fails, the attribute keeps its value.
    pub fn delete(&self, owner: i32, id: i32) -> Result<()> {
        if let Some(Attribute { key, value }) = self.find(id) {
            key.delete(owner, &value)?;
            self.list().retain(|other| other.key.id() != id);
        }
        Ok(())
    }

    /// Newest first, up to the first failure.
    pub fn delete_all(&self, owner: i32) -> Result<()> {
        let newest = || self.list().last().map(|attribute| attribute.key.id());
        while let Some(id) = newest() {
            self.delete(owner, id)?;
        }
        Ok(())
    }

    /// Oldest first, up to the first failure.
    pub fn copy_into(&self, owner: i32, duplicate: &Self) -> Result<()> {
        let attributes = self.list().clone();
        for Attribute { key, value } in attributes {
            if let Some(value) = key.copy(owner, &value)? {
                duplicate.list().push(Attribute { key, value });
            }
        }
        Ok(())
    }
}
