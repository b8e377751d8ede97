//! Starting and ending, and what a program may ask of its surroundings.

use smpi_rank_daemon::mpi::{ThreadLevel, environment};

use super::prelude::*;

/// The least level that suffices for the value.
impl Decode for ThreadLevel {
    fn decode(value: i64, _: &Parameter) -> Result<Self> {
        let sufficient = Self::ALL.into_iter().find(|level| level.encode() >= value);
        Ok(sufficient.unwrap_or(Self::Multiple))
    }
}

impl Encode for ThreadLevel {
    fn encode(self) -> i64 {
        i64::from(match self {
            Self::Single => constants::THREAD_SINGLE,
            Self::Funneled => constants::THREAD_FUNNELED,
            Self::Serialized => constants::THREAD_SERIALIZED,
            Self::Multiple => constants::THREAD_MULTIPLE,
        })
    }
}

fn start(level: ThreadLevel) -> Result<()> {
    mpi::init(level)?;
    Comm::world()?
        .errhandler_slot()
        .owner()
        .set(constants::COMM_WORLD);
    Comm::self_comm()?
        .errhandler_slot()
        .owner()
        .set(constants::COMM_SELF);
    Ok(())
}

pub fn init() -> Result<()> {
    start(ThreadLevel::Single)
}

pub fn init_thread(
    _: Ignored,
    _: Ignored,
    required: ThreadLevel,
    provided: Out<ThreadLevel>,
) -> Result<()> {
    start(required)?;
    provided.set(required);
    Ok(())
}

pub fn finalize() -> Result<()> {
    mpi::finalize_after(crate::handle::report_leftovers)
}

pub fn initialized(flag: Out<bool>) -> Result<()> {
    flag.set(mpi::is_initialized());
    Ok(())
}

pub fn finalized(flag: Out<bool>) -> Result<()> {
    flag.set(mpi::is_finalized());
    Ok(())
}

pub fn query_thread(provided: Out<ThreadLevel>) -> Result<()> {
    provided.set(mpi::thread_level());
    Ok(())
}

pub fn is_thread_main(flag: Out<bool>) -> Result<()> {
    flag.set(mpi::is_main_thread()?);
    Ok(())
}

pub fn abort(_comm: Ignored, code: i32) -> Result<()> {
    mpi::abort(code, format_args!("MPI_Abort was called with code {code}"))
}

pub fn wtime() -> Result<f64> {
    Ok(environment::wtime())
}

pub fn wtick() -> Result<f64> {
    Ok(environment::wtick())
}

pub fn get_version(abi: &'static Abi, version: Out<i32>, subversion: Out<i32>) -> Result<()> {
    version.set(abi.version[0]);
    subversion.set(abi.version[1]);
    Ok(())
}

pub fn get_library_version(abi: &'static Abi, version: TextOut, length: Out<usize>) -> Result<()> {
    let (release, vendor) = (env!("CARGO_PKG_VERSION"), abi.vendor.unwrap_or("standard"));
    length.set(version.set(&format!("smpi {release} ({vendor} ABI)"))?);
    Ok(())
}

pub fn get_processor_name(name: TextOut, length: Out<usize>) -> Result<()> {
    length.set(name.set(&environment::identity()?.host_name)?);
    Ok(())
}

pub fn get_hw_resource_info(resources: Out<Info>) -> Result<()> {
    resources.set(environment::hardware_resources());
    Ok(())
}

pub fn alloc_mem(size: usize, hints: Info, base: Out<usize>) -> Result<()> {
    base.set(
        environment::alloc_mem(size, &hints)?
            .as_ptr()
            .expose_provenance(),
    );
    Ok(())
}

pub fn free_mem(base: Address) -> Result<()> {
    // SAFETY: the standard obliges the caller to pass what MPI_Alloc_mem gave it.
    unsafe { environment::free_mem(base.get() as *mut u8) };
    Ok(())
}
