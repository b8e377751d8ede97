//! Files.

use std::ffi::OsString;

use smpi_mpi_core::datatype::Predefined;
use smpi_rank_daemon::mpi::{Amode, Datarep, FileAccess, FileView, Whence};

use super::prelude::*;
use crate::handle::with_handle;

pub fn file_open(
    comm: Comm,
    name: OsString,
    amode: i32,
    hints: Info,
    opened: Out<File>,
) -> Result<()> {
    opened.set_null(HandleKind::File);
    opened.set(File::open(&comm, name, Amode(amode), &hints)?);
    Ok(())
}

pub fn file_close(file: Out<Handle<File>>) -> Result<()> {
    file.free_with(File::close)
}

pub fn file_delete(name: OsString, _: Info) -> Result<()> {
    File::delete(name)
}

pub fn file_set_size(file: File, size: u64) -> Result<()> {
    file.set_size(size)
}

pub fn file_preallocate(file: File, size: u64) -> Result<()> {
    file.preallocate(size)
}

pub fn file_get_size(file: File, size: Out<u64>) -> Result<()> {
    size.set(file.size()?);
    Ok(())
}

pub fn file_sync(file: File) -> Result<()> {
    file.sync()
}

pub fn file_get_group(file: File, group: Out<Group>) -> Result<()> {
    group.set(file.group().clone());
    Ok(())
}

pub fn file_get_amode(file: File, amode: Out<i32>) -> Result<()> {
    amode.set(file.amode().0);
    Ok(())
}

pub fn file_set_info(file: File, hints: Info) -> Result<()> {
    file.add_hints(&hints);
    Ok(())
}

pub fn file_get_info(file: File, hints: Out<Info>) -> Result<()> {
    hints.set(file.hints());
    Ok(())
}

pub fn file_set_atomicity(file: File, is_atomic: bool) -> Result<()> {
    file.set_atomic(is_atomic)
}

pub fn file_get_atomicity(file: File, is_atomic: Out<bool>) -> Result<()> {
    is_atomic.set(file.is_atomic());
    Ok(())
}

pub fn file_set_view(
    file: File,
    displacement: i64,
    etype: Datatype,
    filetype: Datatype,
    representation: String,
    hints: Info,
) -> Result<()> {
    let displacement =
        Some(displacement).filter(|&it| it != constants::DISPLACEMENT_CURRENT.into());
    file.set_view(
        FileView {
            displacement,
            etype,
            filetype,
            representation,
        },
        &hints,
    )
}

pub fn file_get_view(
    file: File,
    displacement: Out<i64>,
    etype: Out<Datatype>,
    filetype: Out<Datatype>,
    representation: TextOut,
) -> Result<()> {
    let view = file.view();
    representation.set(&view.representation)?;
    displacement.set(
        view.displacement
            .unwrap_or(constants::DISPLACEMENT_CURRENT.into()),
    );
    etype.set(view.etype);
    filetype.set(view.filetype);
    Ok(())
}

pub fn file_get_type_extent(file: File, datatype: Datatype, extent: Out<i64>) -> Result<()> {
    extent.set(file.type_extent(&datatype)?);
    Ok(())
}

pub fn file_get_byte_offset(file: File, offset: i64, displacement: Out<i64>) -> Result<()> {
    displacement.set(file.byte_offset(offset)?);
    Ok(())
}

impl Decode for Whence {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        match i32::try_from(value) {
            Ok(constants::SEEK_SET) => Ok(Self::Start),
            Ok(constants::SEEK_CUR) => Ok(Self::Current),
            Ok(constants::SEEK_END) => Ok(Self::End),
            _ => Err(parameter.refuse(value, "MPI_SEEK_SET, _CUR or _END")),
        }
    }
}

pub fn file_seek(file: File, offset: i64, whence: Whence) -> Result<()> {
    file.seek(offset, whence)
}

pub fn file_seek_shared(file: File, offset: i64, whence: Whence) -> Result<()> {
    file.seek_shared(offset, whence)
}

pub fn file_get_position(file: File, offset: Out<i64>) -> Result<()> {
    offset.set(file.position()?);
    Ok(())
}

pub fn file_get_position_shared(file: File, offset: Out<i64>) -> Result<()> {
    offset.set(file.shared_position()?);
    Ok(())
}

pub const INDEPENDENT: bool = false;
pub const COLLECTIVE: bool = true;

/// The buffer of a read or of a write.
pub trait Direction: Param {
    fn access(self, file: &File, position: Position) -> FileAccess<'_>;
}

pub type Read = BufferMut;
pub type Write = Buffer;

impl Direction for Read {
    fn access(self, file: &File, position: Position) -> FileAccess<'_> {
        file.read(position, self)
    }
}

impl Direction for Write {
    fn access(self, file: &File, position: Position) -> FileAccess<'_> {
        file.write(position, self)
    }
}

/// An access's last argument, which the call that begins a split collective lacks.
pub struct AccessEnding(Option<Ending>);

impl Param for AccessEnding {
    fn from_args(args: Args) -> Result<Self> {
        (!args.remaining().is_empty())
            .then(|| args.get(0))
            .transpose()
            .map(Self)
    }
}

pub fn at_pointer<D: Direction, const IS_COLLECTIVE: bool>(
    position: Position,
) -> impl Fn(File, D, AccessEnding) -> Result<()> {
    move |file, buffer, AccessEnding(ending)| {
        let access = buffer.access(&file, position);
        let access = if IS_COLLECTIVE {
            access.collective()
        } else {
            access
        };
        match ending {
            Some(Ending::Blocking(status)) => status.set(&access.run()?),
            Some(Ending::Nonblocking(request)) => request.set(access.start()?),
            None => access.begin_split()?,
        }
        Ok(())
    }
}

pub fn at_offset<D: Direction, const IS_COLLECTIVE: bool>(
    file: File,
    offset: i64,
    buffer: D,
    ending: AccessEnding,
) -> Result<()> {
    at_pointer::<D, IS_COLLECTIVE>(Position::Offset(offset))(file, buffer, ending)
}

pub fn end_split(file: File, _: Ignored, status: StatusPlace) -> Result<()> {
    status.set(&file.end_split()?);
    Ok(())
}

pub fn register_datarep(
    name: String,
    read: Callback,
    write: Callback,
    extent: Callback,
    extra_state: i64,
) -> Result<()> {
    Datarep::check_name(&name)?;
    let extent = extent.required()?;
    let convert =
        move |function: Callback, buffer: &mpi::Buffer, scalars: u64, stored: &mut [u8]| {
            let (memory, stored) = (
                buffer.address() as i64,
                stored.as_mut_ptr().expose_provenance() as i64,
            );
            with_handle(buffer.datatype(), |datatype| {
                let mut arguments = [memory, datatype, scalars as i64, stored, 0, extra_state];
                // SAFETY: a conversion is given a buffer and file bytes that have room for its scalars.
                unsafe { function.call(&mut arguments) }
            })
        };
    let mut datarep = Datarep {
        name,
        read: None,
        write: None,
        extent: Box::new(move |scalar: Predefined| {
            let mut arguments = [scalar.code().into(), 0, extra_state];
            // SAFETY: an extent function takes no buffer.
            unsafe { extent.call(&mut arguments) }.map(|()| arguments[1])
        }),
        max_scalars: read.max_count() as u64,
    };
    if !read.is(constants::CONVERSION_FN_NULL) {
        datarep.read = Some(Box::new(move |buffer, scalars, stored| {
            convert(read, buffer.as_buffer(), scalars, stored)
        }));
    }
    if !write.is(constants::CONVERSION_FN_NULL) {
        datarep.write = Some(Box::new(move |buffer, scalars, stored| {
            convert(write, buffer, scalars, stored)
        }));
    }
    datarep.register()
}
