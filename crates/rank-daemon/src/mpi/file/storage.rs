//! The real file.

use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{self, PathBuf};
use std::sync::Mutex;

use smpi_mpi_core::datatype::View;
use smpi_mpi_core::{ErrorClass, Result, allocation, ensure};

use super::Amode;
use crate::mpi::{Info, lock};

/// Shorter pieces are read through a buffer, which saves a system call for each.
const SHORT_PIECE: usize = 1 << 10;
const READ_AHEAD: u64 = 16 << 10;

/// Programs for ROMIO, the usual implementation, may put a file system's name before the path.
const DRIVERS: [&str; 4] = ["ufs:", "nfs:", "lustre:", "gpfs:"];

/// A path that stays right if the program changes its directory.
pub struct Name(PathBuf);

impl Name {
    pub fn new(given: &OsStr) -> Result<Self> {
        let bytes = given.as_bytes();
        let bare = DRIVERS
            .iter()
            .find_map(|driver| bytes.strip_prefix(driver.as_bytes()));
        let absolute = path::absolute(OsStr::from_bytes(bare.unwrap_or(bytes)));
        absolute
            .map(Self)
            .map_err(|error| ErrorClass::BadFile.because(format!("{given:?}: {error}")))
    }

    fn check<T>(&self, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|error| {
            let class = match error.kind() {
                ErrorKind::NotFound => ErrorClass::NoSuchFile,
                ErrorKind::AlreadyExists => ErrorClass::FileExists,
                ErrorKind::PermissionDenied => ErrorClass::Access,
                ErrorKind::ReadOnlyFilesystem => ErrorClass::ReadOnly,
                ErrorKind::StorageFull => ErrorClass::NoSpace,
                ErrorKind::QuotaExceeded => ErrorClass::Quota,
                ErrorKind::ExecutableFileBusy | ErrorKind::ResourceBusy => ErrorClass::FileInUse,
                ErrorKind::InvalidFilename | ErrorKind::IsADirectory | ErrorKind::NotADirectory => {
                    ErrorClass::BadFile
                }
                _ => ErrorClass::Io,
            };
            class.because(format!("{}: {error}", self.0.display()))
        })
    }

    pub fn delete(&self) -> Result<()> {
        self.check(fs::remove_file(&self.0))
    }
}

pub struct Storage {
    pub name: Name,
    file: fs::File,
    /// The system's lock does not keep apart the threads that share a descriptor.
    thread_lock: Mutex<()>,
}

impl Storage {
    /// Only the `first` rank creates the file.
    pub fn open(given: &OsStr, mode: Amode, hints: &Info, first: bool) -> Result<Self> {
        let name = Name::new(given)?;
        let create = first && mode.has(Amode::CREATE);
        let permissions = hints
            .get("file_perm")
            .and_then(|octal| u32::from_str_radix(octal.trim(), 8).ok());
        let file = OpenOptions::new()
            .read(mode.can_read())
            .write(mode.can_write())
            .create(create)
            .create_new(create && mode.has(Amode::EXCL))
            .mode(permissions.unwrap_or(0o666))
            .open(&name.0);
        let file = name.check(file)?;
        Ok(Self {
            name,
            file,
            thread_lock: Mutex::new(()),
        })
    }

    pub fn size(&self) -> Result<u64> {
        Ok(self.name.check(self.file.metadata())?.len())
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        self.name.check(self.file.set_len(size))
    }

    pub fn preallocate(&self, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        // SAFETY: takes no pointer.
        match unsafe { libc::posix_fallocate(self.file.as_raw_fd(), 0, size as i64) } {
            0 => Ok(()),
            code => self.name.check(Err(io::Error::from_raw_os_error(code))),
        }
    }

    pub fn sync(&self) -> Result<()> {
        self.name.check(self.file.sync_data())
    }

    /// Runs `action` while no other rank in atomic mode writes, nor reads if `writing`.
    pub fn atomically<T>(&self, writing: bool, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let _exclusive = lock(&self.thread_lock);
        self.name.check(if writing {
            self.file.lock()
        } else {
            self.file.lock_shared()
        })?;
        let outcome = action();
        self.name.check(self.file.unlock())?;
        outcome
    }

    pub fn write(&self, view: &View, position: u64, mut data: &[u8]) -> Result<()> {
        view.for_each_range(position..position + data.len() as u64, |range| {
            let piece;
            (piece, data) = data.split_at((range.end - range.start) as usize);
            self.name
                .check(self.file.write_all_at(piece, range.start))?;
            Ok(true)
        })?;
        ensure!(
            data.is_empty(),
            Io,
            "the view's filetype is empty, so nothing can be written"
        );
        Ok(())
    }

    /// Returns fewer bytes at the end of the file.
    pub fn read(&self, view: &View, position: u64, length: usize) -> Result<Vec<u8>> {
        let mut data = allocation::filled(0, length)?;
        let mut filled = 0;
        let (mut ahead, mut ahead_start) = (Vec::new(), 0);
        view.for_each_range(position..position + length as u64, |range| {
            let wanted = (range.end - range.start) as usize;
            let piece = &mut data[filled..][..wanted];
            let found = if wanted >= SHORT_PIECE || wanted == length {
                self.read_at(piece, range.start)?
            } else {
                if range.start < ahead_start || range.end > ahead_start + ahead.len() as u64 {
                    ahead_start = range.start;
                    ahead.resize(READ_AHEAD as usize, 0);
                    let found = self.read_at(&mut ahead, ahead_start)?;
                    ahead.truncate(found);
                }
                let rest = &ahead[(range.start - ahead_start) as usize..];
                let found = wanted.min(rest.len());
                piece[..found].copy_from_slice(&rest[..found]);
                found
            };
            filled += found;
            Ok(found == wanted)
        })?;
        data.truncate(filled);
        Ok(data)
    }

    fn read_at(&self, piece: &mut [u8], offset: u64) -> Result<usize> {
        let mut filled = 0;
        while filled < piece.len() {
            match self
                .file
                .read_at(&mut piece[filled..], offset + filled as u64)
            {
                Ok(0) => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => filled += self.name.check(outcome)?,
            }
        }
        Ok(filled)
    }
}
