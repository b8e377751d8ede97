//! Control variables.

use smpi_mpi_core::datatype::Predefined;
use smpi_rank_daemon::mpi::tool::{CONTROL, Setting};

use super::query::entry;
use super::refusal;
use crate::api::prelude::*;
use crate::handle::object;

/// What an `MPI_T_cvar_handle` refers to.
#[derive(Clone, Copy)]
pub struct Control(&'static Setting);

object!(Control, Tool);

pub(super) fn datatype_of(setting: &Setting) -> Predefined {
    match setting {
        Setting::Number(_) => Predefined::UnsignedLongLong,
        Setting::Pacing => Predefined::Int,
    }
}

pub(super) fn bad_handle(_: Error) -> Error {
    refusal(constants::T_ERR_INVALID_HANDLE)
}

pub fn t_cvar_handle_alloc(
    index: i64,
    _object: Ignored,
    handle: Out<Control>,
    count: Out<usize>,
) -> Result<()> {
    handle.set(Control(&entry(CONTROL, index)?.facts));
    count.set(1);
    Ok(())
}

pub fn t_cvar_handle_free(handle: Out<Handle<Control>>) -> Result<()> {
    handle.get().and_then(Handle::remove).map_err(bad_handle)?;
    handle.set(Handle::NULL);
    Ok(())
}

pub fn t_cvar_read(handle: Result<Control>, address: Address) -> Result<()> {
    let Control(setting) = handle.map_err(bad_handle)?;
    let value = setting
        .read()
        .ok_or_else(|| refusal(constants::T_ERR_NOT_ACCESSIBLE))?;
    // SAFETY: the buffer holds one item of the variable's datatype.
    let mut buffer: BufferMut = unsafe { address.buffer(0, 1, datatype_of(setting).into()) }?;
    buffer.unpack(&value.to_le_bytes()[..buffer.size()])
}

pub fn t_cvar_write(handle: Result<Control>) -> Result<()> {
    handle.map_err(bad_handle)?;
    Err(refusal(constants::T_ERR_CVAR_SET_NEVER))
}
