//! Reading and writing. The data moves within the call that starts an access; a collective access
//! then ends with a barrier.

use std::sync::Arc;

use smpi_mpi_core::{ErrorClass, Result, ensure};

use super::File;
use super::agreement::{self, on_one_rank, running_total};
use super::view::CurrentView;
use crate::RequestId;
use crate::mpi::check::{self, Lease};
use crate::mpi::lifecycle::enter;
use crate::mpi::{Buffer, BufferMut, Request, Status};

/// Native data moves in pieces of this size, so that it is never held twice.
const PIECE: usize = 1 << 20;

/// Where an access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// In etypes from the start of the view.
    Offset(i64),
    /// At this rank's own file pointer.
    Individual,
    /// At the pointer that all ranks share. A collective access takes the ranks in order.
    Shared,
}

/// A read or a write that has not started.
#[must_use = "an access does nothing until it is run, started or begun"]
pub struct FileAccess<'a> {
    file: &'a File,
    position: Position,
    data: Data<'a>,
    is_collective: bool,
}

enum Data<'a> {
    Read(BufferMut<'a>),
    Write(Buffer<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Blocking,
    Nonblocking,
    Split,
}

/// What an access amounts to under the file's view.
struct Checked {
    view: Arc<CurrentView>,
    /// The bytes that the data takes in the file.
    stored: u64,
    etypes: i64,
}

impl File {
    pub fn read<'a>(
        &'a self,
        position: Position,
        buffer: impl Into<BufferMut<'a>>,
    ) -> FileAccess<'a> {
        self.access(position, Data::Read(buffer.into()))
    }

    pub fn write<'a>(
        &'a self,
        position: Position,
        buffer: impl Into<Buffer<'a>>,
    ) -> FileAccess<'a> {
        self.access(position, Data::Write(buffer.into()))
    }

    /// Ends what [`FileAccess::begin_split`] began.
    pub fn end_split(&self) -> Result<Status> {
        let _call = enter("MPI_File_read_all_end")?;
        let begun = self.state().split.take();
        let (barrier, status, lease) =
            begun.ok_or_else(|| ErrorClass::Io.because("no split collective has begun"))?;
        lease.into_iter().for_each(|lease| lease.end());
        agreement::finish(self.comm(), barrier)?;
        Ok(status)
    }

    fn access<'a>(&'a self, position: Position, data: Data<'a>) -> FileAccess<'a> {
        FileAccess {
            file: self,
            position,
            data,
            is_collective: false,
        }
    }
}

impl FileAccess<'_> {
    /// Makes it an access that all the file's ranks make together.
    pub fn collective(mut self) -> Self {
        self.is_collective = true;
        self
    }

    /// The blocking form.
    pub fn run(mut self) -> Result<Status> {
        self.lease(false);
        Ok(self.carry_out(Form::Blocking)?.0)
    }

    /// The nonblocking form. The data has moved when this returns.
    pub fn start(mut self) -> Result<Request<'static>> {
        let slot = self.file.errhandler_slot().clone();
        let (status, barrier) = self.carry_out(Form::Nonblocking)?;
        let request = match barrier {
            Some(barrier) => Request::new(barrier, slot, move |_| Ok(status)).of_collective(),
            None => Request::done(slot, status),
        };
        Ok(request.holding(self.lease(true)))
    }

    /// The split form, which is always collective. A file has one at a time.
    pub fn begin_split(mut self) -> Result<()> {
        self.is_collective = true;
        let (status, barrier) = self.carry_out(Form::Split)?;
        let lease = self.lease(true);
        self.file.state().split = barrier.map(|barrier| (barrier, status, lease));
        Ok(())
    }

    /// Returns the barrier too, if it is still to be waited for.
    fn carry_out(&mut self, form: Form) -> Result<(Status, Option<RequestId>)> {
        let _call = enter(if self.is_write() {
            "MPI_File_write"
        } else {
            "MPI_File_read"
        })?;
        if self.position != Position::Shared {
            self.file.ensure_seekable()?;
        }
        let checked = self.check(form);
        let offset = self.claim_offset(checked.as_ref().ok().map(|checked| checked.etypes))?;
        let moved = checked.and_then(|checked| self.transfer(&checked, offset));

        // A rank whose access failed still joins the barrier, or the others would wait for ever.
        let comm = self.file.comm();
        let start = || agreement::start_barrier(comm, form == Form::Blocking);
        let mut barrier = self.is_collective.then(start).transpose()?;
        if let Some(barrier) = barrier.take_if(|_| moved.is_err() || form == Form::Blocking) {
            agreement::finish(comm, barrier)?;
        }
        let status = Status {
            bytes: moved? as u64,
            ..Status::EMPTY
        };
        Ok((status, barrier))
    }

    fn lease(&self, lasts: bool) -> Option<Box<Lease>> {
        match &self.data {
            Data::Read(buffer) => check::lease([], [buffer.as_buffer()], |_| lasts),
            Data::Write(buffer) => check::lease([buffer], [], |_| lasts),
        }
    }

    fn is_write(&self) -> bool {
        matches!(self.data, Data::Write(_))
    }

    fn check(&self, form: Form) -> Result<Checked> {
        let layout = match &self.data {
            Data::Write(buffer) => self.file.ensure_writable().map(|()| buffer.layout())?,
            Data::Read(buffer) => {
                let can_read = self.file.amode().can_read();
                ensure!(can_read, Access, "the file was opened with MPI_MODE_WRONLY");
                buffer.as_buffer().layout()
            }
        };
        ensure!(
            form != Form::Split || self.file.state().split.is_none(),
            Io,
            "another split collective on the file has not ended"
        );
        let view = self.file.current_view();
        let stored = view.representation.size_of(layout)?;
        let etypes = view.layout.etypes_in(stored)?;
        Ok(Checked {
            view,
            stored,
            etypes,
        })
    }

    /// Finds where the access starts, and moves its file pointer past it. `etypes` is `None` for an
    /// access that was refused, which still takes part in what is collective.
    fn claim_offset(&self, etypes: Option<i64>) -> Result<i64> {
        let (file, own) = (self.file, etypes.unwrap_or(0));
        Ok(match self.position {
            Position::Offset(offset) => offset,
            Position::Individual => {
                let pointer = &mut file.state().pointer;
                std::mem::replace(pointer, pointer.saturating_add(own))
            }
            Position::Shared if self.is_collective => {
                let (total, last) = (running_total(file.comm(), own)?, file.comm().size() - 1);
                on_one_rank(file.comm(), last, || Ok(file.advance_shared(total)))? + total - own
            }
            Position::Shared => etypes.map_or(0, |own| file.advance_shared(own)),
        })
    }

    /// Returns the bytes of the buffer that were transferred.
    fn transfer(&mut self, checked: &Checked, offset: i64) -> Result<usize> {
        let (file, is_write) = (self.file, self.is_write());
        let (view, representation) = (&checked.view.layout, &checked.view.representation);
        let (storage, position) = (&file.0.storage, view.position_of(offset)?);
        match &mut self.data {
            data if representation.is_native() => {
                file.guarded(is_write, || file.transfer_native(checked, data, position))
            }
            Data::Write(buffer) => {
                let stored = representation.encode(buffer)?;
                file.guarded(is_write, || storage.write(view, position, &stored))?;
                Ok(buffer.size())
            }
            Data::Read(buffer) => {
                let read = || storage.read(view, position, checked.stored as usize);
                representation.decode(&mut file.guarded(is_write, read)?, buffer)
            }
        }
    }
}

impl File {
    fn guarded<T>(&self, is_write: bool, action: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.is_atomic() {
            true => self.0.storage.atomically(is_write, action),
            false => action(),
        }
    }

    fn transfer_native(&self, checked: &Checked, data: &Data, position: u64) -> Result<usize> {
        let (storage, view, size) = (
            &self.0.storage,
            &checked.view.layout,
            checked.stored as usize,
        );
        for start in (0..size).step_by(PIECE) {
            let (position, length) = (position + start as u64, PIECE.min(size - start));
            match data {
                Data::Write(buffer) => {
                    storage.write(
                        view,
                        position,
                        &buffer.region().pack_part(start..start + length)?,
                    )?;
                }
                Data::Read(buffer) => {
                    let piece = storage.read(view, position, length)?;
                    buffer.region().unpack_at(start, &piece)?;
                    if piece.len() < length {
                        return Ok(start + piece.len());
                    }
                }
            }
        }
        Ok(size)
    }
}
