//! Checks each output's path against everything else that the command uses.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::OutputError;
use crate::signature::RECORDING_SIGNATURE;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// What may surround a file's name within one argument, as in `--in=a,b` or `sh -c './app <a'`.
const SEPARATORS: &[u8] = b" \t\n=,:;@<>|&()'\"`";
const SOURCE_EXTENSIONS: [&str; 21] = [
    "c", "cc", "cpp", "cxx", "h", "hpp", "cu", "f", "f90", "f95", "f03", "f08", "py", "sh", "jl",
    "r", "pl", "rb", "rs", "go", "jar",
];

/// The files that one command uses. Name every input before the first output.
pub struct OutputPlan {
    /// What each file is used as, in the words of the error message.
    uses: HashMap<Identity, Use>,
    takes_standard_output: bool,
}

struct Use {
    description: String,
    /// Others write to it too, so one more output that only appends does no harm.
    allows_appending: bool,
}

/// The same for all paths that lead to one file.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Inode(u64, u64),
    Missing(PathBuf),
}

/// A path that has passed the checks.
pub struct Target {
    /// As the user wrote it.
    pub(super) path: PathBuf,
    pub(super) destination: Destination,
}

pub(super) enum Destination {
    /// A regular file, which need not exist yet, by a path without symbolic links.
    File(PathBuf),
    /// One of our open descriptors, as `/dev/stdout` names it.
    Descriptor(RawFd),
    /// A named pipe or a device.
    Special,
}

impl OutputPlan {
    pub fn new(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut plan = Self {
            uses: HashMap::new(),
            takes_standard_output: false,
        };
        for input in inputs {
            plan.protect_input(input.as_ref());
        }
        plan.protect("/dev/stdin".as_ref(), "its standard input".into(), false);
        plan.protect("/dev/stdout".as_ref(), "its standard output".into(), true);
        plan.protect("/dev/stderr".as_ref(), "its standard error".into(), true);
        plan
    }

    pub fn protect_input(&mut self, input: &Path) {
        self.protect(input, format!("the input {}", input.display()), false);
    }

    /// Protects a program that runs in `directory`, and every file that its arguments name.
    pub fn protect_command(
        &mut self,
        program: &OsStr,
        arguments: &[OsString],
        directory: &Path,
        search_path: &OsStr,
    ) {
        // Behind a wrapper such as `valgrind`, the program is one of the arguments.
        let on_path = |name: &OsStr| {
            let folders = env::split_paths(search_path);
            let mut files = folders.map(|folder| directory.join(folder).join(name));
            files.find(|file| file.is_file())
        };
        for file in on_path(program)
            .into_iter()
            .chain([directory.join(program)])
        {
            self.protect(&file, format!("the program {}", program.display()), false);
        }
        for argument in arguments {
            let parts = (argument.as_bytes())
                .split(|byte| SEPARATORS.contains(byte))
                .map(OsStr::from_bytes);
            let value = argument.as_bytes().splitn(2, |byte| *byte == b'=').last();
            let names = [argument.as_os_str()].into_iter();
            for name in names.chain(value.map(OsStr::from_bytes)).chain(parts) {
                for file in on_path(name).into_iter().chain([directory.join(name)]) {
                    self.protect(&file, format!("the argument {}", name.display()), false);
                }
            }
        }
    }

    /// Checks an output that is written in one piece, or as lines of text.
    pub fn add(&mut self, flag: &'static str, path: &Path) -> Result<Target, OutputError> {
        self.check(flag, path, true)
    }

    /// Checks an output that is written bit by bit, and so cannot share a pipe with another.
    pub fn add_unshared(&mut self, flag: &'static str, path: &Path) -> Result<Target, OutputError> {
        self.check(flag, path, false)
    }

    /// Whether an output goes to standard output, where a summary would spoil it.
    pub fn takes_standard_output(&self) -> bool {
        self.takes_standard_output
    }

    fn protect(&mut self, path: &Path, description: String, allows_appending: bool) {
        if let Some(identity) = Identity::of(path) {
            self.uses.entry(identity).or_insert(Use {
                description,
                allows_appending,
            });
        }
    }

    fn check(
        &mut self,
        flag: &'static str,
        path: &Path,
        shares: bool,
    ) -> Result<Target, OutputError> {
        let destination =
            Destination::of(path).map_err(|error| OutputError::Create(path.into(), error))?;
        let replaces = matches!(destination, Destination::File(_));
        if let Some(identity) = Identity::of(path) {
            let in_use = |other: &&Use| replaces || !other.allows_appending;
            if let Some(other) = self.uses.get(&identity).filter(in_use) {
                return Err(OutputError::InUse {
                    flag,
                    path: path.into(),
                    other_use: other.description.clone(),
                });
            }
            let own = Use {
                description: format!("the output of {flag}"),
                allows_appending: shares && !replaces,
            };
            self.uses.insert(identity, own);
        }
        if let Destination::File(file) = &destination
            && let Some(kind) = irreplaceable_kind(file, flag)
        {
            let path = path.into();
            return Err(OutputError::WrongKind { flag, path, kind });
        }
        let inode = |path: &Path| fs::metadata(path).ok().map(|file| Identity::inode(&file));
        self.takes_standard_output |=
            inode(path).is_some_and(|file| Some(file) == inode("/dev/stdout".as_ref()));
        let path = path.into();
        Ok(Target { path, destination })
    }
}

impl Identity {
    /// `None` for what has no contents to lose, such as a terminal or `/dev/null`.
    fn of(path: &Path) -> Option<Self> {
        match fs::metadata(path) {
            Ok(file) if file.is_file() || file.file_type().is_fifo() => Some(Self::inode(&file)),
            Ok(_) => None,
            Err(_) => match Destination::of(path) {
                Ok(Destination::File(file)) => Some(Self::Missing(file)),
                _ => None,
            },
        }
    }

    fn inode(file: &Metadata) -> Self {
        Self::Inode(file.dev(), file.ino())
    }
}

impl Destination {
    /// Follows links one at a time, since the last may dangle, or stand for a descriptor.
    fn of(given: &Path) -> io::Result<Self> {
        let descriptors = fs::canonicalize("/proc/self/fd").ok();
        let mut path = std::path::absolute(given)?;
        for _ in 0..MAX_LINKS {
            let (folder, name) = (path.parent().zip(path.file_name()))
                .filter(|_| !path.as_os_str().as_bytes().ends_with(b"/"))
                .ok_or(Errno::ISDIR)?;
            // A folder that is missing may yet be made. If it is not, opening fails.
            let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.into());
            let file = folder.join(name);
            match fs::symlink_metadata(&file) {
                Ok(_) if Some(&folder) == descriptors.as_ref() => {
                    let number = name.to_str().and_then(|name| name.parse().ok());
                    return Ok(Self::Descriptor(number.ok_or(Errno::BADF)?));
                }
                Ok(found) if found.is_dir() => return Err(Errno::ISDIR.into()),
                Ok(found) if found.is_symlink() => path = folder.join(fs::read_link(&file)?),
                Ok(found) if !found.is_file() => return Ok(Self::Special),
                // The kernel's link to another process's pipe holds no path.
                Err(_) if given.exists() => return Ok(Self::Special),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => return Ok(Self::File(file)),
            }
        }
        Err(Errno::LOOP.into())
    }
}

/// A flag that lacks its value takes the next word, which is often a program or a recording.
fn irreplaceable_kind(file: &Path, flag: &str) -> Option<&'static str> {
    let mut start = Vec::new();
    let mut old = File::open(file)
        .ok()?
        .take(RECORDING_SIGNATURE.len() as u64);
    old.read_to_end(&mut start).ok()?;
    let extension = file.extension().unwrap_or_default();
    if start.starts_with(b"\x7fELF")
        || start.starts_with(b"#!")
        || (SOURCE_EXTENSIONS.iter()).any(|source| extension.eq_ignore_ascii_case(source))
    {
        Some("program")
    } else {
        (start == RECORDING_SIGNATURE && flag != "--record").then_some("recording")
    }
}
