//! The program's threads and their CPU clocks.

use std::cell::Cell;
use std::ffi::c_void;
use std::fs;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::thread::{Pid, gettid};
use smpi_proto::clock::wall_time;

use super::ledger::{Doing, Ledger};

/// Reading a thread's CPU clock is a system call that costs more than some networks' latency. But
/// a thread cannot lose its core and get it back within this time, so over such a stretch the cheap
/// monotonic clock tells the same.
pub(crate) const UNINTERRUPTED: Duration = Duration::from_micros(4);
const IN_CALL: u64 = u64::MAX;

thread_local! {
    static ID: Pid = gettid();
    static IS_TRACKED: Cell<bool> = const { Cell::new(false) };
    /// The monotonic clock and the thread's CPU clock, at one recent moment.
    static CLOCKS: Cell<(Duration, Duration)> = const { Cell::new((Duration::ZERO, Duration::ZERO)) };
}

static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(Mutex::default);
/// Otherwise the program has one thread, which the stopwatch times without the ledger.
static LEDGER_IS_IN_USE: AtomicBool = AtomicBool::new(false);
/// That thread's CPU time when its computing was last counted, in nanoseconds.
static COUNTED_UNTIL: AtomicU64 = AtomicU64::new(IN_CALL);

static WAITING_FOR_LOCK: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn current() -> Pid {
    ID.with(|id| *id)
}

pub(crate) fn real_cores() -> u32 {
    rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count())
}

/// Counts the threads that the program started before MPI.
pub(crate) fn track_existing() {
    let mut ledger = ledger();
    for id in all().into_iter().flatten() {
        ledger.entry_of(id, || cpu_time(id));
    }
    LEDGER_IS_IN_USE.store(true, Ordering::Relaxed);
    drop(ledger);
    with_own_entry(|ledger, thread| {
        ledger.turn_to(thread, Doing::InCall);
        ledger.has_one_thread().then(stop_using_ledger);
    });
}

/// Brings this thread's entry up to date for `action`, whose own time does not count.
pub(crate) fn with_own_entry<T>(action: impl FnOnce(&mut Ledger, usize) -> T) -> T {
    let (id, cpu) = (current(), own_cpu_time());
    if !IS_TRACKED.replace(true) {
        watch_for_end();
    }
    let mut ledger = ledger();
    if !LEDGER_IS_IN_USE.swap(true, Ordering::Relaxed) {
        let until = Some(COUNTED_UNTIL.load(Ordering::Relaxed)).filter(|until| *until != IN_CALL);
        ledger.take_over(until.map(Duration::from_nanos));
    }
    let thread = ledger.entry_of(id, || cpu);
    ledger.count(thread, cpu);
    let result = action(&mut ledger, thread);
    ledger.skip(thread, own_cpu_time());
    result
}

fn watch_for_end() {
    // A thread-local with a destructor would take the loader's lock, and so deadlock against a
    // library whose constructor starts a thread and waits for it.
    static AT_THREAD_END: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: the pointer is to a key, and our library is never unloaded.
        (unsafe { libc::pthread_key_create(&mut key, Some(note_end)) } == 0).then_some(key)
    });
    if let Some(key) = *AT_THREAD_END {
        // SAFETY: the key exists. Its value only has to differ from null.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
}

extern "C" fn note_end(_: *mut c_void) {
    // A child of `fork` has other thread ids, and may have inherited the lock while it was held.
    if gettid() == current() {
        let _environment = super::environment::LibraryEnvironment::enter();
        let _real_time = super::real_time::RealTime::begin();
        let thread = with_own_entry(|_, thread| thread);
        // SAFETY: it has no preconditions.
        ledger().end(thread, unsafe { libc::pthread_self() });
    }
}

fn own_cpu_time() -> Duration {
    let ((then, cpu), now) = (CLOCKS.get(), wall_time());
    CLOCKS.set(match now - then < UNINTERRUPTED {
        true => (now, cpu + (now - then)),
        false => {
            let cpu = cpu_time(current());
            (wall_time(), cpu)
        }
    });
    CLOCKS.get().1
}

/// How often this thread has gone to sleep.
pub(crate) fn own_sleeps() -> i64 {
    // SAFETY: it only writes the structure, for which zero bytes are valid too.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &raw mut usage);
        usage.ru_nvcsw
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

pub(crate) fn ledger() -> MutexGuard<'static, Ledger> {
    lock_visibly(&LEDGER)
}

/// A panic is reported as an MPI error, and aborting the job still needs the data.
#[inline]
pub(crate) fn lock_visibly<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.try_lock().unwrap_or_else(|_| {
        WAITING_FOR_LOCK.fetch_add(1, Ordering::SeqCst);
        let guard = mutex.lock().unwrap_or_else(PoisonError::into_inner);
        WAITING_FOR_LOCK.fetch_sub(1, Ordering::SeqCst);
        guard
    })
}

/// Such a thread looks parked to the kernel, but is about to go on.
pub(crate) fn one_waits_for_a_lock_of_ours() -> bool {
    WAITING_FOR_LOCK.load(Ordering::SeqCst) > 0
}

pub(crate) fn are_several() -> bool {
    LEDGER_IS_IN_USE.load(Ordering::Relaxed)
}

/// Call it with the ledger locked, once one thread is left.
pub(crate) fn stop_using_ledger() {
    LEDGER_IS_IN_USE.store(false, Ordering::Relaxed);
}

/// For the only thread. `None`: it is in an MPI call.
pub(crate) fn note_counted_until(cpu: Option<Duration>) {
    let nanos = cpu.map_or(IN_CALL, |cpu| cpu.as_nanos() as u64);
    COUNTED_UNTIL.store(nanos, Ordering::Relaxed);
}
