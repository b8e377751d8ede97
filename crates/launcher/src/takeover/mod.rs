//! Getting our library into a program that was linked against another MPI.
//!
//! `LD_LIBRARY_PATH` does it for a program that simply needs a soname. For any other, the loader
//! also gets our auditor, which wins over an `RPATH`, follows scripts and `dlopen`, and stops a
//! process whose MPI it cannot replace.

mod executable;
mod shell;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use clap::ValueEnum;
use smpi_rank_daemon::{PRELOADED_LIBRARY, folding};

use self::executable::Linkage;
pub use self::shell::print_environment;
use crate::installation::Installation;

const AUDITOR: &str = "libsmpi-takeover.so";

/// Enough thread-local storage for most libraries, such as jemalloc. `takeover.c` explains why an
/// auditor needs it, and raises it for a program that needs more.
const TLS_RESERVE: &str = "glibc.rtld.optional_static_tls=16384";

/// Values with which MPICH and Open MPI refuse to start. They catch the one case that we cannot
/// see: a static executable that a script runs, whose ranks would otherwise each run alone.
const TRIPWIRES: [&str; 2] = ["MPIR_CVAR_DEBUG_HOLD", "OMPI_MCA_pml"];

type Variables = BTreeMap<OsString, OsString>;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Abi {
    /// The standard ABI of MPI 5.0
    Standard,
    /// Also Intel MPI's, MVAPICH's and Cray's
    Mpich,
    #[value(alias = "open-mpi", alias = "ompi")]
    Openmpi,
}

impl Abi {
    /// Carries the choice to the machines that start the ranks.
    pub const VARIABLE: &str = "SMPI_ABI_LIBRARY";

    pub fn soname(self) -> &'static str {
        match self {
            Self::Standard => "libmpi_abi.so.1",
            Self::Mpich => "libmpi.so.12",
            Self::Openmpi => "libmpi.so.40",
        }
    }
}

/// Adds to a rank's variables. Fails if the program's MPI cannot be replaced.
pub fn prepare(
    installation: &Installation,
    program: &OsStr,
    directory: &Path,
    variables: &mut Variables,
) -> io::Result<()> {
    let folder = installation.library_folder();
    let search_path = variables.get(OsStr::new("PATH"));
    let linkage = Linkage::of(
        program,
        directory,
        search_path.map(OsString::as_os_str),
        &folder,
    );
    if linkage == Linkage::StaticMpi {
        return Err(io::Error::other(
            "cannot take over this program, because MPI is linked into it statically",
        ));
    }
    prepend(variables, "LD_LIBRARY_PATH", folder.as_os_str());
    // A whole path survives a script that resets the search path.
    let has_space = folder.as_os_str().as_encoded_bytes().contains(&b' ');
    let place = if has_space { Path::new("") } else { &folder };
    let mut stand_ins = place.join(PRELOADED_LIBRARY.0).into_os_string();
    let has_threshold =
        (variables.get(OsStr::new(folding::VARIABLE))).is_some_and(|it| it != folding::NEVER);
    if has_threshold || linkage == (Linkage::Plain { folds: true }) {
        stand_ins.extend([":".as_ref(), place.join(folding::LIBRARY.0).as_os_str()]);
    }
    prepend(variables, "LD_PRELOAD", &stand_ins);
    // AddressSanitizer otherwise refuses to run behind any preloaded library.
    prepend(
        variables,
        "ASAN_OPTIONS",
        "verify_asan_link_order=0".as_ref(),
    );
    // A sanitizer that is linked into the program looks like the program to us. With this setting
    // it does not read the clock while it holds its allocator's lock.
    for options in [
        "ASAN_OPTIONS",
        "LSAN_OPTIONS",
        "MSAN_OPTIONS",
        "TSAN_OPTIONS",
    ] {
        prepend(
            variables,
            options,
            "allocator_release_to_os_interval_ms=-1".as_ref(),
        );
    }
    // A bare name, which the search path finds: LD_PRELOAD would split a path at its spaces.
    let chosen = variables.get(OsStr::new(Abi::VARIABLE)).cloned();
    if let Some(soname) = &chosen {
        prepend(variables, "LD_PRELOAD", soname);
    }
    if linkage == Linkage::Unknown || chosen.is_some() {
        prepend(variables, "LD_AUDIT", folder.join(AUDITOR).as_os_str());
        variables.insert("SMPI_LIBRARY_FOLDER".into(), folder.into());
        prepend(variables, "GLIBC_TUNABLES", TLS_RESERVE.as_ref());
        let cause = "smpi cannot take over a statically linked MPI";
        variables.extend(TRIPWIRES.map(|name| (name.into(), cause.into())));
    }
    Ok(())
}

/// A job that another job starts has these already.
fn prepend(variables: &mut Variables, name: &str, first: &OsStr) {
    let list = variables.entry(name.into()).or_default();
    if list.is_empty() {
        *list = first.to_owned();
    } else if !list
        .as_encoded_bytes()
        .starts_with(first.as_encoded_bytes())
    {
        *list = [first, list].join(OsStr::new(":"));
    }
}
