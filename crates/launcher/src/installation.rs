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
    // SimGrid's programs include these too.
    ("smpi.h", INCLUDES_MPI_H),
    ("smpi/smpi.h", INCLUDES_MPI_H),
    ("smpi/mpi.h", INCLUDES_MPI_H),
];
const INCLUDES_MPI_H: &str = "#include <mpi.h>\n";

const LIBRARY: &str = "smpi-runtime";

/// Each name that a linker, a loader or a build asks for, and the file beside our commands that
/// answers.
const LINKS: &[(&str, &str)] = &[
    ("lib/libmpi_abi.so", LIBRARY),
    ("lib/libmpi_abi.so.1", LIBRARY),
    ("bin/mpicc", "smpi-cc"),
    ("bin/mpicxx", "smpi-cxx"),
    ("bin/mpic++", "smpi-cxx"),
    ("bin/mpifort", "smpi-fc"),
    ("bin/mpif77", "smpi-fc"),
    ("bin/mpif90", "smpi-fc"),
    ("bin/mpiexec", "smpi-launch"),
    ("bin/mpirun", "smpi-launch"),
];

/// The other MPIs' Fortran libraries, and which of our libraries has their symbols.
const FORTRAN_LIBRARIES: &[(&str, &str)] = &[
    ("libmpifort.so.12", "libmpi.so.12"),
    ("libmpichfort.so.12", "libmpich.so.12"),
    ("libmpi_mpifh.so.40", "libmpi.so.40"),
    ("libmpi_usempi_ignore_tkr.so.40", "libmpi.so.40"),
    ("libmpi_usempif08.so.40", "libmpi.so.40"),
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
        let library = commands.join(LIBRARY);
        ensure!(
            library.is_file(),
            "the MPI library {} is missing",
            library.display()
        );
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

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Our commands, under the names that other MPIs give theirs.
    pub fn command_folder(&self) -> PathBuf {
        self.root.join("bin")
    }

    pub fn include_folder(&self) -> PathBuf {
        self.root.join("include")
    }

    pub fn valgrind_suppressions(&self) -> PathBuf {
        self.root.join("valgrind.supp")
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

    fn fill(&self, commands: &Path) -> io::Result<()> {
        let (include, lib) = (self.include_folder(), self.library_folder());
        for folder in [&include.join("smpi"), &lib, &self.command_folder()] {
            fs::create_dir_all(folder)?;
        }
        for (name, text) in HEADERS {
            self.place_file(&include.join(name), text.as_bytes())?;
        }
        for (name, bytes) in smpi_mpi_abi::SHIMS.iter().chain([
            &smpi_rank_daemon::PRELOADED_LIBRARY,
            &smpi_rank_daemon::folding::LIBRARY,
        ]) {
            self.place_file(&lib.join(name), bytes)?;
        }
        self.place_file(
            &self.valgrind_suppressions(),
            include_bytes!("valgrind.supp"),
        )?;
        for (name, library) in FORTRAN_LIBRARIES {
            self.place_link(&lib.join(name), Path::new(library))?;
        }
        for (name, file) in LINKS {
            self.place_link(&self.root.join(name), &commands.join(file))?;
        }
        Ok(())
    }

    /// By a rename, so nobody sees half of it.
    fn place_file(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        if fs::read(path).ok().as_deref() != Some(contents) {
            let mut draft = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o644))
                .tempfile_in(&self.root)?;
            draft.write_all(contents)?;
            draft.persist(path)?;
        }
        Ok(())
    }

    fn place_link(&self, link: &Path, target: &Path) -> io::Result<()> {
        if fs::read_link(link).ok().as_deref() != Some(target) {
            let draft =
                tempfile::Builder::new().make_in(&self.root, |draft| symlink(target, draft));
            draft?.persist(link)?;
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
