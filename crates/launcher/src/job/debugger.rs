//! `--debug`: gdb on the terminal, attached to one rank.

use std::io::Write;
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};

use super::roster::Failure;
use super::supervisor::Supervisor;
use super::{Event, signals};

/// The program runs already, and could not join its job a second time.
const SCRIPT: &str = "set confirm off
set breakpoint pending on
define run
continue
end
break MPI_Abort
set confirm on
echo The rank waits in MPI_Init. Set breakpoints, and then continue.\\n
";

impl Supervisor<'_> {
    pub(super) fn start_debugger(&mut self, pid: u32) -> Result<()> {
        let mut script = tempfile::NamedTempFile::with_prefix("smpi-gdb-")?;
        script.write_all(SCRIPT.as_bytes())?;
        let mut gdb = Command::new("gdb");
        gdb.args(["--quiet", "--pid", &pid.to_string(), "--command"])
            .arg(script.path());
        let mut gdb = gdb.spawn().context("--debug cannot run gdb")?;
        signals::leave_interrupts_to_debugger(true);
        self.has_debugger = true;
        let events = self.sender.clone();
        thread::Builder::new().spawn(move || {
            let status = gdb.wait();
            drop(script);
            signals::leave_interrupts_to_debugger(false);
            _ = events.send(Event::DebuggerEnded(
                status.is_ok_and(|status| status.success()),
            ));
        })?;
        Ok(())
    }

    pub(super) fn end_debugger(&mut self, has_succeeded: bool) -> Result<()> {
        self.has_debugger = false;
        ensure!(has_succeeded, "gdb has failed");
        Ok(())
    }

    /// The rank stays for as long as the user looks at it, even if the job has failed.
    pub(super) async fn await_debugger(&mut self, failure: Option<&Failure>) {
        if let Some(failure) = failure.filter(|_| self.has_debugger) {
            self.notice(format!(
                "smpi-launch: the job ends when gdb does: {}",
                self.describe(failure)
            ));
        }
        while self.has_debugger && self.watchdog.interruption().is_none() {
            let event = self.next_event().await;
            _ = self.handle(event);
        }
    }
}
