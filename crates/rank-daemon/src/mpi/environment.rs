//! What a program may ask about its job, its host and the time.

use std::env;
use std::ffi::OsString;
use std::ptr::NonNull;

use smpi_mpi_core::{ErrorClass, Group, Result};

use super::Info;
use super::lifecycle::{daemon, enter};
use crate::{Daemon, Identity};

/// The only level of the simulated machine: its hosts.
pub(super) const HOST_RESOURCE: &str = "mpi_shared_memory";
/// The kinds of memory that we can use, which the standard wants among every object's hints.
pub(super) const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");
pub(super) const ALIGNMENT_KEY: &str = "mpi_minimum_memory_alignment";

/// This process's host name, program number, universe size and the like.
#[inline]
pub fn identity() -> Result<&'static Identity> {
    daemon().map(Daemon::identity)
}

/// This process's rank in a group, if it is a member.
#[inline]
pub fn rank_in(group: &Group) -> Result<Option<usize>> {
    Ok(group.rank_of(identity()?.process))
}

/// Seconds since the job started. Before MPI starts, no simulated time has passed.
pub fn wtime() -> f64 {
    let _call = enter("MPI_Wtime");
    Daemon::get().map_or(0.0, Daemon::now)
}

/// `MPI_Pcontrol`: reports and studies cover only the time in which some rank has this on.
pub fn set_profiling(is_on: bool) {
    let _call = enter("MPI_Pcontrol");
    Daemon::get().inspect(|daemon| daemon.set_profiling(is_on));
}

pub fn wtick() -> f64 {
    Daemon::get().map_or(1e-9, Daemon::tick)
}

pub fn wtime_is_global() -> bool {
    Daemon::get().is_some_and(Daemon::clock_is_simulated)
}

pub fn hardware_resources() -> Info {
    [(HOST_RESOURCE, "true")].into_iter().collect()
}

/// `MPI_INFO_ENV`.
pub fn info() -> Info {
    let mut info = info_for(None);
    if let Ok(identity) = identity() {
        let size = identity.world.size().to_string();
        let of_job = [("maxprocs", &size), ("host", &identity.host_name)];
        info.merge(&of_job.into_iter().collect());
    }
    info
}

/// What is known of a command line, by default this process's own. It says nothing of the job, so
/// that it is the same before and after `MPI_Init`.
pub fn info_for(arguments: Option<Vec<OsString>>) -> Info {
    let arguments = arguments.unwrap_or_else(|| env::args_os().collect());
    let arguments: Vec<_> = arguments
        .iter()
        .map(|text| text.to_string_lossy())
        .collect();
    let directory = env::current_dir().unwrap_or_default();
    let entries = [
        ("command", arguments.first().cloned().unwrap_or_default()),
        (
            "argv",
            arguments.get(1..).unwrap_or_default().join(" ").into(),
        ),
        ("arch", env::consts::ARCH.into()),
        ("wdir", directory.to_string_lossy()),
        ("mpi_initial_errhandler", "mpi_errors_are_fatal".into()),
    ];
    entries
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

/// Uninitialised memory, for [`free_mem`] to release.
pub fn alloc_mem(size: usize, hints: &Info) -> Result<NonNull<u8>> {
    const CACHE_LINE: usize = 64;
    let asked = hints.get(ALIGNMENT_KEY).and_then(|text| text.parse().ok());
    let alignment = asked.filter(|bytes: &usize| bytes.is_power_of_two());
    // SAFETY: the alignment is a power of two.
    let memory = unsafe { libc::memalign(alignment.unwrap_or(0).max(CACHE_LINE), size) };
    let refusal = || ErrorClass::NoMem.because(format!("{size} bytes are not available"));
    NonNull::new(memory.cast()).ok_or_else(refusal)
}

/// # Safety
/// `memory` is null, or came from [`alloc_mem`] and is not used again.
pub unsafe fn free_mem(memory: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { libc::free(memory.cast()) };
}
