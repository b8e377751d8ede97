//! Writes an output beside its target, and gives it the target's name by a rename.

use std::fs::{self, File};
use std::io::ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
use std::io::{self, BufWriter, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, access, linkat};

use super::OutputError;
use super::plan::{Destination, Target};
use super::stream::Stream;

/// A failure to write is kept until [`Self::close`], so that it does not end a running job.
/// One that is dropped before it is published leaves the target as it was.
pub struct OutputFile {
    path: PathBuf,
    writer: io::Result<BufWriter<Storage>>,
}

pub enum Storage {
    /// A file without a name, and the name that it is to get.
    Draft(File, PathBuf),
    Published(File),
    Stream(Stream),
}

impl Target {
    /// Changes nothing on the disk. A named pipe waits here for its reader.
    pub fn open(self) -> Result<OutputFile, OutputError> {
        let Self { path, destination } = self;
        let storage = match destination {
            Destination::File(target) => create_draft(&target).map(|it| Storage::Draft(it, target)),
            Destination::Descriptor(number) => {
                Stream::open(&path, Some(number)).map(Storage::Stream)
            }
            Destination::Special => Stream::open(&path, None).map(Storage::Stream),
        };
        match storage {
            Ok(storage) => Ok(OutputFile {
                path,
                writer: Ok(BufWriter::with_capacity(1 << 16, storage)),
            }),
            Err(error) => Err(OutputError::Create(path, error)),
        }
    }
}

impl OutputFile {
    pub fn write(&mut self, step: impl FnOnce(&mut BufWriter<Storage>) -> io::Result<()>) {
        if let Ok(writer) = &mut self.writer
            && let Err(error) = step(writer)
        {
            // Dropping the buffer whole would try to write it once more.
            _ = std::mem::replace(&mut self.writer, Err(error)).map(BufWriter::into_parts);
        }
    }

    pub fn flush(&mut self) {
        self.write(Write::flush);
    }

    /// Whether publishing it would take the place of an existing file.
    pub fn would_replace(&self) -> bool {
        let storage = self.writer.as_ref().map(BufWriter::get_ref);
        matches!(storage, Ok(Storage::Draft(_, target)) if target.exists())
    }

    /// Flushes, and replaces the target with what has been written. Writing may go on.
    pub fn publish(&mut self) {
        self.write(|writer| {
            writer.flush()?;
            if let Storage::Draft(draft, target) = writer.get_mut() {
                *writer.get_mut() = Storage::Published(replace(target, draft)?);
            }
            Ok(())
        });
    }

    pub fn close(mut self) -> Result<(), OutputError> {
        self.publish();
        (self.writer.map(drop)).map_err(|error| OutputError::Write(self.path, error))
    }

    pub fn close_with(mut self, text: &str) -> Result<(), OutputError> {
        self.write(|file| file.write_all(text.as_bytes()));
        self.close()
    }
}

impl Write for Storage {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Draft(file, _) | Self::Published(file) => file.write(bytes),
            Self::Stream(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}

/// The user may write a file but not its name: its folder is not theirs, or it is a mount point.
fn forbids_renaming(error: &io::Error) -> bool {
    [PermissionDenied, ReadOnlyFilesystem, ResourceBusy].contains(&error.kind())
}

fn create_draft(target: &Path) -> io::Result<File> {
    // A rename would replace even a file that is write-protected.
    match access(target, Access::WRITE_OK).map_err(io::Error::from) {
        Err(error) if error.kind() != NotFound => return Err(error),
        _ => fs::metadata(folder_of(target))?,
    };
    match tempfile::tempfile_in(folder_of(target)) {
        Err(error) if forbids_renaming(&error) && target.exists() => tempfile::tempfile(),
        draft => draft,
    }
}

/// Returns the file that now has the target's name, positioned at its end.
fn replace(target: &Path, draft: &mut File) -> io::Result<File> {
    match rename_onto(target, draft) {
        Err(error) if forbids_renaming(&error) => copy(draft, File::create(target)?),
        renamed => renamed,
    }
}

fn rename_onto(target: &Path, draft: &mut File) -> io::Result<File> {
    let unnamed = format!("/proc/self/fd/{}", draft.as_raw_fd());
    let named = tempfile::Builder::new().prefix(".smpi-").make_in(
        folder_of(target),
        // Some file systems, such as NFS, cannot name a file that has no name.
        |name| match linkat(CWD, &unnamed, CWD, name, AtFlags::SYMLINK_FOLLOW) {
            Ok(()) => draft.try_clone(),
            Err(_) => File::create_new(name),
        },
    )?;
    if let Ok(old) = fs::metadata(target) {
        // Only root may give a file away, and some file systems have neither owners nor modes.
        _ = fchown(&named, None, Some(old.gid()));
        _ = named.as_file().set_permissions(old.permissions());
        _ = fchown(&named, Some(old.uid()), None);
    }
    if named.as_file().metadata()?.len() < draft.metadata()?.len() {
        copy(draft, named.as_file())?;
    }
    Ok(named.persist(target)?)
}

fn copy<W: Write>(draft: &mut File, mut to: W) -> io::Result<W> {
    draft.rewind()?;
    io::copy(draft, &mut to)?;
    Ok(to)
}
