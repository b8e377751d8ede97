//! Builds the libraries that the launcher preloads into ranks, and the operators on wide floats.

use std::env;
use std::path::Path;

const SOURCES: [&str; 9] = [
    "real", "runtimes", "clocks", "waits", "timers", "threads", "hosts", "sockets", "openmp",
];

const WIDE_FLOATS: &str = "src/mpi/op/wide_floats.c";

fn main() {
    println!("cargo::rerun-if-changed={WIDE_FLOATS}");
    cc::Build::new()
        .file(WIDE_FLOATS)
        .opt_level(2)
        .compile("wide_floats");

    println!("cargo::rerun-if-changed=preload");
    link("preload.so", &SOURCES);
    link("folding.so", &["real", "folding"]);
}

fn link(name: &str, sources: &[&str]) {
    let library = Path::new(&env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join(name);
    let mut command = cc::Build::new()
        .opt_level(2)
        .debug(false)
        .get_compiler()
        .to_command();
    // Cancelling a thread unwinds through the stand-ins.
    command
        .args(["-shared", "-s", "-fexceptions", "-U_FORTIFY_SOURCE"])
        .args(sources.iter().map(|name| format!("preload/{name}.c")))
        .args(["-ldl", "-o"])
        .arg(library);
    assert!(
        command.status().is_ok_and(|status| status.success()),
        "{command:?} failed"
    );
}
