//! What the library exports.

use std::collections::BTreeSet;
use std::fs;

use elf::ElfBytes;
use elf::endian::AnyEndian;
use smpi_mpi_abi::SHIMS;
use smpi_mpi_abi::header::MPI_H;

use crate::support::launch;

fn exports(library: &[u8]) -> BTreeSet<String> {
    let library = ElfBytes::<AnyEndian>::minimal_parse(library).unwrap();
    let (symbols, names) = library.dynamic_symbol_table().unwrap().unwrap();
    let defined = symbols.iter().filter(|symbol| !symbol.is_undefined());
    defined
        .map(|symbol| names.get(symbol.st_name as usize).unwrap().to_owned())
        .collect()
}

fn declared_functions() -> BTreeSet<String> {
    let prototypes = MPI_H.lines().filter(|line| {
        line.ends_with(");")
            && line.contains("MPI_")
            && !line.starts_with("typedef")
            && !line.contains("smpi_")
    });
    prototypes
        .map(|line| line.split([' ', '(']).nth(1).unwrap().to_owned())
        .collect()
}

#[test]
fn the_library_exports_the_headers_functions_and_nothing_of_rusts() {
    let exported = exports(&fs::read(env!("CARGO_BIN_EXE_smpi-runtime")).unwrap());
    let declared = declared_functions();
    assert!(declared.len() >= 2 * 664);
    assert!(declared.is_subset(&exported));
    let prefixes = ["mpi", "pmpi_", "__mpi_", "smpi_"];
    let mut strays = exported.difference(&declared);
    assert_eq!(
        strays.find(|name| !prefixes.iter().any(|prefix| name.starts_with(prefix))),
        None
    );
}

/// A function that one lacked would fall through to the standard ABI's.
#[test]
fn every_stand_in_exports_every_function() {
    for soname in ["libmpi.so.12", "libmpich.so.12", "libmpi.so.40"] {
        let exported = exports(SHIMS.iter().find(|shim| shim.0 == soname).unwrap().1);
        assert!(declared_functions().is_subset(&exported), "{soname}");
        // mpi4py tells the two ABIs apart by this.
        assert_eq!(
            exported.contains("ompi_mpi_comm_self"),
            soname == "libmpi.so.40"
        );
    }
}

#[test]
fn a_profiling_wrapper_sees_the_programs_calls_and_none_of_ours() {
    assert_eq!(
        launch("-n 2", "tests/abi/profiled.c", "").success(),
        "1 call\n1 call\n"
    );
}

#[test]
fn mpi_may_be_finalized_from_an_exit_handler() {
    launch("-n 3", "tests/abi/at_exit.c", "").success();
}

#[test]
fn waitany_finds_requests_anywhere_in_a_long_array() {
    launch("-n 1", "tests/abi/long_waitany.c", "").success();
}
