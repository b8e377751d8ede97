//! The sources of the modules `mpi_f08` and `mpi_f08_types`.
//!
//! They hold only declarations, so that a program needs no object file of theirs.

use super::declarations::{self, own_constants, result_type, sizeof_interface};
use super::{
    BANNER, all_functions, handle_types, has_ierror, is_buffer, is_in_f08, is_large, is_text,
    passed,
};
use crate::table::{Class, Constant, Function, Intent, Parameter, Table};

const STATUS: &str = "\
type, bind(c) :: MPI_Status
integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR, MPI_INTERNAL(5)
end type
";

/// The standard wants the module `mpi` to have these too.
pub fn types(table: &Table) -> String {
    let mut text = format!(
        "{BANNER}module mpi_f08_types\nuse, intrinsic :: iso_c_binding, only: c_int\nimplicit none\nprivate :: c_int\n{STATUS}"
    );
    for of in handle_types(table) {
        text += &format!(
            "type, bind(c) :: {}\ninteger(c_int) :: MPI_VAL\nend type\n",
            of.c_type()
        );
        for (operator, name) in [("==", "eq"), ("/=", "ne")] {
            let (handle, name) = (of.c_type(), format!("{}_{name}_f08", of.c_type()));
            text += &format!(
                "private :: {name}\ninterface operator({operator})\nelemental logical function {name}(a, b)\n\
                 import :: {handle}\ntype({handle}), intent(in) :: a, b\nend\nend interface\n"
            );
        }
    }
    text + "end module\n"
}

/// A constant that is recognised by its address: the variable that stands behind `mpif.h`'s common block.
fn sentinel(of: &str, name: &str, shape: &str) -> String {
    format!(
        "{of}, bind(c, name='mpi_fortran_{}_') :: MPI_{name}{shape}\n",
        name.to_lowercase()
    )
}

fn constant(constant @ Constant { name, of, value }: &Constant) -> String {
    let c_type = of.c_type();
    match (of.kind.name.as_str(), name.as_str()) {
        (kind, _) if kind.starts_with("t_") => String::new(),
        ("copy_function" | "delete_function", _) => String::new(),
        ("buffer", _) => sentinel("integer(c_int)", name, ""),
        ("argv", _) => sentinel("character(kind=c_char)", name, "(1)"),
        ("argvs", _) => sentinel("character(kind=c_char)", name, "(1,1)"),
        (_, "STATUS_IGNORE") => sentinel("type(MPI_Status)", name, ""),
        (_, "STATUSES_IGNORE") => sentinel("type(MPI_Status)", name, "(1)"),
        _ if of.array => sentinel("integer(c_int)", name, "(1)"),
        _ => match of.class() {
            Class::Handle => {
                format!("type({c_type}), parameter :: MPI_{name} = {c_type}({value})\n")
            }
            Class::Callback => format!(
                "procedure({}) :: MPI_{name}\n",
                c_type.trim_end_matches('*')
            ),
            _ => declarations::constant(constant),
        },
    }
}

/// Whether MPI may use the buffers after the call. gfortran believes that only of a `target`.
fn keeps_buffers(function: &Function) -> bool {
    let name = &function.name;
    passed(function).any(|it| ["request", "win"].contains(&it.of.kind.name.as_str()))
        || ["_begin", "_end", "ttach", "Get_address", "Free_mem"]
            .iter()
            .any(|part| name.contains(part))
}

fn name_of(parameter: &Parameter) -> &str {
    match parameter.name.as_str() {
        "indx" => "index",
        name => name,
    }
}

/// Results get no intent: with one, the compiler may discard values that a call leaves as they are.
fn declaration(function: &Function, parameter: &Parameter, is_callback: bool) -> String {
    let Parameter { of, intent, .. } = parameter;
    let (kind, name) = (of.kind.name.as_str(), name_of(parameter));
    let is_input = *intent == Intent::In && !is_callback;
    let of_type = match (kind, of.class()) {
        ("buffer", _) if is_callback => return format!("type(c_ptr), value :: {name}\n"),
        ("buffer", _) if keeps_buffers(function) => {
            return format!("type(*), asynchronous, target :: {name}(..)\n");
        }
        (_, Class::Callback) => {
            return format!(
                "procedure({}) :: {name}\n",
                of.c_type().trim_end_matches('*')
            );
        }
        ("buffer", _) => "type(*)".to_owned(),
        ("pointer" | "detached", _) if *intent == Intent::Out => "type(c_ptr)".to_owned(),
        // A generalized request's callbacks may change it.
        ("pointer", _) => return format!("integer(8) :: {name}\n"),
        ("logical", _) => "logical".to_owned(),
        _ if is_text(parameter) => "character(*)".to_owned(),
        ("status", _) | (_, Class::Handle) => format!("type({})", of.c_type()),
        (_, Class::Wide | Class::Pointer) => "integer(8)".to_owned(),
        _ => "integer".to_owned(),
    };
    let shape = match kind {
        "buffer" => "(..)",
        "range" => "(3, *)",
        "argvs" => "(count, *)",
        _ if of.array || kind == "argv" => "(*)",
        _ => "",
    };
    format!(
        "{of_type}{} :: {name}{shape}\n",
        if is_input { ", intent(in)" } else { "" }
    )
}

fn body(name: &str, function: &Function, is_callback: bool) -> String {
    let mut names = Vec::from_iter(passed(function).map(name_of));
    let mut text =
        String::from_iter(passed(function).map(|it| declaration(function, it, is_callback)));
    if is_callback && function.returns.is_some() {
        names.push("ierror");
        text += "integer :: ierror\n";
    } else if !is_callback && has_ierror(function) {
        names.push("ierror");
        text += "integer, optional, intent(out) :: ierror\n";
    }
    let opening =
        result_type(function).map_or("subroutine".to_owned(), |of| format!("{of} function"));
    format!(
        "{opening} {name}({})\nimport\n{text}end\n",
        names.join(", &\n")
    )
}

/// As the standard names it, without `MPI_`.
pub(super) fn specific_name(function: &Function) -> String {
    let suffix = if passed(function).any(is_buffer) {
        "f08ts"
    } else {
        "f08"
    };
    format!("{}_{suffix}", function.name)
}

/// A large-count form shares the name, unless only a callback tells the two apart.
fn generic_name(function: &Function) -> &str {
    match passed(function).any(|it| it.of.class() == Class::Callback) {
        true => &function.name,
        false => function.name.strip_suffix("_c").unwrap_or(&function.name),
    }
}

pub fn module(table: &Table) -> String {
    let mut text = format!(
        "{BANNER}module mpi_f08\nuse, intrinsic :: iso_c_binding, only: c_char, c_int, c_ptr\nuse mpi_f08_types\n\
         implicit none\nprivate :: c_char, c_int\nabstract interface\n"
    );
    let is_left_out = |it: &Function| {
        ["T_", "Copy_", "Delete_"]
            .iter()
            .any(|start| it.name.starts_with(start))
    };
    for callback in table.callbacks.iter().filter(|it| !is_left_out(it)) {
        text += &body(&format!("MPI_{}", callback.name), callback, true);
    }
    text += "end interface\n";
    text.extend(table.constants.iter().map(constant));
    text += &own_constants(true);
    let functions = all_functions(table).map(|(_, function)| function);
    let functions = Vec::from_iter(functions.filter(|function| is_in_f08(function)));
    for forms in functions.chunk_by(|a, b| generic_name(a) == generic_name(b)) {
        // An address and a count are the same kind of integer.
        let is_repeated = |form: &Function| {
            forms.len() > 1 && is_large(form) && body("", form, false) == body("", forms[0], false)
        };
        for prefix in ["MPI", "PMPI"] {
            text += &format!("interface {prefix}_{}\n", generic_name(forms[0]));
            for form in forms.iter().filter(|form| !is_repeated(form)) {
                text += &body(&format!("{prefix}_{}", specific_name(form)), form, false);
            }
            text += "end interface\n";
        }
    }
    text += "interface MPI_F_sync_reg\nsubroutine MPI_F_sync_reg_f08ts(buf)\ntype(*), asynchronous, target :: buf(..)\nend\nend interface\n";
    text + &sizeof_interface(", optional") + "end module\n"
}
