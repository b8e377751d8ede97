//! Whether MPI may be used: between `MPI_Init` and `MPI_Finalize`, or while a session is open.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use smpi_mpi_core::{ErrorClass, Result};

/// The open sessions, and one for the world model.
static USERS: AtomicUsize = AtomicUsize::new(0);
static EVER_USED: AtomicBool = AtomicBool::new(false);

pub fn begin_use() {
    EVER_USED.store(true, Ordering::Relaxed);
    USERS.fetch_add(1, Ordering::AcqRel);
}

pub fn end_use() {
    USERS.fetch_sub(1, Ordering::AcqRel);
}

pub fn ensure_active() -> Result<()> {
    if USERS.load(Ordering::Acquire) > 0 {
        return Ok(());
    }
    Err(
        ErrorClass::Other.because(if EVER_USED.load(Ordering::Relaxed) {
            "called after MPI was finalised"
        } else {
            "called before MPI_Init or MPI_Session_init"
        }),
    )
}
