//! The module `mpi`. Compiled modules differ between compiler versions, so each is made on first use.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use smpi_mpi_abi::fortran::MODULE;

use super::joined;

pub fn flags(compiler: &[OsString], include: &Path) -> Result<Vec<OsString>> {
    let modules = module_folder(compiler, include)?;
    // With mpif.h, one procedure is called with buffers of many types.
    Ok(vec![
        joined("-I", &modules),
        "-fallow-argument-mismatch".into(),
    ])
}

fn run(compiler: &[OsString], arguments: &[OsString]) -> Result<Vec<u8>> {
    let name = &compiler[0];
    let mut command = Command::new(name);
    let output = command.args(&compiler[1..]).args(arguments).output();
    let output = output
        .with_context(|| format!("cannot run the compiler {name:?} (SMPI_FC names another)"))?;
    ensure!(
        output.status.success(),
        "{name:?} cannot build the module `mpi`, which needs gfortran 10 or later:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output.stdout)
}

fn module_folder(compiler: &[OsString], include: &Path) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    let version = run(compiler, &["-dumpfullversion".into()])?;
    (compiler, version, MODULE).hash(&mut hasher);
    let folder = include.join(format!("modules-{:016x}", hasher.finish()));
    let module = folder.join("mpi.mod");
    if !module.exists() {
        // Several compilers of a parallel build may get here at once, so each builds the module in
        // a folder of its own and then renames it.
        let draft = tempfile::tempdir_in(include)?;
        let source = draft.path().join("mpi.f90");
        fs::write(&source, MODULE)?;
        run(
            compiler,
            &[
                "-fsyntax-only".into(),
                joined("-J", draft.path()),
                source.into(),
            ],
        )?;
        fs::create_dir_all(&folder)?;
        fs::rename(draft.path().join("mpi.mod"), module)?;
    }
    Ok(folder)
}
