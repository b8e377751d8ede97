//! Opening, closing and sizing files, and their settings.

use std::ffi::OsString;

use super::File;
use super::storage::{Mode, Name, Storage};
use super::together::{agree, agree_on, on_one_rank};
use crate::prelude::*;

pub fn file_open(
    comm: Comm,
    name: OsString,
    amode: i32,
    mut hints: Info,
    opened: Out<File>,
) -> Result<()> {
    opened.set_null(HandleKind::File);
    ensure!(
        !comm.is_inter(),
        Comm,
        "a file cannot be opened on an intercommunicator"
    );
    let mode = agree_on(&comm, Mode::new(amode), "amode", amode.into())?;
    let comm = comm.private_copy()?;
    let mut first = None;
    let start = on_one_rank(&comm, 0, || {
        let storage = first.insert(Storage::open(&name, mode, &hints, true)?);
        Ok(if mode.has(constants::MODE_APPEND) {
            storage.size()? as i64
        } else {
            0
        })
    })?;
    if comm.rank() == 0 && start > 0 {
        comm.daemon().swap(comm.context(), start);
    }
    let storage = agree(
        &comm,
        first.map_or_else(|| Storage::open(&name, mode, &hints, false), Ok),
    )?;
    // A name too long for an info value is left out.
    hints.set("filename", &name.to_string_lossy()).ok();
    opened.set(File::new(comm, storage, mode, hints, start));
    Ok(())
}

pub fn file_close(handle: Out<Handle<File>>) -> Result<()> {
    let file = handle.get()?.get()?;
    let (comm, idle) = (&file.comm, file.state().split.is_none());
    ensure!(idle, Io, "a split collective on the file has not ended");
    agree(comm, Ok(()))?;
    if comm.rank() == 0 {
        comm.daemon().drop_counter(comm.context());
    }
    if file.mode.has(constants::MODE_DELETE_ON_CLOSE) {
        on_one_rank(comm, 0, || match file.storage.name.delete() {
            // Each rank may have opened the same file by itself.
            Err(error) if error.class != ErrorClass::NoSuchFile => Err(error),
            _ => Ok(0),
        })?;
    }
    handle.get()?.remove()?;
    handle.set(Handle::NULL);
    Ok(())
}

pub fn file_delete(name: OsString, _: Info) -> Result<()> {
    Name::new(&name)?.delete()
}

fn resize(file: &File, size: u64, action: fn(&Storage, u64) -> Result<()>) -> Result<()> {
    let permitted = file.ensure_writable().and(file.ensure_seekable());
    agree_on(&file.comm, permitted, "size", size as i64)?;
    on_one_rank(&file.comm, 0, || action(&file.storage, size).map(|()| 0)).map(drop)
}

pub fn file_set_size(file: File, size: u64) -> Result<()> {
    resize(&file, size, Storage::set_size)
}

pub fn file_preallocate(file: File, size: u64) -> Result<()> {
    resize(&file, size, Storage::preallocate)
}

pub fn file_get_size(file: File, size: Out<u64>) -> Result<()> {
    size.set(file.storage.size()?);
    Ok(())
}

pub fn file_sync(file: File) -> Result<()> {
    let outcome = if file.mode.can_write() {
        file.storage.sync()
    } else {
        Ok(())
    };
    agree(&file.comm, outcome)
}

pub fn file_get_group(file: File, group: Out<Group>) -> Result<()> {
    group.set(file.comm.group().clone());
    Ok(())
}

pub fn file_get_amode(file: File, amode: Out<i32>) -> Result<()> {
    amode.set(file.mode.0);
    Ok(())
}

pub fn file_set_info(file: File, hints: Info) -> Result<()> {
    file.state().hints.merge(&hints);
    Ok(())
}

pub fn file_get_info(file: File, hints: Out<Info>) -> Result<()> {
    hints.set(file.state().hints.clone());
    Ok(())
}

pub fn file_set_atomicity(file: File, atomic: bool) -> Result<()> {
    agree_on(&file.comm, Ok(()), "flag", atomic.into())?;
    file.state().atomic = atomic;
    Ok(())
}

pub fn file_get_atomicity(file: File, atomic: Out<bool>) -> Result<()> {
    atomic.set(file.state().atomic);
    Ok(())
}
