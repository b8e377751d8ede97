//! Collects what the program does that the simulation does not cover, for the launcher to report.

use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use smpi_proto::observation::{Nondeterminism, OwnSockets};

use super::preload;

/// Sets of causes, a bit for each.
static NOTED: AtomicU32 = AtomicU32::new(0);
static REPORTED: AtomicU32 = AtomicU32::new(0);

/// `REMEMBERED` in `sockets.c`.
const REMEMBERED: usize = 64;

/// Mirrors `struct addresses` in `sockets.c`.
#[repr(C)]
struct Addresses {
    served: [AtomicU64; REMEMBERED],
    reached: [AtomicU64; REMEMBERED],
}

/// Marks the run as not reproducible. It takes no lock and allocates nothing.
pub fn note(cause: Nondeterminism) {
    NOTED.fetch_or(1 << cause as u32, Ordering::Relaxed);
}

/// Call it under the daemon's lock.
pub(crate) fn take_unreported() -> impl Iterator<Item = Nondeterminism> {
    let noted = NOTED.load(Ordering::Relaxed);
    let new = noted & !REPORTED.load(Ordering::Relaxed);
    REPORTED.store(noted, Ordering::Relaxed);
    let causes = Nondeterminism::ALL.into_iter();
    causes.filter(move |&cause| new & (1 << cause as u32) != 0)
}

/// The program has handed this socket to MPI, so it is no traffic of its own.
pub(crate) fn forget_socket(fd: RawFd) {
    // SAFETY: that is the function's type.
    if let Some(forget) = unsafe { preload::find::<extern "C" fn(RawFd)>(c"smpi_forget_socket") } {
        forget(fd);
    }
}

pub(crate) fn own_sockets() -> OwnSockets {
    // SAFETY: that is the variable's type.
    let addresses = unsafe { preload::find::<&Addresses>(c"smpi_socket_addresses") };
    let used = |places: &[AtomicU64]| {
        let hashes = places.iter().map(|place| place.load(Ordering::Relaxed));
        hashes.take_while(|hash| *hash != 0).collect()
    };
    addresses.map_or_else(OwnSockets::default, |addresses| OwnSockets {
        served: used(&addresses.served),
        reached: used(&addresses.reached),
    })
}
