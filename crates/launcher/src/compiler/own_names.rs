//! The MPI names that Fortran sources declare themselves.
//!
//! Programs written for MPICH must declare `MPI_AINT_ADD` after `mpif.h`, and may define `MPI_SEND`
//! in a unit that uses the module `mpi`. Fortran forbids both if we declare the name too.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

const EXTENSIONS: [&str; 7] = ["f", "for", "ftn", "f90", "f95", "f03", "f08"];
const UNDECLARED_IN_MPICH: [&str; 2] = ["mpi_aint_add", "mpi_aint_diff"];

/// In lower case.
#[derive(Debug, Default, PartialEq)]
pub struct OwnNames {
    pub functions: BTreeSet<String>,
    pub subroutines: BTreeSet<String>,
}

impl OwnNames {
    pub fn in_sources(arguments: &[OsString]) -> Self {
        let is_source = |path: &&Path| {
            path.is_file()
                && path
                    .extension()
                    .is_some_and(|own| EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it)))
        };
        let sources = arguments.iter().map(Path::new).filter(is_source);
        let texts = Vec::from_iter(sources.filter_map(|path| fs::read(path).ok()));
        Self::in_text(&String::from_utf8_lossy(&texts.join(&b'\n')))
    }

    fn in_text(text: &str) -> Self {
        let (mut own, mut imported, mut statement) =
            (Self::default(), BTreeSet::new(), String::new());
        for line in text.to_lowercase().lines() {
            statement += line.split('!').next().unwrap_or(line).trim();
            if statement.ends_with('&') {
                continue;
            }
            let words = statement.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
            let mut words = words.filter(|word| !word.is_empty()).map(String::from);
            match words.next().as_deref() {
                Some("use") => imported.extend(words),
                Some("subroutine") => own
                    .subroutines
                    .extend(words.next().filter(|name| name.starts_with("mpi_"))),
                Some("integer" | "external") => own
                    .functions
                    .extend(words.filter(|it| UNDECLARED_IN_MPICH.contains(&it.as_str()))),
                _ => {}
            }
            statement.clear();
        }
        own.subroutines.retain(|name| !imported.contains(name));
        own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_declarations_count() {
        let own = OwnNames::in_text(
            "C integer MPI_Aint_diff\r\n  INTEGER(kind=8), external :: &\r\n MPI_Aint_add ! mpi_aint_diff\r\n\
             x = MPI_Aint_diff(a, b)\n call MPI_Wait(r)\n\tSubroutine  MPI_Send (buf)\n\
             subroutine mpi_recv(buf)\n use mpi, unused => MPI_Recv\n",
        );
        assert_eq!(Vec::from_iter(own.functions), ["mpi_aint_add"]);
        assert_eq!(Vec::from_iter(own.subroutines), ["mpi_send"]);
    }
}
