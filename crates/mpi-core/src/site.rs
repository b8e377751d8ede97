//! A place from which the program calls MPI.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub function: String,
    /// The executable or library that made the call; empty if unknown.
    pub object: String,
    /// The return address, as that file's own symbols and debug information count it.
    pub address: u64,
    /// File and line, once the launcher has looked them up.
    pub source: Option<String>,
}
