//! The table as Rust data, for `src/table.rs`.

use crate::table::{Class, Constant, Function, Intent, Parameter, Support, Table, Type};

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
    text += &enumeration(
        "Chapter",
        table.chapters.iter().map(|chapter| &chapter.name),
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
    let mut numbers = 0..;
    for chapter in &table.chapters {
        for (function, number) in chapter.functions.iter().zip(&mut numbers) {
            text += &entry(&chapter.name, function, number);
        }
    }
    text + "];\n"
}

fn enumeration<'a>(name: &str, members: impl Iterator<Item = &'a String>) -> String {
    let members: Vec<String> = members.map(|member| camel(member)).collect();
    format!(
        "#[derive(Clone, Copy, Debug, PartialEq, Eq)]\npub enum {name} {{ {} }}\n\
         impl {name} {{ pub const COUNT: usize = {}; }}\n",
        members.join(", "),
        members.len()
    )
}

fn entry(chapter: &str, function: &Function, number: usize) -> String {
    let handler = match &function.support {
        Support::Unsupported { .. } => "None".to_owned(),
        Support::Handler(path) => format!(
            "Some(|args| {{ #[allow(unused_imports)] use crate::{{api::{{*, {chapter}::*}}, prelude::*}}; \
             Handler::run({path}, args.of(&FUNCTIONS[{number}].signature)) }})"
        ),
    };
    format!(
        "Function {{ signature: {}, chapter: Chapter::{}, anytime: {}, lookup: {}, \
         extension: {}, handler: {handler} }},\n",
        signature(function),
        camel(chapter),
        function.anytime,
        function.lookup,
        function.extension,
    )
}

fn signature(function: &Function) -> String {
    let parameters: String = function.parameters.iter().map(parameter).collect();
    let returns = function.returns.as_ref();
    format!(
        "Signature {{ name: \"MPI_{}\", parameters: &[{parameters}], returns: {} }}",
        function.name,
        returns.map_or("None".to_owned(), |of| format!("Some({})", kind(of)))
    )
}

fn parameter(Parameter { name, of, intent }: &Parameter) -> String {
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
         passing: Passing::{passing} }},",
        kind(of)
    )
}

fn kind(of: &Type) -> String {
    format!("Kind::{}", camel(&of.kind.name))
}
