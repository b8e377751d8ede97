//! Attributes and names, written once for communicators, datatypes and windows.

use std::sync::Arc;

use smpi_mpi_core::object::{Key, Value};

use crate::cache::{Caching, Predefined};
use crate::dialect::Dialect;
use crate::handle::CountedRegistry;
use crate::prelude::*;

static KEYVALS: CountedRegistry<Keyval> = CountedRegistry::new(HandleKind::Keyval);

struct Keyval {
    id: i32,
    serves: HandleKind,
    copy: Callback,
    delete: Callback,
    extra_state: i64,
}

/// C sees a value that Fortran set through a pointer; Fortran sees any value as an integer.
fn seen(value: &Value, in_fortran: bool) -> i64 {
    match value {
        Value::Integer(integer) if in_fortran => **integer,
        _ => value.as_address() as i64,
    }
}

fn stored(word: i64, in_fortran: bool) -> Value {
    match in_fortran {
        true => Value::Integer(Arc::new(word)),
        false => Value::Address(word as usize),
    }
}

impl Key for Keyval {
    fn id(&self) -> i32 {
        self.id
    }

    fn copy(&self, owner: i32, value: &Value) -> Result<Option<Value>> {
        if self.copy.is(constants::COMM_NULL_COPY_FN) {
            return Ok(None);
        }
        if self.copy.is(constants::COMM_DUP_FN) {
            return Ok(Some(value.clone()));
        }
        let seen = seen(value, self.copy.is_fortran());
        let mut arguments = [owner.into(), self.id.into(), self.extra_state, seen, 0, 0];
        // SAFETY: a copy function takes no buffer.
        unsafe { self.copy.call(&mut arguments) }?;
        let [.., copied, wanted] = arguments;
        Ok((wanted != 0).then(|| match copied == seen {
            true => value.clone(),
            false => stored(copied, self.copy.is_fortran()),
        }))
    }

    fn delete(&self, owner: i32, value: &Value) -> Result<()> {
        if self.delete.is(constants::COMM_NULL_DELETE_FN) {
            return Ok(());
        }
        let seen = seen(value, self.delete.is_fortran());
        let mut arguments = [owner.into(), self.id.into(), seen, self.extra_state];
        // SAFETY: a delete function takes no buffer.
        unsafe { self.delete.call(&mut arguments) }
    }
}

impl Drop for Keyval {
    fn drop(&mut self) {
        KEYVALS.forget(self.id);
    }
}

fn find_key<T: Object>(id: i32) -> Result<Arc<Keyval>> {
    let key = KEYVALS.get(id.into())?;
    let (serves, wanted) = (key.serves, T::KIND);
    ensure!(
        serves == wanted,
        Keyval,
        "key {id:#x} was created for a {serves:?}, not a {wanted:?}"
    );
    Ok(key)
}

pub fn create_keyval<T: Object>(
    copy: Callback,
    delete: Callback,
    keyval: Out<i32>,
    extra_state: i64,
) -> Result<()> {
    let key = KEYVALS.create(|id| Keyval {
        id,
        serves: T::KIND,
        copy,
        delete,
        extra_state,
    });
    KEYVALS.retain(key.id);
    keyval.set(key.id);
    Ok(())
}

pub fn free_keyval<T: Object>(keyval: Out<i32>) -> Result<()> {
    KEYVALS.release(find_key::<T>(keyval.get()?)?.id);
    keyval.set(constants::KEYVAL_INVALID);
    Ok(())
}

pub fn set_attr<T: Caching>(
    dialect: &'static Dialect,
    owner: Handle<T>,
    keyval: i32,
    value: Address,
) -> Result<()> {
    let object = owner.get()?;
    let value = stored(value.get() as i64, dialect.is_fortran());
    object
        .cache()
        .attributes
        .set(owner.raw(), find_key::<T>(keyval)?, value)
}

pub fn get_attr<T: Caching>(
    dialect: &'static Dialect,
    object: T,
    keyval: i32,
    value: Out<usize>,
    found: Out<bool>,
) -> Result<()> {
    let address = match object.predefined_attribute(keyval) {
        Some(Predefined::Address(address)) => Some(address),
        Some(Predefined::Integer(kind, integer)) if dialect.is_fortran() => {
            Some(dialect.export(kind, integer) as usize)
        }
        Some(Predefined::Integer(kind, integer)) => {
            Some(object.cache().pin(keyval, dialect.export(kind, integer)))
        }
        None => {
            let stored = object.cache().attributes.get(find_key::<T>(keyval)?.id);
            stored.map(|stored| seen(&stored, dialect.is_fortran()) as usize)
        }
    };
    found.set(address.is_some());
    if let Some(address) = address {
        value.set(address);
    }
    Ok(())
}

pub fn delete_attr<T: Caching>(owner: Handle<T>, keyval: i32) -> Result<()> {
    let object = owner.get()?;
    object
        .cache()
        .attributes
        .delete(owner.raw(), find_key::<T>(keyval)?.id)
}

/// For a `dup`: runs the copy callbacks. If one fails, the duplicate is destroyed.
pub fn copy_attributes<T: Caching>(original: Handle<T>, duplicate: Handle<T>) -> Result<()> {
    let (from, to) = (original.get()?, duplicate.get()?);
    let attributes = &to.cache().attributes;
    let outcome = from
        .cache()
        .attributes
        .copy_into(original.raw(), attributes);
    if outcome.is_err() {
        // The copy callback's error is the one to report.
        attributes.delete_all(duplicate.raw()).ok();
        duplicate.remove()?;
    }
    outcome
}

/// Runs the delete callbacks, ends the handle and sets it to null. If a callback fails, the object
/// stays.
pub fn free<T: Caching>(place: &Out<Handle<T>>) -> Result<T> {
    let handle = place.get()?;
    if handle.is_predefined() {
        return Err(handle.refuse());
    }
    handle.get()?.cache().attributes.delete_all(handle.raw())?;
    let object = handle.remove()?;
    place.set(Handle::NULL);
    Ok(object)
}

pub fn set_name<T: Caching>(object: T, name: String) -> Result<()> {
    let kept = name.floor_char_boundary(constants::MAX_OBJECT_NAME as usize - 1);
    let name = name[..kept].trim_end_matches(' ');
    object.cache().set_name(name);
    object.renamed(name);
    Ok(())
}

pub fn get_name<T: Caching>(handle: Handle<T>, name: TextOut, length: Out<usize>) -> Result<()> {
    // Since MPI 4.1, a null handle has a name too.
    let text = match T::KIND.name_of(handle.raw().into()) {
        Some(constant) if handle.is_null() => constant.to_owned(),
        _ => handle.get()?.cache().name(),
    };
    length.set(name.set(&text)?);
    Ok(())
}
