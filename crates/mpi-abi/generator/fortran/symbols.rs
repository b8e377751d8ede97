//! The symbols that Fortran programs link to, as C that follows `exports.rs`'s.

use std::collections::BTreeSet;

use super::{functions, has_ierror, is_passed, is_text, result_kind, sizeofs};
use crate::table::{Class, Constant, Function, Table};

const OPENING: &str = "
word smpi_enter_fortran(const void *caller_abi, word function, const word *arguments,
                        const void *caller);
void mpi_f_sync_reg_(void) {}
void pmpi_f_sync_reg_(void) {}
";

/// Where MPICH's `mpif.h` keeps sentinels: (constant, common block, offset). Open MPI's blocks are
/// named like ours.
const MPICH_SENTINELS: &[(&str, &str, usize)] = &[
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
];

fn alias(name: &str, target: &str) -> String {
    format!("extern __typeof({target}) {name} __attribute__((weak, alias(\"{target}\")));\n")
}

/// Whether Fortran passes this constant as the address of a variable or procedure.
fn is_sentinel(Constant { name, of, .. }: &Constant) -> bool {
    let is_variable = of.array || of.class() == Class::Memory && of.c_type() != "char";
    is_variable || name == "CONVERSION_FN_NULL"
}

/// For each kind that has sentinels, `standard_KIND` turns their addresses into the standard ABI's
/// values. The program's own common blocks take the place of those defined here.
fn sentinels(table: &Table) -> (BTreeSet<&str>, String) {
    let all: Vec<&Constant> = table
        .constants
        .iter()
        .filter(|it| is_sentinel(it))
        .collect();
    let kinds: BTreeSet<&str> = all.iter().map(|it| it.of.kind.name.as_str()).collect();
    let (mut blocks, mut text) = (BTreeSet::new(), String::new());
    for &kind in &kinds {
        text += &format!("static word standard_{kind}(word address) {{\n");
        for Constant { name, of, value } in all.iter().filter(|it| it.of.kind.name == kind) {
            let own = match of.class() {
                Class::Callback => format!("mpi_{}_", name.to_lowercase()),
                _ => format!("mpi_fortran_{}_", name.to_lowercase()),
            };
            let others = MPICH_SENTINELS.iter().filter(|place| place.0 == name);
            for (symbol, offset) in others
                .map(|place| (place.1.to_owned(), place.2))
                .chain([(own, 0)])
            {
                text += &format!("  if (address == (word){symbol} + {offset}) return {value};\n");
                blocks.extend((of.class() != Class::Callback).then_some(symbol));
            }
        }
        text += "  return address;\n}\n";
    }
    let define = |block| format!("char {block}[32] __attribute__((aligned(32)));\n");
    (kinds, blocks.iter().map(define).collect::<String>() + &text)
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
    format!(
        "void mpi_{}_({parameters}, int *ierror) {{ {body} *ierror = 0; }}\n",
        name.to_lowercase()
    )
}

fn sizeof_procedures() -> String {
    let mut text = String::new();
    for sizeof in sizeofs() {
        let stem = format!("mpi_sizeof_{}", sizeof.name);
        let (target, bytes) = (format!("{stem}_scalar_"), sizeof.bytes);
        text += &format!(
            "void {target}(word x, int *size, int *ierror) {{ *size = {bytes}; *ierror = 0; }}\n"
        );
        text.extend((1..=15).map(|rank| alias(&format!("{stem}_r{rank}_"), &target)));
        for name in sizeof.mpich.split_whitespace() {
            text.extend(["", "v"].map(|array| {
                alias(
                    &format!("__mpi_sizeofs_MOD_mpi_sizeof_{name}{array}"),
                    &target,
                )
            }));
        }
    }
    text
}

/// Hands the dispatcher a word for each parameter that C has, then the lengths of the strings.
fn procedure(number: usize, function: &Function, with_sentinels: &BTreeSet<&str>) -> String {
    let (mut parameters, mut words, mut lengths) = (Vec::new(), String::new(), Vec::new());
    for (index, parameter) in function.parameters.iter().enumerate() {
        let kind = parameter.of.kind.name.as_str();
        let passed = is_passed(function, parameter);
        parameters.extend(passed.then(|| format!("word a{index}")));
        words += &match passed {
            false => "0, ".to_owned(),
            true if with_sentinels.contains(kind) => format!("standard_{kind}(a{index}), "),
            true => format!("a{index}, "),
        };
        lengths.extend(is_text(parameter).then(|| passed.then(|| format!("length{index}"))));
    }
    parameters.extend(has_ierror(function).then(|| "int *ierror".to_owned()));
    parameters.extend(
        lengths
            .iter()
            .flatten()
            .map(|length| format!("word {length}")),
    );
    words.extend(
        lengths
            .iter()
            .map(|length| format!("{}, ", length.as_deref().unwrap_or("0"))),
    );
    let (returns, ending) = match result_kind(function) {
        Some("double") => ("double", "return r.number;"),
        Some(_) => ("word", "return r.bits;"),
        None if has_ierror(function) => ("void", "*ierror = (int)r.bits;"),
        None => ("void", "(void)r;"),
    };
    let name = format!("mpi_{}_", function.name.to_lowercase());
    let parameters = if parameters.is_empty() {
        "void".to_owned()
    } else {
        parameters.join(", ")
    };
    let mut text = format!(
        "{returns} p{name}({parameters}) {{\n\
         \x20 word a[] = {{{words}0}};\n\
         \x20 result r = {{smpi_enter_fortran(caller_abi, {number}, a, __builtin_return_address(0))}};\n\
         \x20 {ending}\n}}\n"
    );
    text += &alias(&name, &format!("p{name}"));
    if function.parameters.iter().any(|it| it.name == "baseptr") {
        text += &alias(&format!("{name}cptr_"), &format!("p{name}"));
    }
    text
}

pub fn symbols(table: &Table) -> String {
    let mut text = OPENING.to_owned() + &sizeof_procedures();
    let callbacks = table
        .constants
        .iter()
        .filter(|it| it.of.class() == Class::Callback && !it.of.large);
    text.extend(callbacks.map(callback));
    let (with_sentinels, conversions) = sentinels(table);
    text += &conversions;
    text.extend(
        functions(table).map(|(number, function)| procedure(number, function, &with_sentinels)),
    );
    text
}
