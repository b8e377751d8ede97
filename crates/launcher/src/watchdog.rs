//! Ends a command within two seconds of its time limit or of a signal, whatever its other threads
//! are busy with or blocked on.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::Signal;
use smpi_analysis::output_file::stop_waiting_for_readers;
use smpi_mpi_core::time::Span;
use tokio::runtime::{self, Handle};
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;

/// As the command `timeout` exits.
pub const TIMED_OUT: u8 = 124;
/// How long a command that cleans up may take to exit by itself. On a crowded machine, waking up and
/// exiting take the rest of the two seconds.
const TIME_TO_CLEAN_UP: Duration = Duration::from_millis(1400);
const TIME_TO_PRINT: Duration = Duration::from_millis(100);

/// Why the command must end early.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Interruption {
    pub status: u8,
    pub message: String,
    /// The signal that the ranks get.
    pub signal: Signal,
}

#[derive(Clone)]
pub struct Watchdog(Arc<State>);

struct State {
    command: &'static str,
    runtime: Handle,
    interruption: OnceLock<(Instant, Interruption)>,
    interrupted: CancellationToken,
    clean_up: OnceLock<Box<dyn Fn(Interruption) + Send + Sync>>,
}

impl Watchdog {
    /// A `limit` of zero is none.
    pub fn start(command: &'static str, limit: Option<Duration>) -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let watchdog = Self(Arc::new(State {
            command,
            runtime: runtime.handle().clone(),
            interruption: OnceLock::new(),
            interrupted: CancellationToken::new(),
            clean_up: OnceLock::new(),
        }));
        if let Some(limit) = limit.filter(|limit| !limit.is_zero()) {
            let watchdog = watchdog.clone();
            runtime.spawn(async move {
                sleep(limit).await;
                watchdog.interrupt(Interruption {
                    status: TIMED_OUT,
                    message: format!("timeout: the job was ended after {}", Span::from(limit)),
                    signal: Signal::TERM,
                });
            });
        }
        thread::Builder::new()
            .name("watchdog".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(watchdog)
    }

    /// Tasks on it run even while the main thread is blocked.
    pub fn runtime(&self) -> &Handle {
        &self.0.runtime
    }

    /// From now on, an interruption calls this and leaves time to clean up. Before, it exits at once.
    pub fn on_interruption(&self, clean_up: impl Fn(Interruption) + Send + Sync + 'static) {
        _ = self.0.clean_up.set(Box::new(clean_up));
    }

    /// Only the first interruption counts.
    pub fn interrupt(&self, interruption: Interruption) {
        let first = (Instant::now(), interruption.clone());
        if self.0.interruption.set(first).is_err() {
            return;
        }
        stop_waiting_for_readers();
        self.0.interrupted.cancel();
        let patience = self.0.clean_up.get().map_or(Duration::ZERO, |clean_up| {
            clean_up(interruption);
            TIME_TO_CLEAN_UP
        });
        let watchdog = self.clone();
        self.0.runtime.spawn(async move {
            let Interruption {
                status, message, ..
            } = watchdog.overdue(patience).await;
            print_unless_stalled(format!("{}: {message}", watchdog.0.command));
            // SAFETY: it has no preconditions. `exit` would flush standard output, which may block.
            unsafe { libc::_exit(status.into()) }
        });
    }

    pub fn interruption(&self) -> Option<Interruption> {
        Some(self.0.interruption.get()?.1.clone())
    }

    /// Whether there was an interruption, at least this long ago.
    pub fn is_overdue(&self, patience: Duration) -> bool {
        (self.0.interruption.get()).is_some_and(|(time, _)| time.elapsed() >= patience)
    }

    /// Completes this long after an interruption, and never without one.
    pub async fn overdue(&self, patience: Duration) -> Interruption {
        self.0.interrupted.cancelled().await;
        let (time, interruption) = self.0.interruption.wait();
        sleep_until((*time + patience).into()).await;
        interruption.clone()
    }
}

/// Writes a line to standard error, but waits only briefly for its reader.
pub fn print_unless_stalled(line: String) {
    let (done, printed) = mpsc::channel();
    // Another thread may be blocked with the lock of `io::stderr` held.
    let print = move || done.send(rustix::io::write(io::stderr(), (line + "\n").as_bytes()));
    if thread::Builder::new().spawn(print).is_ok() {
        _ = printed.recv_timeout(TIME_TO_PRINT);
    }
}
