//! The exported functions, as C that hands its arguments to the dispatcher.
//!
//! No MPI function takes a floating-point number or a structure by value, so each argument is one
//! machine word. The dispatcher knows from the table how much of the word counts.

use crate::table::{Function, Table};

const OPENING: &str = "\
typedef unsigned long word;
typedef union { word bits; double number; } result;
word smpi_enter(const void *caller_abi, word function, const word *arguments, const void *caller);
/* Null for the standard ABI. A library that stands in for another MPI sets it. */
__attribute__((visibility(\"hidden\"))) const void *caller_abi;
";

pub fn render(table: &Table) -> String {
    let functions = table.functions().enumerate();
    let mut text = OPENING.to_owned();
    text.extend(functions.map(|(number, function)| export(number, function)));
    text
}

fn export(number: usize, function: &Function) -> String {
    let name = &function.name;
    let arguments = (0..function.parameters.len()).map(|index| format!("a{index}"));
    let values: String = arguments.clone().map(|name| name + ", ").collect();
    let words: Vec<String> = arguments.map(|name| format!("word {name}")).collect();
    let parameters = if words.is_empty() {
        "void".to_owned()
    } else {
        words.join(", ")
    };
    let (returns, member) = match function.returns.as_ref().map(|of| of.c_type()) {
        Some("double") => ("double", "number"),
        _ => ("word", "bits"),
    };
    format!(
        "{returns} PMPI_{name}({parameters}) {{\n\
         \x20 word a[] = {{{values}0}};\n\
         \x20 result r = {{smpi_enter(caller_abi, {number}, a, __builtin_return_address(0))}};\n\
         \x20 return r.{member};\n}}\n\
         {returns} MPI_{name}({parameters}) __attribute__((weak, alias(\"PMPI_{name}\")));\n"
    )
}
