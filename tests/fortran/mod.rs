//! What can be checked of Fortran without a Fortran compiler. A CI check runs the programs here.

use crate::support::*;

#[test]
fn the_symbols_follow_gfortrans_conventions() {
    launch("-n 2", "tests/fortran/conventions.c", "").success();
}

#[test]
fn the_header_is_valid_in_fixed_form() {
    let lines = smpi_mpi_abi::fortran::MPIF_H.lines();
    for statement in lines.filter(|line| !line.starts_with('!')) {
        assert!(
            statement.starts_with("      ") && statement.len() <= 72,
            "{statement}"
        );
    }
}

#[test]
fn a_missing_compiler_is_named() {
    let mut wrapper = command(env!("CARGO_BIN_EXE_smpi-fc"));
    run(wrapper.env("SMPI_FC", "no-such-fortran").arg("app.f90"))
        .failure(1, &["no-such-fortran", "SMPI_FC"]);
}
