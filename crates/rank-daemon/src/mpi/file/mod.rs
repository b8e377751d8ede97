//! Files. Each rank reads and writes the real file itself; only agreement crosses the network.

mod access;
mod agreement;
mod amode;
mod representation;
mod storage;
mod view;

use std::ffi::OsStr;
use std::sync::{Arc, Mutex, MutexGuard};

use smpi_mpi_core::{ErrorClass, Group, Result, ensure};

pub use self::access::{FileAccess, Position};
use self::agreement::{agree, agree_on, on_one_rank};
pub use self::amode::Amode;
pub use self::representation::Datarep;
use self::storage::{Name, Storage};
use self::view::CurrentView;
pub use self::view::{FileView, Whence};
use super::check::Lease;
use super::lifecycle::enter;
use super::{Comm, ErrhandlerKind, ErrhandlerSlot, Info, Status, lock};
use crate::RequestId;

#[derive(Clone)]
pub struct File(Arc<Shared>);

struct Shared {
    /// Private to the file. The coordinator keeps the shared pointer under its context.
    comm: Comm,
    storage: Storage,
    amode: Amode,
    slot: ErrhandlerSlot,
    state: Mutex<State>,
}

struct State {
    view: Arc<CurrentView>,
    /// The individual file pointer, in etypes.
    pointer: i64,
    is_atomic: bool,
    hints: Info,
    /// A split collective that has begun: its barrier, the status for its end, and its buffer.
    split: Option<(RequestId, Status, Option<Box<Lease>>)>,
}

impl File {
    /// Collective.
    pub fn open(comm: &Comm, name: impl AsRef<OsStr>, amode: Amode, hints: &Info) -> Result<Self> {
        let (_call, name) = (enter("MPI_File_open")?, name.as_ref());
        ensure!(
            !comm.is_inter(),
            Comm,
            "a file cannot be opened on an intercommunicator"
        );
        agree_on(comm, amode.check(), "amode", amode.0.into())?;
        let comm = comm.private_copy()?;
        let mut first = None;
        let pointer = on_one_rank(&comm, 0, || {
            let storage = first.insert(Storage::open(name, amode, hints, true)?);
            Ok(if amode.has(Amode::APPEND) {
                storage.size()? as i64
            } else {
                0
            })
        })?;
        if comm.rank() == 0 && pointer > 0 {
            comm.daemon().swap(comm.context(), pointer);
        }
        let storage = first.map_or_else(|| Storage::open(name, amode, hints, false), Ok);
        let storage = agree(&comm, storage)?;

        let mut hints = hints.clone();
        // A name too long for an info value is left out.
        hints.set("filename", &name.to_string_lossy()).ok();
        let errhandler = ErrhandlerSlot::of_null_file().get();
        Ok(Self(Arc::new(Shared {
            comm,
            storage,
            amode,
            slot: ErrhandlerSlot::inheriting(ErrhandlerKind::File, errhandler),
            state: Mutex::new(State {
                view: Arc::default(),
                pointer,
                is_atomic: false,
                hints,
                split: None,
            }),
        })))
    }

    /// Collective.
    pub fn close(self) -> Result<()> {
        let (_call, comm) = (enter("MPI_File_close")?, self.comm());
        ensure!(
            self.state().split.is_none(),
            Io,
            "a split collective on the file has not ended"
        );
        agree(comm, Ok(()))?;
        if comm.rank() == 0 {
            comm.daemon().drop_counter(comm.context());
        }
        if self.amode().has(Amode::DELETE_ON_CLOSE) {
            on_one_rank(comm, 0, || match self.0.storage.name.delete() {
                // Each rank may have opened the same file by itself.
                Err(error) if error.class != ErrorClass::NoSuchFile => Err(error),
                _ => Ok(0),
            })?;
        }
        Ok(())
    }

    pub fn delete(name: impl AsRef<OsStr>) -> Result<()> {
        let _call = enter("MPI_File_delete")?;
        Name::new(name.as_ref())?.delete()
    }

    pub fn size(&self) -> Result<u64> {
        self.0.storage.size()
    }

    /// Collective.
    pub fn set_size(&self, size: u64) -> Result<()> {
        let _call = enter("MPI_File_set_size")?;
        self.resize(size, Storage::set_size)
    }

    /// Collective.
    pub fn preallocate(&self, size: u64) -> Result<()> {
        let _call = enter("MPI_File_preallocate")?;
        self.resize(size, Storage::preallocate)
    }

    /// Collective.
    pub fn sync(&self) -> Result<()> {
        let _call = enter("MPI_File_sync")?;
        let outcome = if self.amode().can_write() {
            self.0.storage.sync()
        } else {
            Ok(())
        };
        agree(self.comm(), outcome)
    }

    pub fn is_atomic(&self) -> bool {
        self.state().is_atomic
    }

    /// Collective.
    pub fn set_atomic(&self, is_atomic: bool) -> Result<()> {
        let _call = enter("MPI_File_set_atomicity")?;
        agree_on(self.comm(), Ok(()), "flag", is_atomic.into())?;
        self.state().is_atomic = is_atomic;
        Ok(())
    }

    pub fn group(&self) -> &Group {
        self.comm().group()
    }

    pub fn amode(&self) -> Amode {
        self.0.amode
    }

    pub fn hints(&self) -> Info {
        self.state().hints.clone()
    }

    pub fn add_hints(&self, hints: &Info) {
        self.state().hints.merge(hints);
    }

    pub fn errhandler_slot(&self) -> &ErrhandlerSlot {
        &self.0.slot
    }

    fn resize(&self, size: u64, action: fn(&Storage, u64) -> Result<()>) -> Result<()> {
        let permitted = self.ensure_writable().and(self.ensure_seekable());
        agree_on(self.comm(), permitted, "size", size as i64)?;
        on_one_rank(self.comm(), 0, || action(&self.0.storage, size).map(|()| 0)).map(drop)
    }

    fn comm(&self) -> &Comm {
        &self.0.comm
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0.state)
    }

    fn ensure_writable(&self) -> Result<()> {
        ensure!(
            self.amode().can_write(),
            ReadOnly,
            "the file was opened with MPI_MODE_RDONLY"
        );
        Ok(())
    }

    fn ensure_seekable(&self) -> Result<()> {
        ensure!(
            !self.amode().has(Amode::SEQUENTIAL),
            UnsupportedOperation,
            "the file was opened with MPI_MODE_SEQUENTIAL, so only the shared pointer can be used"
        );
        Ok(())
    }
}
