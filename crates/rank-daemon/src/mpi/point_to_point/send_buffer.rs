//! The buffers that a program attaches for buffered sends.
//!
//! Every send copies its data when it is posted, so the memory is never touched and there is never
//! anything to flush. A buffered send still fails unless its message would fit.

use std::collections::BTreeMap;
use std::sync::Mutex;

use smpi_mpi_core::{ErrorClass, Result, ensure};

use crate::mpi::{Comm, ErrhandlerSlot, Request, Session, Status, lock};

/// Ordered by how much it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SendBuffer {
    /// The address is only handed back.
    Fixed {
        size: usize,
        address: usize,
    },
    Automatic,
}

#[derive(Clone)]
pub enum BufferOwner {
    Process,
    Session(Session),
    Comm(Comm),
}

/// The buffers that serve every communicator: each session's by its serial, and the process's.
static SHARED: Mutex<BTreeMap<Option<u64>, Option<SendBuffer>>> = Mutex::new(BTreeMap::new());

impl BufferOwner {
    pub fn attach(&self, buffer: SendBuffer) -> Result<()> {
        self.with_place(|place| {
            ensure!(place.is_none(), Buffer, "a buffer is attached already");
            *place = Some(buffer);
            Ok(())
        })
    }

    pub fn detach(&self) -> Option<SendBuffer> {
        self.with_place(Option::take)
    }

    /// The request is complete from the start.
    pub fn iflush(&self) -> Request<'static> {
        let slot = match self {
            Self::Process => ErrhandlerSlot::fallback(),
            Self::Session(session) => session.errhandler_slot().clone(),
            Self::Comm(comm) => comm.errhandler_slot().clone(),
        };
        Request::done(slot, Status::EMPTY)
    }

    fn with_place<R>(&self, action: impl FnOnce(&mut Option<SendBuffer>) -> R) -> R {
        let key = match self {
            Self::Comm(comm) => return action(&mut lock(comm.send_buffer())),
            Self::Session(session) => Some(session.serial()),
            Self::Process => None,
        };
        let mut shared = lock(&SHARED);
        let result = action(shared.entry(key).or_default());
        shared.retain(|_, buffer| buffer.is_some());
        result
    }
}

pub(super) fn ensure_room(comm: &Comm, bytes: usize) -> Result<()> {
    let own = *lock(comm.send_buffer());
    match own.or_else(|| lock(&SHARED).values().copied().max().flatten()) {
        None => Err(ErrorClass::Buffer.because("no buffer is attached for buffered sends")),
        Some(SendBuffer::Fixed { size, .. }) if bytes > size => Err(ErrorClass::Buffer.because(
            format!("a message of {bytes} bytes does not fit the attached buffer of {size}"),
        )),
        Some(_) => Ok(()),
    }
}
