//! Control variables. All are read-only, since the ranks and the coordinator must agree on them.

use smpi_mpi_core::datatype::Predefined;

use super::catalogue::{CONTROL, PACINGS, Setting};
use super::query::entry;
use super::refusal;
use crate::buffer::Buffer;
use crate::prelude::*;

/// What an `MPI_T_cvar_handle` refers to.
#[derive(Clone, Copy)]
pub struct Control(&'static Setting);

impl Object for Control {
    const KIND: HandleKind = HandleKind::Tool;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<Control> = Registry::new();
        &REGISTRY
    }
}

impl Setting {
    pub(super) fn datatype(&self) -> Predefined {
        match self {
            Self::Number(_) => Predefined::UnsignedLongLong,
            Self::Pacing => Predefined::Int,
        }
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

/// A process learns its settings when it joins the job.
pub fn t_cvar_read(handle: Result<Control>, address: Address) -> Result<()> {
    let Control(setting) = handle.map_err(bad_handle)?;
    let daemon = Daemon::get().ok_or_else(|| refusal(constants::T_ERR_NOT_ACCESSIBLE))?;
    let (settings, value) = (
        daemon.settings(),
        Buffer::new(address, 1, setting.datatype().into())?,
    );
    match setting {
        Setting::Number(read) => value.unpack(&read(&settings).to_ne_bytes()),
        Setting::Pacing => {
            let index = PACINGS
                .iter()
                .position(|(_, pacing)| *pacing == settings.pacing);
            value.unpack(&(index.expect("all are listed") as i32).to_ne_bytes())
        }
    }
}

pub fn t_cvar_write(handle: Result<Control>) -> Result<()> {
    handle.map_err(bad_handle)?;
    Err(refusal(constants::T_ERR_CVAR_SET_NEVER))
}
