//! The MPI library, which `build.rs` links as a shared object.
//!
//! This file is compiled as an executable's, whose way of reaching thread-locals does not work in a
//! shared object. So it must hold no code that uses one.
#![no_main]

extern crate smpi_mpi_abi;

#[global_allocator]
static ALLOCATOR: smpi_rank_daemon::Recycler = smpi_rank_daemon::Recycler::empty();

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
