//! Views and file pointers.

use std::sync::Arc;

use smpi_mpi_core::datatype::View;

use super::File;
use super::object::Lens;
use super::representation::Representation;
use super::together::{agree, agree_on, on_one_rank};
use crate::buffer::Datatype;
use crate::prelude::*;

pub fn file_set_view(
    file: File,
    displacement: i64,
    etype: Datatype,
    filetype: Datatype,
    representation: String,
    hints: Info,
) -> Result<()> {
    let current = displacement == constants::DISPLACEMENT_CURRENT.into();
    let prepare = || {
        ensure!(
            !current || file.mode.has(constants::MODE_SEQUENTIAL),
            Arg,
            "MPI_DISPLACEMENT_CURRENT needs a file opened with MPI_MODE_SEQUENTIAL"
        );
        etype.ensure_committed()?;
        filetype.ensure_committed()?;
        let representation = Representation::named(&representation)?;
        let view = View::new(
            if current { 0 } else { displacement },
            &representation.in_file(&etype)?,
            representation.in_file(&filetype)?,
            file.mode.can_write(),
        )?;
        Ok(Lens {
            view,
            etype,
            filetype,
            representation,
        })
    };
    let mut lens = agree(&file.comm, prepare())?;
    let shared = on_one_rank(&file.comm, 0, || Ok(file.replace_shared(0)))?;
    if current {
        lens.view.displacement = file.lens().view.byte_offset(shared)?;
    }
    let mut state = file.state();
    (state.lens, state.pointer) = (Arc::new(lens), 0);
    state.hints.merge(&hints);
    Ok(())
}

pub fn file_get_view(
    file: File,
    displacement: Out<i64>,
    etype: Out<Datatype>,
    filetype: Out<Datatype>,
    representation: TextOut,
) -> Result<()> {
    let lens = file.lens();
    representation.set(lens.representation.name())?;
    displacement.set(lens.view.displacement);
    etype.set(Datatype::committed(&lens.etype));
    filetype.set(Datatype::committed(&lens.filetype));
    Ok(())
}

pub fn file_get_type_extent(file: File, datatype: Datatype, extent: Out<i64>) -> Result<()> {
    extent.set(file.lens().representation.in_file(&datatype)?.extent());
    Ok(())
}

pub fn file_get_byte_offset(file: File, offset: i64, displacement: Out<i64>) -> Result<()> {
    displacement.set(file.lens().view.byte_offset(offset)?);
    Ok(())
}

fn sought(file: &File, offset: i64, whence: i32, current: impl FnOnce() -> i64) -> Result<i64> {
    file.ensure_seekable()?;
    let origin = match whence {
        constants::SEEK_SET => 0,
        constants::SEEK_CUR => current(),
        constants::SEEK_END => file.lens().view.end_of(file.storage.size()?)?,
        _ => {
            let cause = format!("whence is {whence}, but must be MPI_SEEK_SET, _CUR or _END");
            return Err(ErrorClass::Arg.because(cause));
        }
    };
    let target = origin.checked_add(offset).filter(|&target| target >= 0);
    target.ok_or_else(|| {
        ErrorClass::Arg.because(format!("{offset} etypes from {origin} is outside the view"))
    })
}

pub fn file_seek(file: File, offset: i64, whence: i32) -> Result<()> {
    let target = sought(&file, offset, whence, || file.state().pointer)?;
    file.state().pointer = target;
    Ok(())
}

pub fn file_seek_shared(file: File, offset: i64, whence: i32) -> Result<()> {
    agree_on(&file.comm, Ok(()), "offset", offset)?;
    let seek = || {
        let target = sought(&file, offset, whence, || file.advance_shared(0))?;
        Ok(file.replace_shared(target))
    };
    on_one_rank(&file.comm, 0, seek).map(drop)
}

pub fn file_get_position(file: File, offset: Out<i64>) -> Result<()> {
    file.ensure_seekable()?;
    offset.set(file.state().pointer);
    Ok(())
}

pub fn file_get_position_shared(file: File, offset: Out<i64>) -> Result<()> {
    offset.set(file.advance_shared(0));
    Ok(())
}
