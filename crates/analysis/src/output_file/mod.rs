//! How every command writes its files without destroying one of the user's.
//!
//! A command checks all its paths in one [`OutputPlan`], and only then opens them. An
//! [`OutputFile`] has no name until it is published, so a run that fails before that leaves the
//! old file, and no other.

mod forms;
mod plan;
mod stream;
mod writer;

use std::io;
use std::path::PathBuf;

pub use self::forms::Forms;
pub use self::plan::{OutputPlan, Target};
pub use self::stream::stop_waiting_for_readers;
pub use self::writer::OutputFile;

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("{flag} cannot write {}: this command also uses it as {other_use}", path.display())]
    InUse {
        flag: &'static str,
        path: PathBuf,
        other_use: String,
    },
    #[error("{flag} will not overwrite the {kind} {}: does a flag lack its file name?", path.display())]
    WrongKind {
        flag: &'static str,
        path: PathBuf,
        kind: &'static str,
    },
    #[error("cannot create {}", .0.display())]
    Create(PathBuf, #[source] io::Error),
    #[error("cannot write {}", .0.display())]
    Write(PathBuf, #[source] io::Error),
}
