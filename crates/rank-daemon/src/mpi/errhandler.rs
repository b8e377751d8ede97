//! Error handlers, and the slot in which each communicator, window, file and session keeps one.

use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use smpi_mpi_core::error_codes::ErrorCodes;
use smpi_mpi_core::{Error, ErrorClass, Result};

use super::{Comm, ForeignId, abort, lock};

/// The kinds of object that have an error handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrhandlerKind {
    Comm,
    File,
    Session,
    Win,
}

#[derive(Clone)]
pub enum Errhandler {
    Fatal,
    Abort,
    Return,
    User(Arc<UserErrhandler>),
}

type Function = dyn Fn(&ErrhandlerSlot, i32) -> i32 + Send + Sync;

pub struct UserErrhandler {
    kind: ErrhandlerKind,
    function: Box<Function>,
    foreign_id: ForeignId,
}

impl UserErrhandler {
    /// `function` gets the object's slot and the error code. It returns the code for the failed
    /// call to report, since MPICH lets a handler change that.
    pub fn new(
        kind: ErrhandlerKind,
        function: impl Fn(&ErrhandlerSlot, i32) -> i32 + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            kind,
            function: Box::new(function),
            foreign_id: ForeignId::default(),
        })
    }

    pub fn foreign_id(&self) -> &ForeignId {
        &self.foreign_id
    }
}

impl Errhandler {
    fn ensure_kind(&self, kind: ErrhandlerKind) -> Result<()> {
        match self {
            Self::User(user) if user.kind != kind => Err(ErrorClass::Arg.because(format!(
                "the error handler was created for a {:?}, not a {kind:?}",
                user.kind
            ))),
            _ => Ok(()),
        }
    }
}

/// Where an object keeps its error handler. Requests share it, so it can outlive the object.
#[derive(Clone)]
pub struct ErrhandlerSlot(Arc<Slot>);

struct Slot {
    kind: ErrhandlerKind,
    owner: ForeignId,
    setting: Mutex<Setting>,
}

struct Setting {
    errhandler: Errhandler,
    is_inherited: bool,
}

impl ErrhandlerSlot {
    /// Fails if the handler was created for another kind of object.
    pub fn new(kind: ErrhandlerKind, errhandler: Errhandler) -> Result<Self> {
        errhandler.ensure_kind(kind)?;
        Ok(Self::inheriting(kind, errhandler))
    }

    pub(super) fn inheriting(kind: ErrhandlerKind, errhandler: Errhandler) -> Self {
        Self(Arc::new(Slot {
            kind,
            owner: ForeignId::default(),
            setting: Mutex::new(Setting {
                errhandler,
                is_inherited: true,
            }),
        }))
    }

    /// For an error that belongs to no object. The standard gives those to `MPI_COMM_SELF`, but
    /// programs from before MPI 4 set a handler only on `MPI_COMM_WORLD`.
    pub fn fallback() -> Self {
        let slot_of = |comm: Result<Comm>| Some(comm.ok()?.errhandler_slot().clone());
        slot_of(Comm::self_comm())
            .filter(|slot| !lock(&slot.0.setting).is_inherited)
            .or_else(|| slot_of(Comm::world()))
            .unwrap_or_else(|| Self::inheriting(ErrhandlerKind::Comm, Errhandler::Fatal))
    }

    /// That of `MPI_FILE_NULL`. It gets the errors of opening a file, and new files inherit its
    /// handler.
    pub fn of_null_file() -> Self {
        static SLOT: LazyLock<ErrhandlerSlot> =
            LazyLock::new(|| ErrhandlerSlot::inheriting(ErrhandlerKind::File, Errhandler::Return));
        SLOT.clone()
    }

    /// The id of the object that has this slot.
    #[inline]
    pub fn owner(&self) -> &ForeignId {
        &self.0.owner
    }

    pub fn get(&self) -> Errhandler {
        lock(&self.0.setting).errhandler.clone()
    }

    pub fn set(&self, errhandler: Errhandler) -> Result<()> {
        errhandler.ensure_kind(self.0.kind)?;
        *lock(&self.0.setting) = Setting {
            errhandler,
            is_inherited: false,
        };
        Ok(())
    }

    /// Runs the handler, and returns the code as the handler left it. A handler that ends the job
    /// prints the description.
    pub fn raise(&self, code: i32, description: &str) -> i32 {
        match self.get() {
            Errhandler::Return => code,
            Errhandler::Fatal | Errhandler::Abort => abort(code, description),
            Errhandler::User(user) => (user.function)(self, code),
        }
    }

    /// `MPI_Comm_call_errhandler` and its like.
    pub fn call(&self, code: i32) {
        let meaning = error_codes().describe(code).unwrap_or_default();
        self.raise(code, &format!("the program raised error {code}: {meaning}"));
    }

    /// Marks an error as one for this slot's handler.
    pub fn claim(&self, error: Error) -> Failure {
        Failure {
            error,
            slot: Some(self.clone()),
        }
    }
}

/// An error of a call whose arguments do not show whose error handler should get it, such as a wait.
#[derive(Clone)]
pub struct Failure {
    pub error: Error,
    pub slot: Option<ErrhandlerSlot>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, slot: None }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

/// The classes, codes and strings that the program has added. Other threads wait for the guard.
pub fn error_codes() -> MutexGuard<'static, ErrorCodes> {
    static CODES: Mutex<ErrorCodes> = Mutex::new(ErrorCodes::new());
    lock(&CODES)
}
