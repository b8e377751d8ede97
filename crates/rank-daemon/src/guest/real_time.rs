//! Marks the stretches in which a thread runs the daemon's own code, and so must see real clocks.

use std::cell::Cell;

thread_local! {
    static REAL_TIME: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running the daemon's own code. If so at the start
/// of an MPI call, that call comes from a signal handler that has interrupted the daemon.
pub(crate) fn keeps_real_time() -> bool {
    REAL_TIME.get()
}

/// The mark lasts until this is dropped.
pub(crate) struct RealTime {
    before: bool,
}

impl RealTime {
    pub fn begin() -> Self {
        Self {
            before: REAL_TIME.replace(true),
        }
    }
}

impl Drop for RealTime {
    fn drop(&mut self) {
        REAL_TIME.set(self.before);
    }
}
