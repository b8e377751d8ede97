//! The symbols that Fortran programs link to, as C that follows `exports.rs`'s.
//!
//! One set serves our bindings, MPICH's and Open MPI's, whose names differ here and there.

use std::collections::BTreeSet;

use super::f08::specific_name;
use super::sentinels::sentinels;
use super::{
    all_functions, handle_types, has_ierror, is_buffer, is_in_f08, is_large, is_passed, is_text,
    result_kind, sizeofs,
};
use crate::table::{Function, Table};

const OPENING: &str = "
word smpi_enter_fortran(const void *caller_abi, word function, const word *arguments,
                        const void *caller);
void pmpi_f_sync_reg_(void) {}
static int equal(int *a, int *b) { return *a == *b; }
static int unequal(int *a, int *b) { return *a != *b; }
";

/// See `src/param/descriptor.rs`. The descriptor starts with the address of the first element.
const DESCRIBED_BUFFER: &str = "
static word described_buffer(word descriptor) {
  word first = standard_buffer(*(word *)descriptor);
  return first < 4096 ? first : -descriptor;
}
";

pub fn alias(name: &str, target: &str) -> String {
    format!("extern __typeof({target}) {name} __attribute__((weak, alias(\"{target}\")));\n")
}

fn operators(table: &Table) -> String {
    let mut text = String::new();
    for kind in handle_types(table).map(|of| of.kind.name.clone()) {
        for (target, ours, mpich) in [("equal", "eq", "eq"), ("unequal", "ne", "neq")] {
            text += &alias(&format!("mpi_{kind}_{ours}_f08_"), target);
            let theirs = [
                format!("ompi_{kind}_op_{ours}"),
                format!("mpi_{kind}_{mpich}"),
                format!("mpi_{kind}_f08_{mpich}_f"),
                format!("mpi_{kind}_f_{mpich}_f08"),
            ];
            text.extend(theirs.map(|name| alias(&format!("__mpi_f08_types_MOD_{name}"), target)));
            text += &alias(&format!("__mpi_constants_MOD_{kind}{mpich}"), target);
        }
    }
    text
}

fn sizeof_procedures() -> String {
    let mut text = String::new();
    for sizeof in sizeofs() {
        let stem = format!("mpi_sizeof_{}", sizeof.name);
        let (target, bytes) = (format!("{stem}_scalar_"), sizeof.bytes);
        text += &format!(
            "void {target}(word x, int *size, int *ierror) {{ *size = {bytes}; if (ierror) *ierror = 0; }}\n"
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
        let mark = if sizeof.declaration.contains('(') {
            "x"
        } else {
            ""
        };
        text += &alias(
            &format!("__mpi_f08_types_MOD_mpi_sizeof_{mark}{}", sizeof.name),
            &target,
        );
    }
    text
}

/// How a binding passes buffers.
#[derive(Clone, Copy, PartialEq)]
enum Binding {
    /// By address. It cannot take the address of a detached one.
    Old,
    F08,
    /// By descriptor.
    F08WithSections,
}

/// Hands the dispatcher a word for each parameter that C has, then the lengths of the strings.
fn procedure(
    symbol: &str,
    (number, function): (usize, &Function),
    binding: Binding,
    with_sentinels: &BTreeSet<&str>,
) -> String {
    let (mut parameters, mut words, mut lengths) = (Vec::new(), String::new(), Vec::new());
    for (index, parameter) in function.parameters.iter().enumerate() {
        let kind = parameter.of.kind.name.as_str();
        let passed = is_passed(function, parameter);
        parameters.extend(passed.then(|| format!("word a{index}")));
        words += &match (kind, binding) {
            _ if !passed => "0, ".to_owned(),
            ("detached", Binding::Old) => "(word)&(word){0}, ".to_owned(),
            ("buffer", Binding::F08WithSections) => format!("described_buffer(a{index}), "),
            _ if with_sentinels.contains(kind) => format!("standard_{kind}(a{index}), "),
            _ => format!("a{index}, "),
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
        None if has_ierror(function) => ("void", "if (ierror) *ierror = (int)r.bits;"),
        None => ("void", "(void)r;"),
    };
    let parameters = if parameters.is_empty() {
        "void".to_owned()
    } else {
        parameters.join(", ")
    };
    format!(
        "{returns} {symbol}({parameters}) {{\n\
         \x20 word a[] = {{{words}0}};\n\
         \x20 result r = {{smpi_enter_fortran(caller_abi, {number}, a, __builtin_return_address(0))}};\n\
         \x20 {ending}\n}}\n"
    )
}

/// The symbols of one function in each binding.
fn names(function: &Function) -> Vec<(Binding, Vec<String>)> {
    let (name, specific) = (
        function.name.to_lowercase(),
        specific_name(function).to_lowercase(),
    );
    let both = |name: &str| [format!("pmpi_{name}_"), format!("mpi_{name}_")];
    let has = |kind: &str| function.parameters.iter().any(|it| it.of.kind.name == kind);
    let (mut old, mut f08, mut with_sections) = (Vec::new(), Vec::new(), Vec::new());
    if !is_large(function) {
        old.extend(both(&name));
        if function.parameters.iter().any(|it| it.name == "baseptr") {
            old.push(format!("mpi_{name}_cptr_"));
        }
    }
    if is_in_f08(function) {
        let in_mpich = match specific.split_once("_c_f08") {
            Some((stem, suffix)) => format!("{stem}_f08{suffix}_large"),
            None => specific.clone(),
        };
        let mut names = Vec::from(both(&specific));
        names.push(format!("pmpir_{in_mpich}_"));
        names.extend(is_large(function).then(|| format!("mpi_{in_mpich}_")));
        names.extend(
            name.contains("f08")
                .then(|| format!("__mpi_f08_types_MOD_mpi_{name}")),
        );
        if !function.parameters.iter().any(is_buffer) {
            f08 = names;
        } else {
            // Open MPI's module passes addresses.
            f08.extend(
                (!is_large(function))
                    .then(|| both(&format!("{name}_f08")))
                    .into_iter()
                    .flatten(),
            );
            with_sections = names;
        }
    }
    if !has("detached") {
        old.append(&mut f08);
    }
    vec![
        (Binding::Old, old),
        (Binding::F08, f08),
        (Binding::F08WithSections, with_sections),
    ]
}

pub fn symbols(table: &Table) -> String {
    let (with_sentinels, conversions) = sentinels(table);
    let mut text = [
        OPENING,
        &sizeof_procedures(),
        &operators(table),
        &conversions,
        DESCRIBED_BUFFER,
    ]
    .concat();
    text.extend(
        ["", "f08_", "f08ts_"]
            .map(|suffix| alias(&format!("mpi_f_sync_reg_{suffix}"), "pmpi_f_sync_reg_")),
    );
    for function in all_functions(table) {
        for (binding, names) in names(function.1) {
            if let [first, others @ ..] = &names[..] {
                text += &procedure(first, function, binding, &with_sentinels);
                text.extend(others.iter().map(|name| alias(name, first)));
            }
        }
    }
    text
}
