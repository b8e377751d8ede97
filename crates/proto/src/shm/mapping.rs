//! A file without a name, mapped into each process that shares it. It is gone with the last of them.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use rustix::fs::{self, MemfdFlags, Mode, OFlags};
use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use rustix::process::{Resource, getpid, getrlimit};

/// Opens another process's memfd by its path in `/proc`. On another machine or in another container
/// the same path leads to some other file, which must not even be opened.
pub fn open_memory_file(path: &Path, name: &str) -> io::Result<OwnedFd> {
    if std::fs::read_link(path)? != Path::new(&format!("/memfd:{name} (deleted)")) {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(fs::open(
        path,
        OFlags::RDWR | OFlags::CLOEXEC,
        Mode::empty(),
    )?)
}

pub(super) struct Mapping {
    start: NonNull<u8>,
    size: usize,
    /// Only the creator keeps the file open, for the others to find.
    file: Option<OwnedFd>,
}

// SAFETY: the memory belongs to no thread, and each access to it is atomic or exclusive.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Pages take memory only once they are written, and none of it counts against `/dev/shm`.
    pub fn create(name: &str, size: usize) -> io::Result<Self> {
        // Growing a file past this limit would raise `SIGXFSZ`.
        if (getrlimit(Resource::Fsize).current).is_some_and(|limit| limit < size as u64) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = fs::memfd_create(name, MemfdFlags::CLOEXEC)?;
        fs::ftruncate(&file, size as u64)?;
        let mut mapping = Self::of(&file)?;
        mapping.file = Some(file);
        Ok(mapping)
    }

    pub fn open(path: &Path, name: &str) -> io::Result<Self> {
        Self::of(open_memory_file(path, name)?)
    }

    /// Where the creator's user, and nobody else, can open it.
    pub fn path(&self) -> Option<PathBuf> {
        let (pid, file) = (getpid().as_raw_nonzero(), self.file.as_ref()?.as_raw_fd());
        Some(format!("/proc/{pid}/fd/{file}").into())
    }

    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn words<const N: usize>(&self, offset: usize) -> &[AtomicU32; N] {
        assert!(offset.is_multiple_of(4));
        // SAFETY: the words are aligned and inside the mapping, and any bits are a valid atomic.
        unsafe { self.address(offset, 4 * N).cast().as_ref() }
    }

    /// The caller must own these bytes, by the rules for cells.
    #[inline]
    pub fn read(&self, offset: usize, size: usize) -> &[u8] {
        // SAFETY: the bytes are inside the mapping, and only their owner touches them.
        unsafe { std::slice::from_raw_parts(self.address(offset, size).as_ptr(), size) }
    }

    /// The caller must own these bytes, by the rules for cells.
    #[inline]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let to = self.address(offset, bytes.len());
        // SAFETY: the bytes are inside the mapping, and only their owner touches them.
        unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), to.as_ptr(), bytes.len()) };
    }

    #[inline]
    fn address(&self, offset: usize, size: usize) -> NonNull<u8> {
        assert!(offset <= self.size && size <= self.size - offset);
        // SAFETY: the offset is inside the mapping.
        unsafe { self.start.add(offset) }
    }

    fn of(file: impl AsFd) -> io::Result<Self> {
        let size = fs::fstat(&file)?.st_size as usize;
        let (anywhere, access) = (std::ptr::null_mut(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel picks an unused address, and the advice changes no contents. Without
        // it, a core dump would fill every page.
        let start = unsafe {
            let start = mm::mmap(anywhere, size, access, MapFlags::SHARED, file, 0)?;
            _ = mm::madvise(start, size, Advice::LinuxDontDump);
            start
        };
        Ok(Self {
            start: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?,
            size,
            file: None,
        })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from the mapping any more.
        _ = unsafe { mm::munmap(self.start.as_ptr().cast(), self.size) };
    }
}
