//! The MPI library, which `build.rs` links as a shared object.
//!
//! This file must hold no Rust code: it is compiled as an executable's, whose thread-locals a
//! shared object cannot use.
#![no_main]

extern crate smpi_mpi_abi;

// Whoever runs the file, as `cargo test --all-targets` does, gets exit status 0.
#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(
    ".globl _start",
    "_start:",
    "mov eax, 60",
    "xor edi, edi",
    "syscall"
);
#[cfg(target_arch = "aarch64")]
core::arch::global_asm!(
    ".globl _start",
    "_start:",
    "mov x8, 93",
    "mov x0, 0",
    "svc 0"
);
