//! The table as Rust data, for `src/table.rs`, and the list of handlers, for `src/api/mod.rs`.

use crate::table::{Chapter, Class, Constant, Function, Intent, Parameter, Support, Table, Type};

pub fn camel(name: &str) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    name.split('_').map(capitalised).collect()
}

pub fn constants(table: &Table) -> String {
    let definition = |Constant { name, value, .. }: &Constant| {
        let prefix = if name.starts_with('2') { "PAIR_" } else { "" };
        format!("pub const {prefix}{name}: i32 = {value};\n")
    };
    table.constants.iter().map(definition).collect()
}

pub fn table(table: &Table) -> String {
    let mut text = enumeration("Kind", table.kinds.keys());
    text += &format!(
        "impl Kind {{ pub const COUNT: usize = {}; }}\n",
        table.kinds.len()
    );
    text += &enumeration(
        "Chapter",
        table.chapters.iter().map(|chapter| &chapter.name),
    );

    text += &format!(
        "pub const FORTRAN_VERSION: [i32; 2] = {:?};\n",
        crate::fortran::VERSION
    );
    text += "pub static CONSTANTS: &[Constant] = &[\n";
    for constant in &table.constants {
        let (name, value, kind) = (&constant.name, constant.value, kind(&constant.of));
        text += &format!("Constant {{ name: \"MPI_{name}\", kind: {kind}, value: {value} }},\n");
    }
    text += "];\n";

    for callback in &table.callbacks {
        let (name, signature) = (callback.name.to_uppercase(), signature(callback));
        text += &format!("static {name}: Signature = {signature};\n");
    }

    text += "pub static FUNCTIONS: &[Function] = &[\n";
    for chapter in &table.chapters {
        text.extend(
            chapter
                .functions
                .iter()
                .map(|function| entry(&chapter.name, function)),
        );
    }
    text + "];\n"
}

/// A Rust array in the order of `FUNCTIONS`.
pub fn handlers(table: &Table) -> String {
    let mut text = "[\n".to_owned();
    let mut numbers = 0..;
    for Chapter {
        name, functions, ..
    } in &table.chapters
    {
        for (function, number) in functions.iter().zip(&mut numbers) {
            text += &match &function.support {
                Support::Unsupported { .. } => "None,\n".to_owned(),
                Support::Handler(path) => format!(
                    "Some(|args| {{ #[allow(unused_imports)] use crate::api::{{*, {name}::*, prelude::*}}; \
                     Handler::run({path}, args.of(&FUNCTIONS[{number}].signature)) }}),\n"
                ),
            };
        }
    }
    text + "]\n"
}

fn enumeration<'a>(name: &str, members: impl Iterator<Item = &'a String>) -> String {
    let members: Vec<String> = members.map(|member| camel(member)).collect();
    format!(
        "#[derive(Clone, Copy, Debug, PartialEq, Eq)]\npub enum {name} {{ {} }}\n",
        members.join(", "),
    )
}

fn entry(chapter: &str, function: &Function) -> String {
    format!(
        "Function {{ signature: {}, chapter: Chapter::{}, anytime: {}, lookup: {}, \
         extension: {} }},\n",
        signature(function),
        camel(chapter),
        function.anytime,
        function.lookup,
        function.extension,
    )
}

fn signature(function: &Function) -> String {
    let parameters: String = function
        .parameters
        .iter()
        .map(|it| parameter(function, it))
        .collect();
    let returns = function.returns.as_ref();
    format!(
        "Signature {{ name: \"MPI_{}\", parameters: &[{parameters}], returns: {} }}",
        function.name,
        returns.map_or("None".to_owned(), |of| format!("Some({})", kind(of)))
    )
}

fn parameter(
    function: &Function,
    Parameter {
        name,
        of,
        intent,
        length,
    }: &Parameter,
) -> String {
    let length = length.as_ref().map(|length| {
        let position = function
            .parameters
            .iter()
            .position(|other| other.name == *length);
        position.unwrap_or_else(|| panic!("{} has no parameter `{length}`", function.name))
    });
    let class = match of.class() {
        Class::Callback => {
            let signature = of.c_type().trim_start_matches("MPI_").trim_end_matches('*');
            format!("Callback(&{})", signature.to_uppercase())
        }
        class => format!("{class:?}"),
    };
    let passing = match intent {
        Intent::In if !of.array && of.class() != Class::Memory => "Value",
        Intent::In => "In",
        Intent::Out => "Out",
        Intent::InOut => "InOut",
    };
    format!(
        "Parameter {{ name: {name:?}, kind: {}, class: Class::{class}, \
         passing: Passing::{passing}, length: {length:?} }},",
        kind(of)
    )
}

fn kind(of: &Type) -> String {
    format!("Kind::{}", camel(&of.kind.name))
}
