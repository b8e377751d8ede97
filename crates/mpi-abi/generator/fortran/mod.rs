//! Fortran: `mpif.h`, the modules `mpi` and `mpi_f08`, and the symbols that gfortran calls.

mod declarations;
pub mod f08;
mod sentinels;
mod symbols;

pub use self::declarations::{header, module};
pub use self::symbols::symbols;
use crate::table::{Function, Parameter, Table, Type};

/// What the bindings claim. MPI 5.0 adds only the standard ABI, whose Fortran symbols ours are not.
pub const VERSION: [i64; 2] = [4, 1];

const BANNER: &str = "! MPI for Fortran, as smpi provides it. Generated: do not edit.\n";

/// The functions that Fortran has, each with its number for the dispatcher.
fn all_functions(table: &Table) -> impl Iterator<Item = (usize, &Function)> {
    const ONLY_IN_C: [&str; 6] = ["_c2f", "_f2c", "_c2f08", "_f082c", "_toint", "_fromint"];
    table.functions().enumerate().filter(|(_, function)| {
        let name = &function.name;
        !name.starts_with("T_") && !ONLY_IN_C.iter().any(|ending| name.ends_with(ending))
    })
}

/// Those of `mpif.h` and the module `mpi`.
fn functions(table: &Table) -> impl Iterator<Item = (usize, &Function)> {
    all_functions(table).filter(|(_, function)| !is_large(function))
}

fn is_large(function: &Function) -> bool {
    function.name.ends_with("_c")
}

/// Whether `mpi_f08` has it. The standard leaves out what MPI 2 deprecated.
fn is_in_f08(function: &Function) -> bool {
    let name = &function.name;
    name.contains("f08")
        || !(function.extension || name.starts_with("Attr_") || name.starts_with("Keyval_"))
}

fn is_buffer(parameter: &Parameter) -> bool {
    parameter.of.kind.name == "buffer"
}

fn handle_types(table: &Table) -> impl Iterator<Item = Type> {
    table
        .handle_types()
        .filter(|of| !of.kind.name.starts_with("t_"))
}

/// Fortran does not pass the command line.
fn is_passed(function: &Function, parameter: &Parameter) -> bool {
    let takes_command_line = function.parameters.iter().any(|it| it.name == "argc");
    !(takes_command_line && ["argc", "argv"].contains(&parameter.name.as_str()))
}

fn passed(function: &Function) -> impl Iterator<Item = &Parameter> {
    let parameters = function.parameters.iter();
    parameters.filter(move |parameter| is_passed(function, parameter))
}

fn is_text(parameter: &Parameter) -> bool {
    parameter.of.c_type().starts_with("char")
}

/// What a Fortran function returns. A subroutine has none.
fn result_kind(function: &Function) -> Option<&str> {
    let kind = function.returns.as_ref().map(|of| of.kind.name.as_str());
    kind.filter(|&kind| kind != "error_code")
}

fn has_ierror(function: &Function) -> bool {
    result_kind(function).is_none() && !function.variadic
}

/// A specific procedure of the generic `MPI_SIZEOF`.
struct Sizeof {
    name: &'static str,
    declaration: &'static str,
    bytes: usize,
    /// What the versions of MPICH's module call it.
    mpich: &'static str,
}

/// Named as in Open MPI, so that one set of symbols serves its module and ours.
fn sizeofs() -> impl Iterator<Item = Sizeof> {
    let all = [
        ("character", "character", 1, "ch ch1"),
        ("logical", "logical", 4, "l l4"),
        ("int8", "integer(1)", 1, "i1"),
        ("int16", "integer(2)", 2, "i2"),
        ("int32", "integer(4)", 4, "i i4"),
        ("int64", "integer(8)", 8, "i8"),
        ("int128", "integer(16)", 16, ""),
        ("real32", "real(4)", 4, "r r4"),
        ("real64", "real(8)", 8, "d r8"),
        ("real128", "real(16)", 16, ""),
        ("complex32", "complex(4)", 8, "cx cx8"),
        ("complex64", "complex(8)", 16, "cx16"),
        ("complex128", "complex(16)", 32, ""),
    ];
    all.into_iter()
        .map(|(name, declaration, bytes, mpich)| Sizeof {
            name,
            declaration,
            bytes,
            mpich,
        })
}
