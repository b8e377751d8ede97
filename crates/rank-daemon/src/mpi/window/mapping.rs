//! Memory that the library allocates for a window, for one rank or for all ranks of a host.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::{io, process, ptr};

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use smpi_mpi_core::{Error, ErrorClass, Result};
use smpi_proto::shm::open_memory_file;

use crate::mpi::Comm;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Zeroed pages. An empty one has the address 0.
#[derive(Default)]
pub struct Mapping {
    address: usize,
    length: usize,
    pub is_shared: bool,
}

impl Mapping {
    pub fn private(length: usize) -> Result<Self> {
        Self::new(length, None).map_err(|cause| out_of_memory(length, &cause))
    }

    /// Collective: the same pages at every rank. They belong to a file that has no name and that
    /// others reach through the first rank's descriptor, so a crash leaves nothing behind.
    pub fn shared(comm: &Comm, length: usize) -> Result<Self> {
        let job = comm.daemon().identity().job.map(|job| job.to_string());
        let name = format!("smpi-{}-{}", job.unwrap_or_default(), comm.context().0);
        let own = (comm.rank() == 0).then(|| create(&name, length));
        let path = match &own {
            Some(Ok(file)) => format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()),
            _ => String::new(),
        };
        let path = comm.broadcast_bytes(0, path.into_bytes())?;
        let path = String::from_utf8_lossy(&path);
        let file = own.unwrap_or_else(|| open_memory_file(Path::new(&*path), &name));
        let is_elsewhere = file.is_err() && !path.is_empty();
        let mapping = file.and_then(|file| Ok((Self::new(length, Some(&file))?, file)));

        // The first rank keeps its descriptor until all have answered.
        let answers = comm.allgather_bytes(vec![is_elsewhere.into(), mapping.is_err().into()])?;
        let first_with = |index: usize| answers.chunks(2).position(|answer| answer[index] != 0);
        if let Some(rank) = first_with(0) {
            return Err(ErrorClass::RmaShared.because(format!(
                "ranks {} and {} share a simulated host, but not a real machine: start the ranks \
                 of each simulated host on one machine, by giving every machine a number of slots \
                 that is a multiple of the ranks per host",
                comm.group().process(0),
                comm.group().process(rank)
            )));
        }
        let (mapping, _) = mapping.map_err(|cause| out_of_memory(length, &cause))?;
        match first_with(1) {
            Some(rank) => Err(failed_elsewhere(rank)),
            None => Ok(mapping),
        }
    }

    pub fn address(&self) -> usize {
        self.address
    }

    fn new(length: usize, file: Option<&OwnedFd>) -> io::Result<Self> {
        if length == 0 {
            return Ok(Self::default());
        }
        // SAFETY: the kernel chooses the address, so nothing that exists is replaced.
        let address = unsafe {
            match file {
                Some(file) => mmap(
                    ptr::null_mut(),
                    length,
                    READ_WRITE,
                    MapFlags::SHARED,
                    file,
                    0,
                ),
                None => mmap_anonymous(ptr::null_mut(), length, READ_WRITE, MapFlags::PRIVATE),
            }
        }?;
        let address = address.expose_provenance();
        let is_shared = file.is_some();
        Ok(Self {
            address,
            length,
            is_shared,
        })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.length > 0 {
            // SAFETY: we mapped these pages, and their window is gone.
            unsafe { munmap(self.address as *mut _, self.length) }.ok();
        }
    }
}

fn create(name: &str, length: usize) -> io::Result<OwnedFd> {
    let file = memfd_create(name, MemfdFlags::CLOEXEC)?;
    ftruncate(&file, length as u64)?;
    Ok(file)
}

fn out_of_memory(length: usize, cause: &io::Error) -> Error {
    ErrorClass::NoMem.because(format!("{length} bytes are not available: {cause}"))
}

pub fn failed_elsewhere(rank: usize) -> Error {
    ErrorClass::NoMem.because(format!("the window's rank {rank} could not get its memory"))
}
