//! `mpi.h`.

use crate::table::{Class, Constant, Function, Intent, Parameter, Table};

const OPENING: &str = r#"/* The MPI 5.0 standard ABI, as smpi provides it. Generated: do not edit. */
#ifndef SMPI_MPI_H
#define SMPI_MPI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Offset;
typedef int64_t MPI_Count;
typedef int MPI_Fint;
typedef int MPI_T_cb_safety;
typedef int MPI_T_source_order;

typedef struct {
    int MPI_SOURCE;
    int MPI_TAG;
    int MPI_ERROR;
    int MPI_internal[5];
} MPI_Status;
typedef MPI_Status MPI_F08_status;

"#;

const OTHER_NAMES: &str = r#"
/* Older spellings */
typedef MPI_Comm_errhandler_function MPI_Comm_errhandler_fn, MPI_Handler_function;
typedef MPI_File_errhandler_function MPI_File_errhandler_fn;
typedef MPI_Win_errhandler_function MPI_Win_errhandler_fn;
typedef MPI_Session_errhandler_function MPI_Session_errhandler_fn;

/* MPICH's names for these, from before MPI 4.1 */
#define MPIX_Delete_error_class MPI_Remove_error_class
#define MPIX_Delete_error_code MPI_Remove_error_code
#define MPIX_Delete_error_string MPI_Remove_error_string
"#;

const CLOSING: &str = r#"
#ifdef __cplusplus
}
#endif

#endif
"#;

pub fn render(table: &Table) -> String {
    let mut text = OPENING.to_owned();
    // C++ mangles these tags into names, so they are the standard's.
    for of in table.handle_types() {
        let name = of.c_type();
        text += &match name.strip_prefix("MPI_T_") {
            Some(rest) => format!("typedef struct MPI_ABI_T_{rest} *{name};\n"),
            None => format!("typedef struct MPI_ABI_{} *{name};\n", &name[4..]),
        };
    }
    text += "\n";
    for callback in &table.callbacks {
        text += &format!("typedef {};\n", prototype("MPI", callback));
    }
    for family in table
        .constants
        .chunk_by(|a, b| a.of.kind.name == b.of.kind.name)
    {
        text += "\n";
        text.extend(family.iter().map(definition));
    }
    for chapter in &table.chapters {
        text += &format!("\n/* {} */\n", chapter.title);
        for prefix in ["MPI", "PMPI"] {
            for function in &chapter.functions {
                text += &format!("{};\n", prototype(prefix, function));
            }
        }
    }
    text + OTHER_NAMES + include_str!("../abis/simgrid.h") + CLOSING
}

fn definition(Constant { name, of, value }: &Constant) -> String {
    let c_type = of.c_type();
    let value = match of.class() {
        Class::Int if of.array => format!("(({c_type} *){value})"),
        Class::Memory if c_type != "char" => format!("(({c_type} *){value})"),
        Class::Int | Class::Memory if *value < 0 => format!("({value})"),
        Class::Int | Class::Memory => value.to_string(),
        Class::Handle => format!("(({c_type}){value:#x})"),
        _ => format!("(({c_type}){value})"),
    };
    format!("#define MPI_{name} {value}\n")
}

fn prototype(prefix: &str, function: &Function) -> String {
    let mut parameters: Vec<String> = function.parameters.iter().map(declaration).collect();
    if function.variadic {
        parameters.push("...".to_owned());
    } else if parameters.is_empty() {
        parameters.push("void".to_owned());
    }
    let returns = function.returns.as_ref().map_or("void", |of| of.c_type());
    format!(
        "{returns} {prefix}_{}({})",
        function.name,
        parameters.join(", ")
    )
}

fn declaration(
    Parameter {
        name, of, intent, ..
    }: &Parameter,
) -> String {
    let c_type = of.c_type();
    if let Some(element) = c_type.strip_suffix("[3]") {
        return format!("{element} {name}[][3]");
    }
    let read_only = *intent == Intent::In;
    let by_value = read_only && !of.array && of.class() != Class::Memory;
    if by_value || of.class() == Class::Pointer {
        format!("{c_type} {name}")
    } else if read_only && !c_type.ends_with('*') {
        format!("const {c_type} *{name}")
    } else {
        format!("{c_type} *{name}")
    }
}
