//! Error handlers, and whose handler gets an error.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use smpi_mpi_core::{Error, ErrorClass, Result};

use crate::constants;
use crate::handle::{CountedRegistry, HandleKind, lock};
use crate::param::{Callback, Decode, Encode};
use crate::table::{Kind, Parameter};

#[derive(Clone)]
pub enum Errhandler {
    Fatal,
    Abort,
    Return,
    User(Arc<UserErrhandler>),
}

pub struct UserErrhandler {
    handle: i32,
    /// The kind of object that it may be set on.
    serves: HandleKind,
    function: Callback,
}

static ERRHANDLERS: CountedRegistry<UserErrhandler> = CountedRegistry::new(HandleKind::Errhandler);

impl Errhandler {
    pub fn new(serves: HandleKind, function: Callback) -> Self {
        Self::User(ERRHANDLERS.create(|handle| UserErrhandler {
            handle,
            serves,
            function,
        }))
    }

    /// Gives up one of the user's references.
    pub fn release(self) {
        if let Self::User(user) = self {
            ERRHANDLERS.release(user.handle);
        }
    }

    pub fn ensure_serves(&self, kind: HandleKind) -> Result<()> {
        match self {
            Self::User(user) if user.serves != kind => Err(ErrorClass::Arg.because(format!(
                "the error handler was created for a {:?}, not a {kind:?}",
                user.serves
            ))),
            _ => Ok(()),
        }
    }
}

impl Drop for UserErrhandler {
    fn drop(&mut self) {
        ERRHANDLERS.forget(self.handle);
    }
}

impl Decode for Errhandler {
    fn decode(value: i64, _: &Parameter) -> Result<Self> {
        match i32::try_from(value) {
            Ok(constants::ERRORS_ARE_FATAL) => Ok(Self::Fatal),
            Ok(constants::ERRORS_ABORT) => Ok(Self::Abort),
            Ok(constants::ERRORS_RETURN) => Ok(Self::Return),
            _ => ERRHANDLERS.get(value).map(Self::User),
        }
    }
}

/// Hands the user a reference, which `MPI_Errhandler_free` takes back.
impl Encode for Errhandler {
    fn encode(self) -> i64 {
        i64::from(match self {
            Self::Fatal => constants::ERRORS_ARE_FATAL,
            Self::Abort => constants::ERRORS_ABORT,
            Self::Return => constants::ERRORS_RETURN,
            Self::User(user) => {
                ERRHANDLERS.retain(user.handle);
                user.handle
            }
        })
    }
}

/// The part of a communicator, window, file or session that handles errors. Cheap to clone. As a
/// parameter it decodes from a handle of any of those.
#[derive(Clone)]
pub struct Blame(Arc<Mutex<Culprit>>);

struct Culprit {
    kind: HandleKind,
    handle: i32,
    errhandler: Errhandler,
    set_by_user: bool,
}

static BY_HANDLE: Mutex<BTreeMap<i32, Blame>> = Mutex::new(BTreeMap::new());

impl Blame {
    pub fn new(kind: HandleKind, errhandler: Errhandler) -> Self {
        let handle = kind.null();
        Self(Arc::new(Mutex::new(Culprit {
            kind,
            handle,
            errhandler,
            set_by_user: false,
        })))
    }

    /// For an error that belongs to no object. The standard gives those to `MPI_COMM_SELF`, but
    /// programs from before MPI 4 set a handler only on `MPI_COMM_WORLD`.
    pub fn nobody() -> Self {
        let own = Self::of_handle(constants::COMM_SELF.into());
        own.filter(|blame| lock(&blame.0).set_by_user)
            .or_else(|| Self::of_handle(constants::COMM_WORLD.into()))
            .unwrap_or_else(|| Self::new(HandleKind::Comm, Errhandler::Fatal))
    }

    /// Gets the errors of opening a file, and new files inherit its handler.
    pub fn null_file() -> Self {
        static NULL_FILE: LazyLock<Blame> =
            LazyLock::new(|| Blame::new(HandleKind::File, Errhandler::Return));
        NULL_FILE.clone()
    }

    pub(crate) fn of_handle(handle: i64) -> Option<Self> {
        match i32::try_from(handle).ok()? {
            constants::FILE_NULL => Some(Self::null_file()),
            handle => lock(&BY_HANDLE).get(&handle).cloned(),
        }
    }

    pub(crate) fn bind(&self, handle: i32) {
        lock(&self.0).handle = handle;
        lock(&BY_HANDLE).insert(handle, self.clone());
    }

    pub(crate) fn unbind(&self) {
        let handle = self.handle();
        lock(&BY_HANDLE).remove(&handle);
    }

    /// The object's handle, or the null one if the user never had one.
    pub fn handle(&self) -> i32 {
        lock(&self.0).handle
    }

    pub fn errhandler(&self) -> Errhandler {
        lock(&self.0).errhandler.clone()
    }

    pub fn set_errhandler(&self, errhandler: Errhandler) -> Result<()> {
        let mut culprit = lock(&self.0);
        errhandler.ensure_serves(culprit.kind)?;
        culprit.errhandler = errhandler;
        culprit.set_by_user = true;
        Ok(())
    }

    /// Directs an error to this object's handler.
    pub fn for_error(&self, error: Error) -> Failure {
        Failure {
            error,
            blame: Some(self.clone()),
        }
    }

    /// Returns the code as the handler left it, since MPICH lets it change that.
    pub(crate) fn invoke(&self, code: i32, description: &str) -> i32 {
        match self.errhandler() {
            Errhandler::Return => code,
            Errhandler::Fatal | Errhandler::Abort => abort(code, description),
            Errhandler::User(user) => {
                let mut arguments = [self.handle().into(), code.into()];
                // SAFETY: an error handler takes no buffer.
                let outcome = unsafe { user.function.call(&mut arguments) };
                outcome.map_or(code, |()| arguments[1] as i32)
            }
        }
    }
}

impl Decode for Blame {
    fn decode(value: i64, parameter: &Parameter) -> Result<Self> {
        let kind = match parameter.kind {
            Kind::Win => HandleKind::Win,
            Kind::File => HandleKind::File,
            Kind::Session => HandleKind::Session,
            _ => HandleKind::Comm,
        };
        let blame = Self::of_handle(value).filter(|blame| lock(&blame.0).kind == kind);
        blame.ok_or_else(|| kind.refuse(value))
    }
}

/// What a handler returns, in place of a plain error, to say whose error handler gets it.
pub struct Failure {
    pub error: Error,
    pub blame: Option<Blame>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, blame: None }
    }
}

/// Our error codes are the classes themselves, which many programs rely on.
pub fn code_of(error: &Error) -> i32 {
    error.code.unwrap_or(error.class as i32)
}

pub use smpi_rank_daemon::abort;

thread_local! {
    static LATEST: RefCell<(i32, String)> = const { RefCell::new((0, String::new())) };
}

/// A code cannot carry the function and the value, so they are kept for `MPI_Error_string`.
pub(crate) fn remember(code: i32, description: &str) {
    // The slot is gone if the thread is exiting.
    LATEST
        .try_with(|latest| latest.replace((code, description.to_owned())))
        .ok();
}

/// The description of this thread's latest error, if it had this code.
pub(crate) fn recall(code: i32) -> Option<String> {
    let latest = LATEST.try_with(|latest| latest.borrow().clone()).ok()?;
    (latest.0 == code && code != constants::SUCCESS).then_some(latest.1)
}
