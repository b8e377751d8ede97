//! Reading and writing. The data moves within the call that starts an access; a collective access
//! then ends with a barrier.

use std::sync::Arc;

use super::File;
use super::object::Lens;
use super::together::{self, on_one_rank, running_total};
use crate::api::request::Request;
use crate::buffer::Buffer;
use crate::prelude::*;
use crate::table::Kind;

pub const READ: bool = false;
pub const WRITE: bool = true;
pub const ALONE: bool = false;
pub const TOGETHER: bool = true;

/// Native data moves in pieces of this size, so that it is never held twice.
const PIECE: usize = 1 << 20;

/// How the call reports its result, as told by its last argument.
pub enum Ending {
    Blocking(StatusPlace),
    Nonblocking(Out<Request>),
    Split,
}

impl Param for Ending {
    fn from_args(args: Args) -> Result<Self> {
        Ok(match args.remaining().first().map(|last| last.kind) {
            Some(Kind::Status) => Self::Blocking(args.get(0)?),
            Some(_) => Self::Nonblocking(args.get(0)?),
            None => Self::Split,
        })
    }
}

struct Access<'a> {
    file: &'a File,
    buffer: &'a Buffer,
    writing: bool,
    lens: Arc<Lens>,
    /// The bytes that the data takes in the file.
    stored: u64,
    etypes: i64,
}

impl<'a> Access<'a> {
    fn new(file: &'a File, buffer: &'a Buffer, writing: bool, ending: &Ending) -> Result<Self> {
        if writing {
            file.ensure_writable()?;
        }
        ensure!(
            writing || file.mode.can_read(),
            Access,
            "the file was opened with MPI_MODE_WRONLY"
        );
        ensure!(
            !matches!(ending, Ending::Split) || file.state().split.is_none(),
            Io,
            "another split collective on the file has not ended"
        );
        let lens = file.lens();
        let stored = lens.representation.size_of(buffer.layout())?;
        let etypes = lens.view.etypes_in(stored)?;
        Ok(Self {
            file,
            buffer,
            writing,
            lens,
            stored,
            etypes,
        })
    }

    /// Returns the bytes of the buffer that were transferred.
    fn run_at(&self, offset: i64) -> Result<usize> {
        let Lens {
            view,
            representation,
            ..
        } = &*self.lens;
        let (storage, position) = (&self.file.storage, view.position_of(offset)?);
        if representation.is_native() {
            self.guarded(|| self.run_native(position))
        } else if self.writing {
            let stored = representation.encode(self.buffer)?;
            self.guarded(|| storage.write(view, position, &stored))?;
            Ok(self.buffer.size())
        } else {
            let stored = self.guarded(|| storage.read(view, position, self.stored as usize))?;
            representation.decode(stored, self.buffer)
        }
    }

    fn guarded<T>(&self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let atomic = self.file.state().atomic;
        match atomic {
            true => self.file.storage.atomically(self.writing, action),
            false => action(),
        }
    }

    fn run_native(&self, position: u64) -> Result<usize> {
        let (storage, view, size) = (&self.file.storage, &self.lens.view, self.buffer.size());
        for start in (0..size).step_by(PIECE) {
            let (position, length) = (position + start as u64, PIECE.min(size - start));
            if self.writing {
                let mut piece = Vec::new();
                self.buffer
                    .pack_part_onto(start..start + length, &mut piece);
                storage.write(view, position, &piece)?;
            } else {
                let piece = storage.read(view, position, length)?;
                self.buffer.unpack_at(start, &piece)?;
                if piece.len() < length {
                    return Ok(start + piece.len());
                }
            }
        }
        Ok(size)
    }
}

/// A rank whose access failed still joins the barrier, or the others would wait for ever.
fn conclude(file: &File, outcome: Result<usize>, collective: bool, ending: Ending) -> Result<()> {
    let blocking = outcome.is_err() || matches!(ending, Ending::Blocking(_));
    let start = || together::start_barrier(&file.comm, matches!(ending, Ending::Blocking(_)));
    let barrier = collective.then(start).transpose()?;
    if let Some(barrier) = barrier.filter(|_| blocking) {
        together::finish(&file.comm, barrier)?;
    }
    let status = Status {
        bytes: outcome? as u64,
        ..Status::EMPTY
    };
    match ending {
        Ending::Blocking(place) => place.set(&status),
        Ending::Split => file.state().split = barrier.map(|barrier| (barrier, status)),
        Ending::Nonblocking(request) => request.set(match barrier {
            Some(barrier) => Request::new(barrier, file.blame.clone(), move |_| Ok(status)),
            None => Request::done(file.blame.clone(), Ok(status)),
        }),
    }
    Ok(())
}

pub fn at_offset<const WRITING: bool, const COLLECTIVE: bool>(
    file: File,
    offset: i64,
    buffer: Buffer,
    ending: Ending,
) -> Result<()> {
    file.ensure_seekable()?;
    let access = Access::new(&file, &buffer, WRITING, &ending);
    conclude(
        &file,
        access.and_then(|access| access.run_at(offset)),
        COLLECTIVE,
        ending,
    )
}

pub fn at_own_pointer<const WRITING: bool, const COLLECTIVE: bool>(
    file: File,
    buffer: Buffer,
    ending: Ending,
) -> Result<()> {
    file.ensure_seekable()?;
    let outcome = Access::new(&file, &buffer, WRITING, &ending).and_then(|access| {
        let mut state = file.state();
        let offset = state.pointer;
        state.pointer = offset.saturating_add(access.etypes);
        drop(state);
        access.run_at(offset)
    });
    conclude(&file, outcome, COLLECTIVE, ending)
}

pub fn at_shared_pointer<const WRITING: bool>(
    file: File,
    buffer: Buffer,
    ending: Ending,
) -> Result<()> {
    let access = Access::new(&file, &buffer, WRITING, &ending)?;
    conclude(
        &file,
        access.run_at(file.advance_shared(access.etypes)),
        ALONE,
        ending,
    )
}

pub fn in_rank_order<const WRITING: bool>(
    file: File,
    buffer: Buffer,
    ending: Ending,
) -> Result<()> {
    let access = Access::new(&file, &buffer, WRITING, &ending);
    let own = access.as_ref().map_or(0, |access| access.etypes);
    let total = running_total(&file.comm, own)?;
    let start = on_one_rank(&file.comm, file.comm.size() - 1, || {
        Ok(file.advance_shared(total))
    })?;
    let outcome = access.and_then(|access| access.run_at(start + total - own));
    conclude(&file, outcome, TOGETHER, ending)
}

pub fn end_split(file: File, _: Ignored, place: StatusPlace) -> Result<()> {
    let begun = file.state().split.take();
    let (barrier, status) =
        begun.ok_or_else(|| ErrorClass::Io.because("no split collective has begun"))?;
    together::finish(&file.comm, barrier)?;
    place.set(&status);
    Ok(())
}
