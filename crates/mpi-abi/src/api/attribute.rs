//! Attributes and names, written once for communicators, datatypes and windows.

use std::any::Any;
use std::collections::BTreeMap;
use std::ptr;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use smpi_rank_daemon::mpi::{Caching, Flavor, Keyval, environment};

use super::prelude::*;
use crate::handle::{CountedRegistry, with_handle};

/// Each is a `Keyval<T, Value>`, for one kind `T` of object.
static KEYVALS: CountedRegistry<dyn Any + Send + Sync> = CountedRegistry::new(HandleKind::Keyval);

/// C sets addresses and Fortran integers, and each can read the other's.
enum Value {
    Address(usize),
    Integer(i64),
}

impl Value {
    fn new(word: i64, in_fortran: bool) -> Self {
        match in_fortran {
            true => Self::Integer(word),
            false => Self::Address(word as usize),
        }
    }

    /// C sees a value that Fortran set through a pointer. Fortran sees any value as an integer.
    fn word(&self, in_fortran: bool) -> i64 {
        match self {
            Self::Address(address) => *address as i64,
            Self::Integer(integer) if in_fortran => *integer,
            Self::Integer(integer) => ptr::from_ref(integer).expose_provenance() as i64,
        }
    }
}

/// An object that this chapter's handlers serve.
pub trait Owner: Object + Caching + Clone + PartialEq {
    /// The value under a predefined key, such as `WIN_BASE`. `None` if this kind has no such key.
    fn predefined_attribute(&self, _key: i32) -> Option<Predefined> {
        None
    }
}

pub enum Predefined {
    Address(usize),
    /// C reads it through a pointer. The kind says how to translate it for other ABIs.
    Integer(Kind, i64),
}

impl Owner for Datatype {}

impl Owner for Comm {
    /// The standard promises these only on `MPI_COMM_WORLD`, but libraries ask their duplicates.
    fn predefined_attribute(&self, key: i32) -> Option<Predefined> {
        let (kind, value) = match key {
            constants::TAG_UB => (Kind::Int, Tag::UPPER_BOUND.into()),
            constants::HOST => (Kind::Rank, constants::PROC_NULL.into()),
            constants::IO => (Kind::Rank, constants::ANY_SOURCE.into()),
            constants::WTIME_IS_GLOBAL => (Kind::Int, environment::wtime_is_global().into()),
            constants::APPNUM => (Kind::Int, environment::identity().ok()?.app_number.into()),
            constants::UNIVERSE_SIZE => (
                Kind::Int,
                environment::identity().ok()?.universe_size.into(),
            ),
            constants::LASTUSEDCODE => (Kind::ErrorCode, mpi::error_codes().last_used().into()),
            _ => return None,
        };
        Some(Predefined::Integer(kind, value))
    }
}

impl Owner for Window {
    fn predefined_attribute(&self, key: i32) -> Option<Predefined> {
        let flavor = match self.flavor() {
            Flavor::Created => constants::WIN_FLAVOR_CREATE,
            Flavor::Allocated => constants::WIN_FLAVOR_ALLOCATE,
            Flavor::Dynamic => constants::WIN_FLAVOR_DYNAMIC,
            Flavor::Shared => constants::WIN_FLAVOR_SHARED,
        };
        let (kind, value) = match key {
            constants::WIN_BASE => return Some(Predefined::Address(self.base())),
            constants::WIN_SIZE => (Kind::Aint, self.extent().size() as i64),
            constants::WIN_DISP_UNIT => (Kind::Int, self.extent().unit()),
            constants::WIN_CREATE_FLAVOR => (Kind::WinFlavor, flavor.into()),
            constants::WIN_MODEL => (Kind::WinModel, constants::WIN_UNIFIED.into()),
            _ => return None,
        };
        Some(Predefined::Integer(kind, value))
    }
}

/// What C's pointers to an object's predefined attributes point at, by key.
#[derive(Default)]
struct Pinned(Mutex<BTreeMap<i32, Box<AtomicI64>>>);

impl Pinned {
    fn address_of(&self, key: i32, value: i64) -> usize {
        let mut cells = lock(&self.0);
        let cell = cells.entry(key).or_default();
        cell.store(value, Ordering::Relaxed);
        cell.as_ptr().expose_provenance()
    }
}

fn find_keyval<T: Owner>(id: i32) -> Result<Arc<Keyval<T, Value>>> {
    KEYVALS.get(id.into())?.downcast().map_err(|_| {
        let cause = format!(
            "key {id:#x} was created for another kind of object than a {:?}",
            T::KIND
        );
        ErrorClass::Keyval.because(cause)
    })
}

/// `key` is the keyval's handle and its extra state.
fn call_copy<T: Owner>(
    function: Callback,
    key: [i64; 2],
    owner: &T,
    value: &Arc<Value>,
) -> Result<Option<Arc<Value>>> {
    if function.is(constants::COMM_NULL_COPY_FN) || function.is(constants::COMM_DUP_FN) {
        return Ok(function.is(constants::COMM_DUP_FN).then(|| value.clone()));
    }
    let word = value.word(function.is_fortran());
    let [.., copied, is_wanted] = with_handle(owner, |owner| {
        let mut arguments = [owner, key[0], key[1], word, 0, 0];
        // SAFETY: a copy function takes no buffer.
        unsafe { function.call(&mut arguments) }.map(|()| arguments)
    })?;
    Ok((is_wanted != 0).then(|| match copied == word {
        true => value.clone(),
        false => Arc::new(Value::new(copied, function.is_fortran())),
    }))
}

fn call_delete<T: Owner>(
    function: Callback,
    key: [i64; 2],
    owner: &T,
    value: &Value,
) -> Result<()> {
    if function.is(constants::COMM_NULL_DELETE_FN) {
        return Ok(());
    }
    let word = value.word(function.is_fortran());
    // SAFETY: a delete function takes no buffer.
    with_handle(owner, |owner| unsafe {
        function.call(&mut [owner, key[0], word, key[1]])
    })
}

pub fn create_keyval<T: Owner>(
    copy: Callback,
    delete: Callback,
    keyval: Out<i32>,
    extra_state: i64,
) -> Result<()> {
    let (id, _kept_until_retained) = KEYVALS.create(|registration| {
        let key = [registration.handle().into(), extra_state];
        Keyval::<T, Value>::new(
            move |owner, value| call_copy(copy, key, owner, value),
            move |owner, value| {
                call_delete(
                    delete,
                    [registration.handle().into(), extra_state],
                    owner,
                    value,
                )
            },
        )
    });
    KEYVALS.retain(id);
    keyval.set(id);
    Ok(())
}

pub fn free_keyval<T: Owner>(keyval: Out<i32>) -> Result<()> {
    let id = keyval.get()?;
    find_keyval::<T>(id)?;
    KEYVALS.release(id);
    keyval.set(constants::KEYVAL_INVALID);
    Ok(())
}

pub fn set_attr<T: Owner>(abi: &'static Abi, object: T, keyval: i32, value: Address) -> Result<()> {
    object.set_attribute(
        &find_keyval(keyval)?,
        Value::new(value.get() as i64, abi.is_fortran()),
    )
}

pub fn get_attr<T: Owner>(
    abi: &'static Abi,
    object: T,
    keyval: i32,
    value: Out<usize>,
    found: Out<bool>,
) -> Result<()> {
    let word = match object.predefined_attribute(keyval) {
        Some(Predefined::Address(address)) => Some(address),
        Some(Predefined::Integer(kind, integer)) if abi.is_fortran() => {
            Some(abi.export(kind, integer) as usize)
        }
        Some(Predefined::Integer(kind, integer)) => {
            let pinned: &Pinned = object.cache().foreign_state();
            Some(pinned.address_of(keyval, abi.export(kind, integer)))
        }
        None => {
            (object.attribute(&*find_keyval(keyval)?)).map(|it| it.word(abi.is_fortran()) as usize)
        }
    };
    found.set(word.is_some());
    word.into_iter().for_each(|word| value.set(word));
    Ok(())
}

pub fn delete_attr<T: Owner>(object: T, keyval: i32) -> Result<()> {
    object.delete_attribute(&*find_keyval(keyval)?)
}

pub fn set_name<T: Owner>(object: T, name: String) -> Result<()> {
    object.set_name(&name);
    Ok(())
}

pub fn get_name<T: Owner>(handle: Handle<T>, name: TextOut, length: Out<usize>) -> Result<()> {
    // Since MPI 4.1, a null handle has a name too.
    let text = match T::KIND.name_of(handle.raw().into()) {
        Some(constant) if handle.is_null() => constant.to_owned(),
        _ => handle.get()?.name(),
    };
    length.set(name.set(&text)?);
    Ok(())
}
