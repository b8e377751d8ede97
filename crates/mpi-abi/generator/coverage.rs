//! `docs/mpi-coverage.md`.

use crate::table::{Chapter, Function, Support, Table};

pub fn render(table: &Table) -> String {
    let standard = || table.functions().filter(|function| !function.extension);
    let mut text = format!(
        "# MPI coverage\n\n\
         <!-- Generated from crates/mpi-abi/table: see the README there. -->\n\n\
         smpi implements {} of the {} functions of the MPI 5.0 standard ABI. Every function is\n\
         exported, with a `PMPI_` twin. One that is unsupported raises\n\
         `MPI_ERR_UNSUPPORTED_OPERATION` with its own name.\n\n\
         Names drop the `MPI_` prefix. Additions are not in the standard ABI, but our header and\n\
         library have them because programs use them.\n",
        standard().filter(|function| works(function)).count(),
        standard().count()
    );
    text.extend(table.chapters.iter().map(section));
    text
}

fn works(function: &Function) -> bool {
    matches!(function.support, Support::Handler(_))
}

fn section(chapter: &Chapter) -> String {
    let list = |heading: &str, belongs: fn(&Function) -> bool| {
        let members = chapter
            .functions
            .iter()
            .filter(|function| belongs(function));
        let names: Vec<String> = members.map(mention).collect();
        let lines: Vec<String> = names.chunks(4).map(|names| names.join(", ")).collect();
        match lines[..] {
            [] => String::new(),
            _ => format!("\n**{heading}:**\n{}.\n", lines.join(",\n")),
        }
    };
    format!(
        "\n## {}\n{}{}{}",
        chapter.title,
        list("Implemented", |f| works(f) && !f.extension),
        list("Additions", |f| works(f) && f.extension),
        list("Unsupported", |f| !works(f)),
    )
}

fn mention(function: &Function) -> String {
    match &function.support {
        Support::Unsupported { reason } if !reason.is_empty() => {
            format!("`{}` ({reason})", function.name)
        }
        _ => format!("`{}`", function.name),
    }
}
