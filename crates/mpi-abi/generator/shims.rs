//! The libraries that stand in for other MPIs. Each is the exported functions, the values of
//! `abis/ABI.txt` and the extras of `abis/ABI.c`, and it loads the real library.

use std::collections::BTreeMap;
use std::path::Path;

use crate::table::{Class, Table, lines};
use crate::{compile, link, read};

const REAL_LIBRARY: &str = "libmpi_abi.so.1";

/// The soname, its ABI, and the MPI version of the header that programs were built against.
const SHIMS: [(&str, &str, [u32; 2]); 3] = [
    ("libmpi.so.12", "mpich", [5, 0]),
    ("libmpich.so.12", "mpich", [4, 0]),
    ("libmpi.so.40", "openmpi", [3, 1]),
];

/// Returns a Rust list of each library's name and bytes.
pub fn build(table: &Table, exports: &Path) -> String {
    // The real library is linked later. This empty one gives the linker its name.
    let needed = link(REAL_LIBRARY, &[&compile("empty", "")]);
    let takeover = compile("takeover", &read(Path::new("abis/takeover.c")));
    let mut libraries = vec![link("libsmpi-takeover.so", &[&takeover])];
    for (soname, abi, [version, subversion]) in SHIMS {
        let source = format!(
            "#define VERSION {version}\n#define SUBVERSION {subversion}\n{}{}{}",
            read(Path::new("abis/shim.h")),
            values(table, Path::new(&format!("abis/{abi}.txt"))),
            read(Path::new(&format!("abis/{abi}.c"))),
        );
        libraries.push(link(soname, &[&compile(soname, &source), exports, &needed]));
    }
    let entry = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        format!("({name:?}, include_bytes!({path:?})),\n")
    };
    format!(
        "&[{}]",
        libraries.iter().map(|path| entry(path)).collect::<String>()
    )
}

fn values(table: &Table, path: &Path) -> String {
    let (mut objects, mut handles, mut entries) = (BTreeMap::new(), BTreeMap::new(), String::new());
    for line in lines(path) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let index = table
            .constants
            .iter()
            .position(|constant| constant.name == words[0]);
        let index = index.unwrap_or_else(|| panic!("the table has no constant for `{line}`"));
        let (c, fortran) = (words[1], words[words.len() - 1]);
        if let Some(object) = c.strip_prefix('&') {
            objects.insert(
                object.to_owned(),
                object_size(&table.constants[index].of.kind.name),
            );
        }
        if table.constants[index].of.class() == Class::Handle {
            handles
                .entry(words[0].to_lowercase())
                .or_insert(fortran.to_owned());
        }
        entries += &format!("  {{{index}, (long){c}, {fortran}}},\n");
    }
    let define = |(name, size)| format!("char {name}[{size}];\n");
    let objects: String = objects.into_iter().map(define).collect();
    let handles = String::from_iter(
        handles
            .iter()
            .map(|(name, value)| format!(" X(mpi_{name}, {value})")),
    );
    format!(
        "#define FORTRAN_HANDLES(X){handles}\n{objects}static const struct constant_value values[] = {{\n{entries}}};\n"
    )
}

/// Executables hold copies of Open MPI's objects, and the loader checks that the sizes agree.
fn object_size(kind: &str) -> usize {
    match kind {
        "group" | "info" | "request" | "message" => 256,
        "comm" | "datatype" | "win" | "session" => 512,
        "errhandler" => 1024,
        "file" => 1536,
        "op" => 2048,
        _ => panic!("a {kind} is no object"),
    }
}
