//! The Fortran modules. Compiled ones differ between compiler versions, so they are made on first use.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use smpi_mpi_abi::fortran::{MODULES, MPIF_H};

use super::joined;
use super::own_names::OwnNames;

pub fn flags(
    compiler: &[OsString],
    arguments: &[OsString],
    include: &Path,
) -> Result<Vec<OsString>> {
    let folder = module_folder(compiler, &OwnNames::in_sources(arguments), include)?;
    // With mpif.h, one procedure is called with buffers of many types.
    Ok(vec![
        joined("-I", &folder),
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
        "{name:?} cannot build MPI's modules, which need gfortran 10 or later:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output.stdout)
}

fn header_without(functions: &BTreeSet<String>) -> String {
    let declares =
        |line: &str, name: &String| line.to_lowercase().ends_with(&format!(" {name}, p{name}"));
    let lines = MPIF_H
        .lines()
        .filter(|line| !functions.iter().any(|name| declares(line, name)));
    lines.map(|line| format!("{line}\n")).collect()
}

/// All modules, of which `mpi` is the last.
fn source_without(subroutines: &BTreeSet<String>) -> String {
    let source = MODULES.map(|(_, source)| source).concat();
    let mpi = MODULES[MODULES.len() - 1].1.to_lowercase();
    let ours = subroutines
        .iter()
        .filter(|name| mpi.contains(&format!("subroutine {name}(")));
    let hidden = String::from_iter(ours.map(|name| format!("private :: {name}\n")));
    format!(
        "{}{hidden}end module\n",
        source.trim_end_matches("end module\n")
    )
}

fn module_folder(compiler: &[OsString], own: &OwnNames, include: &Path) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    let version = run(compiler, &["-dumpfullversion".into()])?;
    let (source, header) = (
        source_without(&own.subroutines),
        header_without(&own.functions),
    );
    (compiler, version, &source, &header).hash(&mut hasher);
    let folder = include.join(format!("modules-{:016x}", hasher.finish()));
    if !folder.exists() {
        // Several compilers of a parallel build may get here at once, so each builds the modules in
        // a folder of its own and then renames it.
        let draft = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o755))
            .tempdir_in(include)?;
        let file = draft.path().join("modules.f90");
        fs::write(&file, source)?;
        fs::write(draft.path().join("mpif.h"), header)?;
        run(
            compiler,
            &[
                "-fsyntax-only".into(),
                joined("-J", draft.path()),
                file.into(),
            ],
        )?;
        fs::rename(draft.path(), &folder)
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}
