//! Info objects.
//!
//! Other chapters take and give a plain [`Info`]: decoding copies the user's object, and encoding
//! creates one.

use std::env;
use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use crate::handle::lock;
use crate::prelude::*;
use crate::table::Parameter;

/// The kinds of memory that we can use, as the standard has objects report them.
pub const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");

#[derive(Clone)]
pub struct InfoObject(Arc<Mutex<Info>>);

impl InfoObject {
    pub fn snapshot(&self) -> Info {
        lock(&self.0).clone()
    }

    pub fn merge(&self, hints: &Info) {
        lock(&self.0).merge(hints);
    }
}

impl From<Info> for InfoObject {
    fn from(info: Info) -> Self {
        Self(Arc::new(Mutex::new(info)))
    }
}

impl Object for InfoObject {
    const KIND: HandleKind = HandleKind::Info;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<InfoObject> = Registry::new();
        &REGISTRY
    }

    fn predefined(handle: i32) -> Option<Self> {
        (handle == constants::INFO_ENV).then(|| {
            let mut info = environment(env::args_os().collect());
            if let Some(identity) = Daemon::get().map(Daemon::identity) {
                let size = identity.world.size().to_string();
                info.merge(
                    &[("maxprocs", &size), ("host", &identity.host_name)]
                        .into_iter()
                        .collect(),
                );
            }
            info.into()
        })
    }
}

/// `MPI_INFO_NULL` is empty.
impl Decode for Info {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        let object = Option::<InfoObject>::decode(value, parameter)?;
        Ok(object.map_or_else(Self::default, |object| object.snapshot()))
    }
}

impl Encode for Info {
    fn encode(self) -> i64 {
        InfoObject::from(self).encode()
    }
}

/// What is known without a job, so that it is the same before and after `MPI_Init`.
fn environment(arguments: Vec<OsString>) -> Info {
    let arguments: Vec<_> = arguments
        .iter()
        .map(|text| text.to_string_lossy())
        .collect();
    let directory = env::current_dir().ok();
    let entries = [
        (
            "command",
            arguments.first().map(|command| command.to_string()),
        ),
        ("argv", arguments.get(1..).map(|rest| rest.join(" "))),
        ("arch", Some(env::consts::ARCH.to_owned())),
        ("wdir", directory.map(|path| path.display().to_string())),
        (
            "mpi_initial_errhandler",
            Some("mpi_errors_are_fatal".to_owned()),
        ),
    ];
    let known = entries
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)));
    known.filter(|(_, value)| !value.is_empty()).collect()
}

pub fn info_create(info: Out<Info>) -> Result<()> {
    info.set(Info::default());
    Ok(())
}

pub fn info_create_env(count: usize, arguments: TextArray, info: Out<Info>) -> Result<()> {
    info.set(environment(match count {
        0 => env::args_os().collect(),
        _ => arguments.first(count)?,
    }));
    Ok(())
}

pub fn info_dup(info: InfoObject, duplicate: Out<Info>) -> Result<()> {
    duplicate.set(info.snapshot());
    Ok(())
}

pub fn info_free(info: Out<Handle<InfoObject>>) -> Result<()> {
    info.get()?.remove()?;
    info.set(Handle::NULL);
    Ok(())
}

pub fn info_set(info: Handle<InfoObject>, key: String, value: String) -> Result<()> {
    info.with(|info| lock(&info.0).set(&key, &value))?
}

pub fn info_delete(info: Handle<InfoObject>, key: String) -> Result<()> {
    info.with(|info| lock(&info.0).delete(&key))?
}

fn look_up(info: &InfoObject, key: &str, found: &Out<bool>) -> Result<Option<String>> {
    Info::check_key(key)?;
    let value = lock(&info.0).get(key).map(str::to_owned);
    found.set(value.is_some());
    Ok(value)
}

pub fn info_get(
    info: InfoObject,
    key: String,
    length: usize,
    value: TextOut,
    found: Out<bool>,
) -> Result<()> {
    if let Some(text) = look_up(&info, &key, &found)? {
        value.set_within(&text, length + 1)?;
    }
    Ok(())
}

pub fn info_get_string(
    info: InfoObject,
    key: String,
    capacity: Out<usize>,
    value: TextOut,
    found: Out<bool>,
) -> Result<()> {
    match look_up(&info, &key, &found)? {
        Some(text) => value.set_negotiated(&text, &capacity),
        None => Ok(()),
    }
}

pub fn info_get_valuelen(
    info: InfoObject,
    key: String,
    length: Out<usize>,
    found: Out<bool>,
) -> Result<()> {
    if let Some(text) = look_up(&info, &key, &found)? {
        length.set(text.len());
    }
    Ok(())
}

pub fn info_get_nkeys(info: InfoObject, count: Out<usize>) -> Result<()> {
    count.set(lock(&info.0).iter().len());
    Ok(())
}

pub fn info_get_nthkey(info: InfoObject, index: usize, key: TextOut) -> Result<()> {
    key.set(lock(&info.0).nth_key(index)?).map(drop)
}
