//! What an `MPI_File` handle refers to.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};

use smpi_mpi_core::datatype::{Predefined, View};
use smpi_rank_daemon::RequestId;

use super::representation::Representation;
use super::storage::{Mode, Storage};
use crate::buffer::Datatype;
use crate::handle::lock;
use crate::prelude::*;

#[derive(Clone)]
pub struct File(Arc<OpenFile>);

pub struct OpenFile {
    /// Private to the file. The coordinator keeps the shared pointer under its context.
    pub(super) comm: Comm,
    pub(super) storage: Storage,
    pub(super) mode: Mode,
    pub(super) blame: Blame,
    state: Mutex<State>,
}

/// What `MPI_File_set_view` sets.
pub(super) struct Lens {
    pub view: View,
    pub etype: Datatype,
    pub filetype: Datatype,
    pub representation: Representation,
}

pub(super) struct State {
    pub lens: Arc<Lens>,
    /// The individual file pointer, in etypes.
    pub pointer: i64,
    pub atomic: bool,
    pub hints: Info,
    /// A split collective that has begun: its barrier, and the status for its end.
    pub split: Option<(RequestId, Status)>,
}

impl File {
    pub(super) fn new(comm: Comm, storage: Storage, mode: Mode, hints: Info, pointer: i64) -> Self {
        let lens = Arc::new(Lens {
            view: View::default(),
            etype: Predefined::Byte.into(),
            filetype: Predefined::Byte.into(),
            representation: Representation::Native,
        });
        let state = Mutex::new(State {
            lens,
            pointer,
            atomic: false,
            hints,
            split: None,
        });
        let blame = Blame::new(HandleKind::File, Blame::null_file().errhandler());
        Self(Arc::new(OpenFile {
            comm,
            storage,
            mode,
            blame,
            state,
        }))
    }
}

impl OpenFile {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub(super) fn lens(&self) -> Arc<Lens> {
        self.state().lens.clone()
    }

    /// Moves the shared pointer, and returns where it was.
    pub(super) fn advance_shared(&self, etypes: i64) -> i64 {
        self.comm.daemon().fetch_add(self.comm.context(), etypes)
    }

    /// Sets the shared pointer, and returns where it was.
    pub(super) fn replace_shared(&self, offset: i64) -> i64 {
        self.comm.daemon().swap(self.comm.context(), offset)
    }

    pub(super) fn ensure_writable(&self) -> Result<()> {
        ensure!(
            self.mode.can_write(),
            ReadOnly,
            "the file was opened with MPI_MODE_RDONLY"
        );
        Ok(())
    }

    pub(super) fn ensure_seekable(&self) -> Result<()> {
        ensure!(
            !self.mode.has(constants::MODE_SEQUENTIAL),
            UnsupportedOperation,
            "the file was opened with MPI_MODE_SEQUENTIAL, so only the shared pointer can be used"
        );
        Ok(())
    }
}

impl Deref for File {
    type Target = OpenFile;

    fn deref(&self) -> &OpenFile {
        &self.0
    }
}

impl Object for File {
    const KIND: HandleKind = HandleKind::File;

    fn registry() -> &'static Registry<Self> {
        static REGISTRY: Registry<File> = Registry::new();
        &REGISTRY
    }

    fn blame(&self) -> Option<&Blame> {
        Some(&self.0.blame)
    }
}
