//! What a program's file says about how it finds MPI.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_NEEDED, DT_RPATH, PT_INTERP};
use elf::endian::AnyEndian;
use memchr::memmem;

/// From the error messages of MPICH and Open MPI, so they survive stripping.
const MARKS: [&str; 3] = ["MPII_Init_thread", "MPIR_Init_thread", "ompi_mpi_init: "];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Linkage {
    /// It needs one of our sonames, and has no path of its own that would win over ours.
    Plain {
        /// It calls `SMPI_SHARED_MALLOC`, and may give the result to `free`.
        folds: bool,
    },
    /// The loader does not run for it, and it holds an MPI.
    StaticMpi,
    /// A script, an interpreter, or anything else.
    Unknown,
}

impl Linkage {
    pub fn of(program: &OsStr, directory: &Path, search_path: Option<&OsStr>, ours: &Path) -> Self {
        let file = locate(program, directory, search_path);
        file.and_then(|file| inspect(&file, ours))
            .unwrap_or(Self::Unknown)
    }
}

fn locate(program: &OsStr, directory: &Path, search_path: Option<&OsStr>) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(directory.join(program));
    }
    let mut files =
        env::split_paths(search_path?).map(|folder| directory.join(folder).join(program));
    files.find(|file| file.is_file())
}

fn inspect(path: &Path, ours: &Path) -> Option<Linkage> {
    // Opening a pipe would block.
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(file).ok()?;
    if !elf
        .segments()
        .iter()
        .any(|segment| segment.p_type == PT_INTERP)
    {
        let bytes = fs::read(path).ok()?;
        let holds = |mark: &&str| memmem::find(&bytes, mark.as_bytes()).is_some();
        return MARKS.iter().any(holds).then_some(Linkage::StaticMpi);
    }
    let entries: Vec<_> = elf.dynamic().ok()??.iter().collect();
    let (symbols, names) = elf.dynamic_symbol_table().ok()??;
    let needed = entries.iter().filter(|entry| entry.d_tag == DT_NEEDED);
    let mut needed = needed.filter_map(|entry| names.get(entry.d_val() as usize).ok());
    let needs_ours = needed.any(|name| !name.contains('/') && ours.join(name).exists());
    let has_own_path = entries.iter().any(|entry| entry.d_tag == DT_RPATH);
    let is_folding = |name: &str| name.starts_with("smpi_shared_malloc");
    let folds = symbols
        .iter()
        .any(|it| names.get(it.st_name as usize).is_ok_and(is_folding));
    (needs_ours && !has_own_path).then_some(Linkage::Plain { folds })
}
