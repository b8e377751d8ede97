//! Whether MPI may be used: between `MPI_Init` and `MPI_Finalize`, or while a session is open.
//!
//! A process joins its job once and leaves it once. One that has used a session may open another
//! at any time, so it leaves only when it exits.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use smpi_mpi_core::{ErrorClass, Result, ensure};
use smpi_rank_daemon::Daemon;
use smpi_rank_daemon::float_environment::LibraryEnvironment;

/// The open sessions, and one for the world model.
static USERS: AtomicUsize = AtomicUsize::new(0);
static LEFT: AtomicBool = AtomicBool::new(false);
static LEAVES_AT_EXIT: Once = Once::new();

/// `prepare` runs before the program's compute clock starts.
pub fn begin(function: &'static str, threads: bool, prepare: fn(&'static Daemon)) -> Result<()> {
    ensure!(
        !LEFT.load(Ordering::Acquire),
        Other,
        "MPI_Finalize has ended this process's part in the job: open the first session before it"
    );
    let daemon = Daemon::start()?;
    // The dispatcher may have had no daemon to enter.
    let _call = daemon.enter(function, 0);
    if threads {
        daemon.allow_threads();
    }
    prepare(daemon);
    USERS.fetch_add(1, Ordering::AcqRel);
    Ok(())
}

pub fn end_world(daemon: &Daemon) {
    if !LEAVES_AT_EXIT.is_completed() {
        LEFT.store(true, Ordering::Release);
        daemon.finalize();
    }
    USERS.fetch_sub(1, Ordering::AcqRel);
}

pub fn open_session(threads: bool) -> Result<()> {
    begin("MPI_Session_init", threads, |_| {
        // SAFETY: the library is linked so that it is never unloaded.
        LEAVES_AT_EXIT.call_once(|| _ = unsafe { libc::atexit(leave) });
    })
}

pub fn close_session() {
    USERS.fetch_sub(1, Ordering::AcqRel);
}

/// With a session still open, the process has failed to finalize, and the launcher says so.
extern "C" fn leave() {
    let _floats = LibraryEnvironment::enter();
    if let Some(daemon) = Daemon::get().filter(|_| USERS.load(Ordering::Acquire) == 0) {
        let _call = daemon.enter("MPI_Session_finalize", 0);
        daemon.finalize();
    }
}

pub fn ensure_active() -> Result<()> {
    if USERS.load(Ordering::Acquire) > 0 {
        return Ok(());
    }
    Err(ErrorClass::Other.because(match Daemon::get() {
        Some(_) => "called after MPI was finalised",
        None => "called before MPI_Init or MPI_Session_init",
    }))
}
