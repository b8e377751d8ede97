//! The program's threads and their CPU clocks.

use std::cell::Cell;
use std::ffi::c_void;
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::thread::{Pid, gettid};

thread_local! {
    static ID: Pid = gettid();
    static IS_TRACKED: Cell<bool> = const { Cell::new(false) };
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
    // A thread-local with a destructor would take the loader's lock, and so deadlock against a
    // library whose constructor starts a thread and waits for it.
    static AT_THREAD_END: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: the pointer is to a key, and our library is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(untrack_current)) } == 0).then_some(key)
    });
    if !IS_TRACKED.replace(true) {
        track(current());
        if let Some(key) = *AT_THREAD_END {
            // SAFETY: the key exists. Its value only has to differ from null.
            unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
        }
    }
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

pub(crate) fn all() -> Option<impl Iterator<Item = Pid>> {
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

extern "C" fn untrack_current(_: *mut c_void) {
    let id = current();
    // A child of `fork` has other thread ids, and may have inherited the lock while it was held.
    if gettid() != id {
        return;
    }
    let mut ledger = ledger();
    if let Some(index) = ledger.threads.iter().position(|thread| thread.id == id) {
        let since = ledger.threads.swap_remove(index).since;
        let computed = since.map_or(Duration::ZERO, |since| cpu_time(id).saturating_sub(since));
        ledger.ended = ledger.ended.max(computed);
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
