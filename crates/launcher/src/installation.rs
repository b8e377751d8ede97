//! The folder that offers our headers and library under the names that programs look for.
//!
//! `cargo install` delivers only executables, so the library is built as one and the headers are
//! embedded. Each installation has a folder of its own, which stays the same across upgrades
//! because programs remember it.

use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

const HEADERS: &[(&str, &str)] = &[
    ("mpi.h", smpi_mpi_abi::header::MPI_H),
    ("mpif.h", smpi_mpi_abi::fortran::MPIF_H),
];

/// Each name that a linker or loader asks for, and the file beside our commands that answers.
const LIBRARIES: &[(&str, &str)] = &[
    ("libmpi_abi.so", "smpi-runtime"),
    ("libmpi_abi.so.1", "smpi-runtime"),
];

const CACHE_VARIABLE: &str = "SMPI_CACHE_DIR";

pub struct Installation {
    root: PathBuf,
}

impl Installation {
    /// Creates or refreshes the folder. Any number of processes may do so at once.
    pub fn prepare() -> Result<Self> {
        let executable = env::current_exe().context("cannot find our own executable")?;
        let commands = executable.parent().unwrap_or(Path::new("/"));
        for (_, file) in LIBRARIES {
            let library = commands.join(file);
            ensure!(
                library.is_file(),
                "the MPI library {} is missing",
                library.display()
            );
        }
        if let Some(cache) = env::var_os(CACHE_VARIABLE).filter(|cache| !cache.is_empty()) {
            return Self::prepare_in(&path::absolute(cache)?, commands);
        }
        let home = env::home_dir().map(|home| home.join(".cache"));
        let caches = [env::var_os("XDG_CACHE_HOME").map(PathBuf::from), home];
        let cache = caches
            .into_iter()
            .flatten()
            .find(|cache| cache.is_absolute());
        // Compute nodes and containers often have no home folder, or a read-only one.
        match cache.map(|cache| Self::prepare_in(&cache.join("smpi"), commands)) {
            Some(Ok(installation)) => Ok(installation),
            _ => Self::prepare_in(&private_temporary_folder()?, commands),
        }
    }

    pub fn include_folder(&self) -> PathBuf {
        self.root.join("include")
    }

    pub fn library_folder(&self) -> PathBuf {
        self.root.join("lib")
    }

    fn prepare_in(cache: &Path, commands: &Path) -> Result<Self> {
        ensure!(
            !cache
                .as_os_str()
                .as_bytes()
                .iter()
                .any(|byte| b":;,".contains(byte)),
            "the linker and loader would split {} at its punctuation: set {CACHE_VARIABLE} to another folder",
            cache.display()
        );
        let mut hasher = DefaultHasher::new();
        hasher.write(commands.as_os_str().as_bytes());
        let installation = Self {
            root: cache.join(format!("{:016x}", hasher.finish())),
        };
        installation.fill(commands).with_context(|| {
            format!(
                "cannot write to {} ({CACHE_VARIABLE} names another folder)",
                cache.display()
            )
        })?;
        Ok(installation)
    }

    /// Every file appears by a rename, so nobody sees half of one.
    fn fill(&self, commands: &Path) -> io::Result<()> {
        let (include, lib) = (self.include_folder(), self.library_folder());
        fs::create_dir_all(&include)?;
        fs::create_dir_all(&lib)?;
        for (name, text) in HEADERS {
            let header = include.join(name);
            if fs::read(&header).ok().as_deref() != Some(text.as_bytes()) {
                let mut draft = tempfile::Builder::new()
                    .permissions(Permissions::from_mode(0o644))
                    .tempfile_in(&include)?;
                draft.write_all(text.as_bytes())?;
                draft.persist(header)?;
            }
        }
        for (name, file) in LIBRARIES {
            let (link, library) = (lib.join(name), commands.join(file));
            if fs::read_link(&link).ok().as_ref() != Some(&library) {
                let draft =
                    tempfile::Builder::new().make_in(&lib, |draft| symlink(&library, draft));
                draft?.persist(link)?;
            }
        }
        Ok(())
    }
}

/// Programs load code from this folder, so it must not be one that another user prepared.
fn private_temporary_folder() -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = env::temp_dir().join(format!("smpi-{user}"));
    let advice = format!("set {CACHE_VARIABLE} to a folder of your own");
    let found = (DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder))
    .and_then(|()| fs::symlink_metadata(&folder))
    .with_context(|| format!("cannot create {} ({advice})", folder.display()))?;
    ensure!(
        found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0,
        "other users can write to {}: {advice}",
        folder.display()
    );
    Ok(folder)
}
