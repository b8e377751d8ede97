//! `mpif.h` and the source of the module `mpi`.
//!
//! The header is valid in both source forms: statements lie in columns 7 to 72 and never continue.

use super::{
    BANNER, VERSION, functions, has_ierror, is_buffer, is_text, passed, result_kind, sizeofs,
};
use crate::table::{Class, Constant, Function, Intent, Parameter, Table};

fn statements(lines: &[String]) -> String {
    lines.iter().map(|line| format!("      {line}\n")).collect()
}

fn parameter(of: &str, name: &str, value: impl std::fmt::Display) -> String {
    statements(&[
        format!("{of} MPI_{name}"),
        format!("PARAMETER (MPI_{name}={value})"),
    ])
}

/// A constant that is recognised by its address: a variable in a common block of its own.
fn sentinel(of: &str, name: &str, shape: &str) -> String {
    statements(&[
        format!("{of} MPI_{name}{shape}"),
        format!("COMMON /MPI_FORTRAN_{name}/ MPI_{name}"),
    ])
}

pub fn constant(Constant { name, of, value }: &Constant) -> String {
    match (of.kind.name.as_str(), name.as_str()) {
        (kind, _) if kind.starts_with("t_") || of.large => String::new(),
        (_, "VERSION") => parameter("INTEGER", name, VERSION[0]),
        (_, "SUBVERSION") => parameter("INTEGER", name, VERSION[1]),
        (_, "F_STATUS_SIZE") => parameter("INTEGER", &name[2..], value),
        (_, "F_SOURCE" | "F_TAG" | "F_ERROR") => parameter("INTEGER", &name[2..], value + 1),
        // A Fortran string has no terminator.
        _ if name.starts_with("MAX_") => parameter("INTEGER", name, value - 1),
        ("buffer", _) => sentinel("INTEGER", name, ""),
        ("argv", _) => sentinel("CHARACTER", name, "(1)"),
        ("argvs", _) => sentinel("CHARACTER", name, "(1,1)"),
        (_, "STATUS_IGNORE") => sentinel("INTEGER", name, "(MPI_STATUS_SIZE)"),
        (_, "STATUSES_IGNORE") => sentinel("INTEGER", name, "(MPI_STATUS_SIZE,1)"),
        _ if of.array => sentinel("INTEGER", name, "(1)"),
        _ => match of.class() {
            Class::Callback => statements(&[format!("EXTERNAL MPI_{name}")]),
            Class::Wide => parameter("INTEGER(8)", name, value),
            _ => parameter("INTEGER", name, value),
        },
    }
}

/// The constants that C does not have. `has_sections` says that array sections are passed as they are.
pub fn own_constants(has_sections: bool) -> String {
    let mut text = String::new();
    for (name, bytes) in [("ADDRESS", 8), ("OFFSET", 8), ("COUNT", 8), ("INTEGER", 4)] {
        text += &parameter("INTEGER", &format!("{name}_KIND"), bytes);
    }
    // Removed in MPI 3. No datatype has them, but old programs compare against them.
    for (name, value) in [("HVECTOR", -1), ("HINDEXED", -2), ("STRUCT", -3)] {
        text += &parameter("INTEGER", &format!("COMBINER_{name}_INTEGER"), value);
    }
    for name in ["SUBARRAYS_SUPPORTED", "ASYNC_PROTECTS_NONBLOCKING"] {
        text += &parameter(
            "LOGICAL",
            name,
            if has_sections { ".TRUE." } else { ".FALSE." },
        );
    }
    text
}

fn constants(table: &Table) -> String {
    table.constants.iter().map(constant).collect::<String>() + &own_constants(false)
}

pub fn result_type(function: &Function) -> Option<&'static str> {
    result_kind(function).map(|kind| match kind {
        "double" => "DOUBLE PRECISION",
        _ => "INTEGER(8)",
    })
}

pub fn header(table: &Table) -> String {
    let mut text = BANNER.to_owned() + &constants(table);
    for (_, function) in functions(table) {
        if let Some(of) = result_type(function) {
            let name = function.name.to_uppercase();
            let names = format!("MPI_{name}, PMPI_{name}");
            text += &statements(&[format!("{of} {names}"), format!("EXTERNAL {names}")]);
        }
    }
    text
}

/// Without `target`, gfortran takes it that `MPI_Wait` cannot change a buffer.
fn any_type(name: &str) -> String {
    format!("!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\ntype(*), target :: {name}(*)\n")
}

/// Programs written for MPICH's module, which does not check these calls, mix scalars and arrays in
/// the collectives that take a count for each rank.
fn checks_integers(function: &Function) -> bool {
    let has_buffer = passed(function).any(is_buffer);
    !(has_buffer && passed(function).any(|it| it.of.array))
}

fn declaration(function: &Function, parameter: &Parameter) -> String {
    let Parameter {
        name, of, intent, ..
    } = parameter;
    let kind = of.kind.name.as_str();
    let of_type = match (kind, of.class()) {
        _ if name == "f08_status" => return format!("type(MPI_Status) :: {name}\n"),
        ("buffer" | "detached", _) => return any_type(name),
        // An integer, a Cray pointer or a type(c_ptr).
        ("pointer", _) if *intent == Intent::Out => return any_type(name),
        ("logical", _) => "logical",
        _ if is_text(parameter) => "character(*)",
        _ if kind.starts_with("int_") => "integer",
        (_, Class::Callback) => "external",
        (_, Class::Wide | Class::Pointer) => "integer(8)",
        _ if checks_integers(function) => "integer",
        _ => return any_type(name),
    };
    let is_array = of.array || ["status", "argv", "argvs"].contains(&kind);
    format!("{of_type} :: {name}{}\n", if is_array { "(*)" } else { "" })
}

fn interface(prefix: &str, function: &Function) -> String {
    let mut names: Vec<&str> = passed(function).map(|it| it.name.as_str()).collect();
    let mut body: String = passed(function)
        .map(|it| declaration(function, it))
        .collect();
    if has_ierror(function) {
        names.push("ierror");
        body += "integer :: ierror\n";
    }
    let opening =
        result_type(function).map_or("subroutine".to_owned(), |of| format!("{of} function"));
    format!(
        "{opening} {prefix}_{}({})\nimport :: MPI_Status\n{body}end\n",
        function.name,
        names.join(", &\n")
    )
}

pub fn module(table: &Table) -> String {
    let mut text = format!(
        "{BANNER}module mpi\nuse mpi_f08_types\nimplicit none\n{}interface\n",
        constants(table)
    );
    for (_, function) in functions(table) {
        text.extend(["MPI", "PMPI"].map(|prefix| interface(prefix, function)));
    }
    text += &format!(
        "subroutine MPI_F_sync_reg(buf)\n{}end\nend interface\n",
        any_type("buf")
    );
    text + &sizeof_interface("") + "end module\n"
}

/// `attribute` is that of `ierror`.
pub fn sizeof_interface(attribute: &str) -> String {
    let mut text = "interface MPI_Sizeof\n".to_owned();
    for sizeof in sizeofs() {
        text += &format!(
            "subroutine MPI_Sizeof_{}_scalar(x, size, ierror)\n{} :: x(..)\ninteger :: size\ninteger{attribute} :: ierror\nend\n",
            sizeof.name, sizeof.declaration
        );
    }
    text + "end interface\n"
}
