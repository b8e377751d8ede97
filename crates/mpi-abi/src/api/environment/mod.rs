//! Starting and ending, and what a program may ask of its surroundings.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use super::communicator::HOST_RESOURCE;
use crate::cache::Caching;
use crate::dialect::Dialect;
use crate::prelude::*;
use crate::{blame, lifecycle};

struct World {
    main_thread: ThreadId,
    thread_level: i32,
}

static WORLD: OnceLock<World> = OnceLock::new();
static FINALIZED: AtomicBool = AtomicBool::new(false);

fn start(thread_level: i32) -> Result<()> {
    ensure!(WORLD.get().is_none(), Other, "MPI_Init was already called");
    let threads = thread_level == constants::THREAD_MULTIPLE;
    lifecycle::begin("MPI_Init", threads, Comm::create_predefined)?;
    let main_thread = thread::current().id();
    WORLD.get_or_init(|| World {
        main_thread,
        thread_level,
    });
    Ok(())
}

fn world() -> Result<&'static World> {
    let world = WORLD.get().filter(|_| !FINALIZED.load(Ordering::Acquire));
    world.ok_or_else(|| ErrorClass::Other.because("not called between MPI_Init and MPI_Finalize"))
}

pub fn init() -> Result<()> {
    start(constants::THREAD_SINGLE)
}

pub fn init_thread(_: Ignored, _: Ignored, required: i32, provided: Out<i32>) -> Result<()> {
    use constants::{THREAD_FUNNELED, THREAD_MULTIPLE, THREAD_SERIALIZED, THREAD_SINGLE};
    let levels = [THREAD_SINGLE, THREAD_FUNNELED, THREAD_SERIALIZED];
    let least_sufficient = levels.into_iter().find(|&level| level >= required);
    let level = least_sufficient.unwrap_or(THREAD_MULTIPLE);
    start(level)?;
    provided.set(level);
    Ok(())
}

pub fn finalize(daemon: &'static Daemon) -> Result<()> {
    world()?;
    // Libraries hang their clean-up on these attributes, and it needs a working MPI.
    for handle in [constants::COMM_SELF, constants::COMM_WORLD] {
        let comm = Handle::<Comm>::from_raw(handle).get()?;
        comm.cache().attributes.delete_all(handle)?;
    }
    lifecycle::end_world(daemon);
    FINALIZED.store(true, Ordering::Release);
    Ok(())
}

pub fn initialized(flag: Out<bool>) -> Result<()> {
    flag.set(WORLD.get().is_some());
    Ok(())
}

pub fn finalized(flag: Out<bool>) -> Result<()> {
    flag.set(FINALIZED.load(Ordering::Acquire));
    Ok(())
}

pub fn query_thread(provided: Out<i32>) -> Result<()> {
    provided.set(
        WORLD
            .get()
            .map_or(constants::THREAD_MULTIPLE, |world| world.thread_level),
    );
    Ok(())
}

pub fn is_thread_main(flag: Out<bool>) -> Result<()> {
    flag.set(world()?.main_thread == thread::current().id());
    Ok(())
}

pub fn abort(_comm: Ignored, code: i32) -> Result<()> {
    blame::abort(code, format_args!("MPI_Abort was called with code {code}"))
}

/// Before MPI starts, no simulated time has passed.
pub fn wtime() -> Result<f64> {
    Ok(Daemon::get().map_or(0.0, Daemon::now))
}

pub fn wtick() -> Result<f64> {
    Ok(Daemon::get().map_or(1e-9, Daemon::tick))
}

pub fn get_version(
    dialect: &'static Dialect,
    version: Out<i32>,
    subversion: Out<i32>,
) -> Result<()> {
    version.set(dialect.version[0]);
    subversion.set(dialect.version[1]);
    Ok(())
}

pub fn get_library_version(
    dialect: &'static Dialect,
    version: TextOut,
    length: Out<usize>,
) -> Result<()> {
    let (release, abi) = (
        env!("CARGO_PKG_VERSION"),
        dialect.vendor.unwrap_or("standard"),
    );
    length.set(version.set(&format!("smpi {release} ({abi} ABI)"))?);
    Ok(())
}

pub fn get_processor_name(
    daemon: &'static Daemon,
    name: TextOut,
    length: Out<usize>,
) -> Result<()> {
    length.set(name.set(&daemon.identity().host_name)?);
    Ok(())
}

pub fn get_hw_resource_info(resources: Out<Info>) -> Result<()> {
    resources.set([(HOST_RESOURCE, "true")].into_iter().collect());
    Ok(())
}

pub fn alloc_mem(size: usize, hints: Info, base: Out<usize>) -> Result<()> {
    const CACHE_LINE: usize = 64;
    let asked = hints.get("mpi_minimum_memory_alignment");
    let asked = asked.and_then(|text| text.parse().ok());
    let alignment = asked.filter(|bytes: &usize| bytes.is_power_of_two());
    // SAFETY: the alignment is a power of two.
    let memory = unsafe { libc::memalign(alignment.unwrap_or(0).max(CACHE_LINE), size) };
    ensure!(!memory.is_null(), NoMem, "{size} bytes are not available");
    base.set(memory.expose_provenance());
    Ok(())
}

pub fn free_mem(base: Address) -> Result<()> {
    // SAFETY: the standard obliges the caller to pass what MPI_Alloc_mem gave it.
    unsafe { libc::free(base.get() as *mut libc::c_void) };
    Ok(())
}
