//! Takes what the preloaded library sees of the program's threads to the ledger.

use std::time::Duration;

use super::Daemon;
use crate::guest::environment::LibraryEnvironment;
use crate::guest::ledger::{Doing, Ledger, RegionId};
use crate::guest::real_time::{RealTime, keeps_real_time};
use crate::guest::{preload, threads};

/// The origin of a thread that an OpenMP runtime creates. Others start at their creator's clock.
const IN_RUNTIME: i64 = -1;

/// Mirrors `enum event` in `openmp.c`.
#[repr(C)]
#[expect(dead_code, reason = "C makes the values")]
enum Event {
    Fork,
    Enter,
    Leave,
    Join,
    Barrier,
    Wait,
    Resume,
    Chunk,
    Acquired,
    Released,
    Task,
    TaskEnd,
}

pub(super) fn follow_openmp() {
    type Hook = extern "C" fn(Event, usize, usize, usize) -> usize;
    // SAFETY: that function takes such a hook.
    unsafe { preload::attach::<Hook>(c"smpi_attach_openmp", openmp_event) };
}

/// Does nothing in the daemon's own code, and in a child of `fork`.
fn with_ledger<T: Default>(action: impl FnOnce(&mut Ledger, usize) -> T) -> T {
    if Daemon::get().is_none() || keeps_real_time() {
        return T::default();
    }
    let (_real_time, _environment) = (RealTime::begin(), LibraryEnvironment::enter());
    threads::with_own_entry(action)
}

/// C gets regions' numbers plus one, since zero means none.
extern "C" fn openmp_event(event: Event, value: usize, number: usize, size: usize) -> usize {
    with_ledger(|ledger, thread| {
        match event {
            Event::Fork => return ledger.fork(thread).0 + 1,
            Event::Enter => ledger.enter(thread, RegionId(value - 1), number, size),
            Event::Leave => ledger.arrive(thread, true),
            Event::Join => ledger.join(thread, RegionId(value - 1)),
            Event::Barrier => ledger.arrive(thread, false),
            Event::Wait => ledger.turn_to(thread, Doing::Waiting),
            Event::Resume => ledger.turn_to(thread, Doing::Working),
            Event::Chunk => ledger.end_chunk(thread),
            Event::Acquired => ledger.acquire(thread, value),
            Event::Released => ledger.release(thread, value),
            Event::Task => ledger.begin_task(thread),
            Event::TaskEnd => ledger.end_task(thread),
        }
        0
    })
}

pub(super) extern "C" fn origin() -> i64 {
    with_ledger(|ledger, thread| {
        (ledger.origin_for_child(thread)).map_or(IN_RUNTIME, |clock| clock.as_nanos() as i64)
    })
}

pub(super) extern "C" fn started(origin: i64) {
    let origin = u64::try_from(origin).ok().map(Duration::from_nanos);
    with_ledger(|ledger, thread| ledger.start(thread, origin));
}

pub(super) extern "C" fn joined(ended: libc::pthread_t) {
    with_ledger(|ledger, thread| ledger.follow_ended(thread, ended));
}
