//! The program's threads: their CPU clocks, and whether any of them can run.

use std::fs;
use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::thread::{Pid, gettid};

thread_local! {
    static ID: Pid = gettid();
    static TRACKED: Tracked = Tracked::begin();
}

static THREADS: Mutex<Ledger> = Mutex::new(Ledger {
    threads: Vec::new(),
    ended: Duration::ZERO,
});
/// Threads in the ledger, and ended ones whose work it still holds.
static COUNT: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn current() -> Pid {
    ID.with(|id| *id)
}

/// Counts this thread's CPU time as the rank's. Call it at the start of each of the program's threads.
pub(crate) fn track_current() {
    // It fails only while the thread is being destroyed.
    let _ = TRACKED.try_with(|_| {});
}

/// Counts the threads that the program started before MPI.
pub(crate) fn track_existing() {
    track_current();
    all().into_iter().flatten().for_each(track);
}

fn track(id: Pid) {
    let mut ledger = ledger();
    if ledger.threads.iter().all(|thread| thread.id != id) {
        ledger.threads.push(Thread {
            id,
            since: Some(cpu_time(id)),
        });
        COUNT.fetch_add(1, Ordering::Relaxed);
    }
}

fn all() -> Option<impl Iterator<Item = Pid>> {
    let tasks = fs::read_dir("/proc/self/task").ok()?;
    Some(
        tasks
            .flatten()
            .filter_map(|task| Pid::from_raw(task.file_name().to_str()?.parse().ok()?)),
    )
}

/// A thread's CPU time. Zero once it has ended.
pub(crate) fn cpu_time(thread: Pid) -> Duration {
    // The kernel's encoding of "the scheduler's clock of this thread", as pthread_getcpuclockid makes it.
    let clock = (!thread.as_raw_nonzero().get() << 3) | 6;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the pointer is to a timespec. A system call, since the C function may be our own stand-in.
    unsafe { libc::syscall(libc::SYS_clock_gettime, clock, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

struct Thread {
    id: Pid,
    /// Its CPU time when the stretch began. `None` while it is in an MPI call.
    since: Option<Duration>,
}

pub(crate) struct Ledger {
    threads: Vec<Thread>,
    /// The most that a thread which ended in this stretch had computed.
    ended: Duration,
}

struct Tracked(Pid);

impl Tracked {
    fn begin() -> Self {
        track(current());
        Self(current())
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        // A child of `fork` has other thread ids, and may have inherited the lock while it was held.
        if gettid() != self.0 {
            return;
        }
        let mut ledger = ledger();
        if let Some(index) = ledger.threads.iter().position(|thread| thread.id == self.0) {
            let since = ledger.threads.swap_remove(index).since;
            ledger.ended = ledger.ended.max(since.map_or(Duration::ZERO, |since| {
                cpu_time(self.0).saturating_sub(since)
            }));
        }
    }
}

pub(crate) fn ledger() -> MutexGuard<'static, Ledger> {
    THREADS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn are_several() -> bool {
    COUNT.load(Ordering::Relaxed) > 1
}

impl Ledger {
    /// Ends a stretch and starts the next. Returns the CPU time of the busiest thread in it.
    pub fn lap(&mut self) -> Duration {
        COUNT.store(self.threads.len(), Ordering::Relaxed);
        let laps = self.threads.iter_mut().filter_map(|thread| {
            let now = cpu_time(thread.since.map(|_| thread.id)?);
            Some(now.saturating_sub(thread.since.replace(now)?))
        });
        laps.fold(std::mem::take(&mut self.ended), Duration::max)
    }

    pub fn set_start(&mut self, id: Pid, since: Option<Duration>) {
        self.threads
            .iter_mut()
            .filter(|thread| thread.id == id)
            .for_each(|thread| thread.since = since);
    }
}

/// Ordered from the least awake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wakefulness {
    /// It waits, with no time limit, for another thread.
    Parked,
    /// It waits for something else: a timer, a pipe, a disk.
    Asleep,
    /// It runs, or waits for a core.
    Runnable,
}

/// How awake the most awake thread is, of those that are not `excepted`.
pub(crate) fn survey(excepted: impl Fn(Pid) -> bool) -> Wakefulness {
    let Some(ids) = all() else {
        return Wakefulness::Runnable;
    };
    ids.filter(|id| !excepted(*id))
        .map(wakefulness)
        .max()
        .unwrap_or(Wakefulness::Parked)
}

/// The file holds "running", or the number and arguments of the system call in which the thread is.
fn wakefulness(id: Pid) -> Wakefulness {
    // One read takes it all, and each read makes the kernel stop to look at the thread.
    let mut text = [0; 256];
    let length = fs::File::open(format!("/proc/self/task/{}/syscall", id.as_raw_nonzero()))
        .and_then(|mut file| file.read(&mut text));
    let call = String::from_utf8_lossy(&text[..length.unwrap_or(0)]);
    match call.split_whitespace().collect::<Vec<_>>()[..] {
        ["running"] => Wakefulness::Runnable,
        [number, _, _, _, "0x0", ..] if number.parse() == Ok(libc::SYS_futex) => {
            Wakefulness::Parked
        }
        _ => Wakefulness::Asleep,
    }
}
