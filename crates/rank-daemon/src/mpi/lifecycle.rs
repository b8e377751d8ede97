//! When MPI may be used: between [`init`] and [`finalize`], or while a session is open.
//!
//! A process joins its job once and leaves it once. One that has used a session may open another
//! at any time, so it leaves only when it exits.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Once, OnceLock};
use std::thread::{self, ThreadId};

use smpi_mpi_core::{ErrorClass, Result, ensure};

use super::{Caching, Comm};
use crate::environment::LibraryEnvironment;
use crate::{CallGuard, Daemon, is_in_call};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

impl ThreadLevel {
    pub const ALL: [Self; 4] = [
        Self::Single,
        Self::Funneled,
        Self::Serialized,
        Self::Multiple,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "MPI_THREAD_SINGLE",
            Self::Funneled => "MPI_THREAD_FUNNELED",
            Self::Serialized => "MPI_THREAD_SERIALIZED",
            Self::Multiple => "MPI_THREAD_MULTIPLE",
        }
    }
}

/// What [`init`] was told, and on which thread.
struct WorldModel {
    main_thread: ThreadId,
    thread_level: ThreadLevel,
}

static WORLD_MODEL: OnceLock<WorldModel> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);
/// The open sessions, and one for the world model.
static USERS: AtomicUsize = AtomicUsize::new(0);
static HAS_LEFT_JOB: AtomicBool = AtomicBool::new(false);
static LEAVES_AT_EXIT: Once = Once::new();

/// Joins the job, and returns once every rank of the world has. Every level is provided.
pub fn init(thread_level: ThreadLevel) -> Result<()> {
    ensure!(!is_initialized(), Other, "MPI_Init was already called");
    join("MPI_Init", thread_level, Comm::create_predefined)?;
    let main_thread = thread::current().id();
    WORLD_MODEL.get_or_init(|| WorldModel {
        main_thread,
        thread_level,
    });
    Ok(())
}

pub fn finalize() -> Result<()> {
    finalize_after(|| {})
}

/// `last_look` runs once the program has had its last chance to free objects, unless it has
/// sessions, which may own some.
pub fn finalize_after(last_look: impl FnOnce()) -> Result<()> {
    let _call = enter("MPI_Finalize")?;
    world_model()?;
    // Libraries clean up in the delete callbacks of these attributes, which need a working MPI.
    for comm in [Comm::self_comm()?, Comm::world()?] {
        comm.cache().attributes.delete_all(&comm)?;
    }
    if !LEAVES_AT_EXIT.is_completed() {
        last_look();
        HAS_LEFT_JOB.store(true, Ordering::Release);
        daemon()?.finalize();
    }
    USERS.fetch_sub(1, Ordering::AcqRel);
    FINALIZED.store(true, Ordering::Release);
    Ok(())
}

pub fn is_initialized() -> bool {
    WORLD_MODEL.get().is_some()
}

pub fn is_finalized() -> bool {
    FINALIZED.load(Ordering::Acquire)
}

pub fn thread_level() -> ThreadLevel {
    WORLD_MODEL
        .get()
        .map_or(ThreadLevel::Multiple, |world| world.thread_level)
}

pub(super) fn has_used_sessions() -> bool {
    LEAVES_AT_EXIT.is_completed()
}

/// Whether this thread called [`init`].
pub fn is_main_thread() -> Result<bool> {
    Ok(world_model()?.main_thread == thread::current().id())
}

#[inline]
pub fn ensure_active() -> Result<()> {
    if USERS.load(Ordering::Acquire) > 0 {
        return Ok(());
    }
    Err(ErrorClass::Other.because(match Daemon::get() {
        Some(_) => "called after MPI was finalised",
        None => "called before MPI_Init or MPI_Session_init",
    }))
}

/// Starts an MPI call, which stops the compute clock until the guard drops. Every public function
/// that writes in the journal begins with this. It does nothing if a binding, or another of our
/// functions, has started the call already.
#[inline]
pub(super) fn enter(function: &'static str) -> Result<Option<CallGuard<'static>>> {
    if is_in_call() {
        return Ok(None);
    }
    ensure_active()?;
    Ok(Some(daemon()?.enter(function, 0)))
}

#[inline]
pub(super) fn daemon() -> Result<&'static Daemon> {
    Daemon::get().ok_or_else(|| ErrorClass::Other.because("MPI is not initialised"))
}

pub(super) fn open_session(thread_level: ThreadLevel) -> Result<()> {
    join("MPI_Session_init", thread_level, |_| {
        // SAFETY: the library is linked so that it is never unloaded.
        LEAVES_AT_EXIT.call_once(|| _ = unsafe { libc::atexit(leave) });
    })
}

pub(super) fn close_session() {
    USERS.fetch_sub(1, Ordering::AcqRel);
}

fn world_model() -> Result<&'static WorldModel> {
    let world = WORLD_MODEL.get().filter(|_| !is_finalized());
    world.ok_or_else(|| ErrorClass::Other.because("not called between MPI_Init and MPI_Finalize"))
}

/// `prepare` runs before the program's compute clock starts.
fn join(function: &'static str, level: ThreadLevel, prepare: fn(&'static Daemon)) -> Result<()> {
    ensure!(
        !HAS_LEFT_JOB.load(Ordering::Acquire),
        Other,
        "MPI_Finalize has ended this process's part in the job: open the first session before it"
    );
    let daemon = Daemon::start()?;
    // A binding cannot have started this call, if there was no daemon yet.
    let _call = daemon.enter(function, 0);
    if level == ThreadLevel::Multiple {
        daemon.allow_threads();
    }
    super::check::start(daemon);
    prepare(daemon);
    USERS.fetch_add(1, Ordering::AcqRel);
    Ok(())
}

/// If a session is still open, the process has failed to finalize, and the launcher says so.
extern "C" fn leave() {
    let _floats = LibraryEnvironment::enter();
    if let Some(daemon) = Daemon::get().filter(|_| USERS.load(Ordering::Acquire) == 0) {
        let _call = daemon.enter("MPI_Session_finalize", 0);
        daemon.finalize();
    }
}
