//! The launcher's command line, its input and output, and the compiler wrappers.

mod command_line;
mod foreign_flags;
mod set_up;
mod streams;
mod variables;

const HELLO: &str = "tests/launch/hello.c";
