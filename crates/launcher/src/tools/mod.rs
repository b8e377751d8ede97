//! The `smpi` command.
