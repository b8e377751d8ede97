//! The constants that Fortran passes as the address of a variable or a procedure, as C.

use std::collections::{BTreeMap, BTreeSet};

use super::symbols::alias;
use crate::table::{Class, Constant, Table};

/// Where MPICH keeps them: (constant, symbol, offset). Open MPI's variables are named like ours.
const IN_MPICH: &[(&str, &str, usize)] = &[
    ("BOTTOM", "mpipriv1_", 0),
    ("IN_PLACE", "mpipriv1_", 4),
    ("STATUS_IGNORE", "mpipriv1_", 8),
    ("STATUSES_IGNORE", "mpipriv2_", 0),
    ("ERRCODES_IGNORE", "mpipriv2_", 20),
    ("ARGVS_NULL", "mpiprivc_", 0),
    ("ARGV_NULL", "mpiprivc_", 1),
    ("UNWEIGHTED", "mpifcmb5_", 0),
    ("WEIGHTS_EMPTY", "mpifcmb9_", 0),
    ("BUFFER_AUTOMATIC", "mpifcmba_", 0),
    ("BOTTOM", "MPIR_F08_MPI_BOTTOM", 0),
    ("IN_PLACE", "MPIR_F08_MPI_IN_PLACE", 0),
    ("BUFFER_AUTOMATIC", "MPIR_F08_MPI_BUFFER_AUTOMATIC", 0),
    ("STATUS_IGNORE", "MPIR_F08_MPI_STATUS_IGNORE_OBJ", 0),
    ("STATUSES_IGNORE", "MPIR_F08_MPI_STATUSES_IGNORE_OBJ", 0),
    ("ARGV_NULL", "__mpi_f08_link_constants_MOD_mpi_argv_null", 0),
    (
        "ARGVS_NULL",
        "__mpi_f08_link_constants_MOD_mpi_argvs_null",
        0,
    ),
    (
        "ERRCODES_IGNORE",
        "__mpi_f08_link_constants_MOD_mpi_errcodes_ignore",
        0,
    ),
    (
        "UNWEIGHTED",
        "__mpi_f08_link_constants_MOD_mpi_unweighted",
        0,
    ),
    (
        "WEIGHTS_EMPTY",
        "__mpi_f08_link_constants_MOD_mpi_weights_empty",
        0,
    ),
];

/// A predefined callback has a symbol in `mpif.h` and our modules, and one in the other MPIs' `mpi_f08`.
fn symbols_of_callback(name: &str) -> [String; 2] {
    let name = name.to_lowercase();
    [
        format!("mpi_{name}_"),
        format!("__mpi_f08_callbacks_MOD_mpi_{name}"),
    ]
}

/// In Fortran the predefined callbacks are procedures, which the program may call too.
fn callback(Constant { name, of, value }: &Constant) -> String {
    let kind = of.kind.name.as_str();
    let attribute = if kind == "copy_function" {
        "int"
    } else {
        "long"
    };
    let (parameters, body) = match kind.contains("copy") {
        true => (
            format!(
                "word object, word key, word state, {attribute} *in, {attribute} *out, int *flag"
            ),
            format!("if ((*flag = {value})) *out = *in;"),
        ),
        false if kind.contains("delete") => (
            "word object, word key, word value, word state".into(),
            "".into(),
        ),
        false => (
            "word memory, word type, word count, word file, word at, word state".into(),
            "".into(),
        ),
    };
    let [own, theirs] = symbols_of_callback(name);
    format!("void {own}({parameters}, int *ierror) {{ {body} *ierror = 0; }}\n")
        + &alias(&theirs, &own)
}

fn is_sentinel(Constant { name, of, .. }: &Constant) -> bool {
    let is_variable = of.array || of.class() == Class::Memory && of.c_type() != "char";
    is_variable || name.starts_with("CONVERSION_FN_NULL")
}

/// An executable holds copies of these variables, and the loader complains if ours are larger.
fn variable_bytes(kind: &str, symbol: &str) -> usize {
    match kind {
        _ if symbol.starts_with("mpipriv") => 32,
        "status" => 20,
        "argv" | "argvs" => 1,
        _ => 4,
    }
}

/// Also gives the kinds that have sentinels. For each, `standard_KIND` turns their addresses into the
/// standard ABI's values. The program's own common blocks take the place of the variables defined here.
pub fn sentinels(table: &Table) -> (BTreeSet<&str>, String) {
    let callbacks = table
        .constants
        .iter()
        .filter(|it| it.of.class() == Class::Callback);
    let all = Vec::from_iter(table.constants.iter().filter(|it| is_sentinel(it)));
    let kinds = BTreeSet::from_iter(all.iter().map(|it| it.of.kind.name.as_str()));
    let (mut variables, mut text) = (BTreeMap::new(), String::from_iter(callbacks.map(callback)));
    for &kind in &kinds {
        text += &format!("static word standard_{kind}(word address) {{\n");
        for Constant { name, of, value } in all.iter().filter(|it| it.of.kind.name == kind) {
            let own = match of.class() {
                Class::Callback => symbols_of_callback(name).into(),
                _ => vec![format!("mpi_fortran_{}_", name.to_lowercase())],
            };
            let others = IN_MPICH
                .iter()
                .filter(|place| place.0 == name)
                .map(|place| (place.1.to_owned(), place.2));
            for (symbol, offset) in others.chain(own.into_iter().map(|symbol| (symbol, 0))) {
                text += &format!("  if (address == (word){symbol} + {offset}) return {value};\n");
                if of.class() != Class::Callback {
                    let bytes = variable_bytes(kind, &symbol);
                    variables.insert(symbol, bytes);
                }
            }
        }
        text += "  return address;\n}\n";
    }
    let define = |(name, bytes)| format!("char {name}[{bytes}] __attribute__((aligned(32)));\n");
    (
        kinds,
        String::from_iter(variables.into_iter().map(define)) + &text,
    )
}
