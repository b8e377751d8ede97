//! The build script: turns the table into Rust, C and Markdown. Each module is one back end.

mod coverage;
mod exports;
mod fortran;
mod header;
mod rust;
mod shims;
mod table;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use table::Table;

fn main() {
    for input in ["table", "abis"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let table = Table::read(Path::new("table"));
    write("table.rs", &rust::table(&table));
    write("handlers.rs", &rust::handlers(&table));
    write("constants.rs", &rust::constants(&table));
    write("mpi.h", &header::render(&table));
    write("mpif.h", &fortran::header(&table));
    write("mpi.f90", &fortran::module(&table));
    write("mpi_f08_types.f90", &fortran::f08::types(&table));
    write("mpi_f08.f90", &fortran::f08::module(&table));
    write("mpi-coverage.md", &coverage::render(&table));

    // The launcher's build script links this object into the library, and not into the commands.
    let object = compile(
        "exports",
        &(exports::render(&table) + &fortran::symbols(&table)),
    );
    println!("cargo::metadata=exports={}", object.display());
    write("shims.rs", &shims::build(&table, &object));
}

fn output(name: &str) -> PathBuf {
    Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join(name)
}

fn write(name: &str, text: &str) {
    fs::write(output(name), text).expect("OUT_DIR is writable");
}

/// Compiles generated C to an object file, unless the last build did so for the same text.
fn compile(name: &str, source: &str) -> PathBuf {
    let [path, object] = ["c", "o"].map(|extension| output(&format!("{name}.{extension}")));
    if !object.exists() || fs::read_to_string(&path).ok().as_deref() != Some(source) {
        fs::remove_file(&object).ok();
        fs::write(&path, source).expect("OUT_DIR is writable");
        run(c_compiler()
            .args([
                "-fexceptions",
                "-ffreestanding",
                "-fno-stack-protector",
                "-fno-plt",
                "-c",
                "-o",
            ])
            .arg(&object)
            .arg(&path));
    }
    object
}

/// Links a shared library that needs no C library, and finds the others in its own folder.
fn link(soname: &str, inputs: &[&Path]) -> PathBuf {
    let library = output(soname);
    let flags = format!(
        "-Wl,-soname,{soname},--no-as-needed,-z,nodelete,--enable-new-dtags,-rpath,$ORIGIN"
    );
    run(c_compiler()
        .args(["-shared", "-nostdlib", "-s", &flags, "-o"])
        .arg(&library)
        .args(inputs));
    library
}

fn c_compiler() -> Command {
    cc::Build::new()
        .opt_level(1)
        .debug(false)
        .warnings(false)
        .get_compiler()
        .to_command()
}

fn run(command: &mut Command) {
    let succeeded = command.status().is_ok_and(|status| status.success());
    assert!(succeeded, "{command:?} failed");
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

/// Sorted, so that the output does not depend on the file system.
fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).expect("the directory is part of the crate");
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}
