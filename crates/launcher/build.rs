//! Links the `smpi-runtime` target as a shared object. Cargo installs only executables, so this is
//! how the MPI library gets installed beside the commands.

use std::path::PathBuf;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).expect("Cargo and mpi-abi's build script set it");
    let script = PathBuf::from(variable("OUT_DIR")).join("exports.map");
    fs::write(
        &script,
        "{ global: MPI_*; PMPI_*; mpi*_; pmpi_*; __mpi_sizeofs_*; smpi_enter*; smpi_register_abi; smpi_refuse; \
         smpi_execute*; smpi_shared_*; smpi_loop_*; local: *; };",
    )
    .expect("OUT_DIR is writable");
    for argument in [
        // rustc passes `-pie`, which zig refuses beside `-shared`.
        "-no-pie",
        "-shared",
        // Our thread and exit handler outlive any `dlclose`.
        "-Wl,-z,nodelete",
        "-Wl,-soname,libmpi_abi.so.1",
        "-Wl,--undefined=smpi_enter",
        "-Wl,--undefined=smpi_enter_fortran",
        "-Wl,--undefined=smpi_register_abi",
        "-Wl,--undefined=smpi_refuse",
        "-Wl,--undefined=smpi_execute",
        &format!("-Wl,--version-script={}", script.display()),
        &variable("DEP_SMPI_MPI_ABI_EXPORTS"),
    ] {
        println!("cargo::rustc-link-arg-bin=smpi-runtime={argument}");
    }
}
