//! Holds the rank of `--debug` in `MPI_Init` until gdb has attached to it.

use std::time::Duration;
use std::{env, fs, thread};

use rustix::process::{PTracer, Pid, set_ptracer};

/// In that rank's environment, it is the launcher's process id.
pub const DEBUGGER_VARIABLE: &str = "SMPI_DEBUGGER";

fn launcher() -> Option<Pid> {
    Pid::from_raw(env::var(DEBUGGER_VARIABLE).ok()?.parse().ok()?)
}

/// Under Yama, the launcher's children may attach only with leave. True if one is going to.
pub(super) fn allow() -> bool {
    launcher()
        .inspect(|launcher| _ = set_ptracer(PTracer::ProcessID(*launcher)))
        .is_some()
}

/// If gdb fails, the launcher ends the job.
pub(super) fn await_attachment() {
    let is_untraced =
        || fs::read_to_string("/proc/self/status").is_ok_and(|it| it.contains("TracerPid:\t0\n"));
    while is_untraced() {
        thread::sleep(Duration::from_millis(10));
    }
    // gdb stops this thread a moment after it shows up there.
    thread::sleep(Duration::from_millis(100));
}
