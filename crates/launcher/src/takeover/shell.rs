//! `smpi env`: the variables that make us the MPI of a build or a script.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

use crate::installation::Installation;

/// What mpi4py, Autoconf's macros and Meson read.
const COMMANDS: [(&str, &str); 6] = [
    ("MPICC", "mpicc"),
    ("MPICXX", "mpicxx"),
    ("MPIFC", "mpifort"),
    ("MPIF77", "mpif77"),
    ("MPIF90", "mpif90"),
    ("MPIEXEC", "mpiexec"),
];

pub fn print_environment() -> Result<()> {
    let installation = Installation::prepare()?;
    let commands = installation.command_folder();
    let mut script = export("PATH", &commands, ":\"$PATH\"")?;
    script.extend(export("MPI_HOME", installation.root(), "")?);
    for (variable, command) in COMMANDS {
        script.extend(export(variable, &commands.join(command), "")?);
    }
    Ok(io::stdout().write_all(&script)?)
}

fn export(variable: &str, path: &Path, rest: &str) -> Result<Vec<u8>> {
    let path = shlex::bytes::try_quote(path.as_os_str().as_bytes())?;
    Ok([
        format!("export {variable}=").as_bytes(),
        &path,
        rest.as_bytes(),
        b"\n",
    ]
    .concat())
}
