//! Builds C programs with our wrapper, and runs them as a user would.

mod job;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

pub use self::job::{Job, eventually};

pub const LAUNCHER: &str = env!("CARGO_BIN_EXE_smpi-launch");
pub const COMPILER: &str = env!("CARGO_BIN_EXE_smpi-cc");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// A command that has no input, keeps its files under `target`, and ends a job that hangs.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("SMPI_CACHE_DIR", Path::new(SCRATCH).join("cache"));
    command
        .env("MPIEXEC_TIMEOUT", "120")
        .env_remove("SMPI_LOG")
        .env_remove("SLURM_JOB_ID");
    command.stdin(Stdio::null());
    command
}

/// `smpi-launch` with these flags, which are split as a shell would.
pub fn launcher(flags: &str) -> Command {
    let mut launcher = command(LAUNCHER);
    launcher.args(shlex::split(flags).expect("the quotes are closed"));
    launcher
}

/// Compiles a C file of the repository, once for all tests. It may include `check.h`.
pub fn compile(source: &str) -> PathBuf {
    static PROGRAMS: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let program = PROGRAMS
        .lock()
        .unwrap()
        .entry(source.into())
        .or_default()
        .clone();
    let build = || {
        // Tests in other processes may be running the last build, so it is replaced by a rename.
        let program = Path::new(SCRATCH)
            .join(source.replace('/', "-"))
            .with_extension("");
        let draft = program.with_extension(std::process::id().to_string());
        let mut compiler = command(COMPILER);
        compiler
            .args(["-g", "-O1", "-Wall", "-pthread", "-I"])
            .arg(repository("tests/support"));
        run(compiler
            .arg(repository(source))
            .args(["-lm", "-o"])
            .arg(&draft))
        .success();
        fs::rename(draft, &program).unwrap();
        program
    };
    program.get_or_init(build).clone()
}

/// Compiles a C file of the repository into a shared library in this folder, with `LIBRARY` defined.
pub fn compile_library(source: &str, folder: &Path) -> PathBuf {
    let library = folder.join("library.so");
    let mut compiler = command(COMPILER);
    compiler
        .args(["-shared", "-fPIC", "-DLIBRARY", "-I"])
        .arg(repository("tests/support"));
    run(compiler.arg(repository(source)).arg("-o").arg(&library)).success();
    library
}

/// Compiles a C file of the repository and runs `smpi-launch FLAGS PROGRAM ARGUMENTS`.
pub fn launch(flags: &str, source: &str, arguments: &str) -> Outcome {
    let arguments = shlex::split(arguments).expect("the quotes are closed");
    run(launcher(flags).arg(compile(source)).args(arguments))
}

/// `smpi-launch FLAGS sh -c SCRIPT`.
pub fn shell(flags: &str, script: &str) -> Command {
    let mut launcher = launcher(flags);
    launcher.args(["sh", "-c", script]);
    launcher
}

/// A folder that is removed when it is dropped. Programs can run from it.
pub fn scratch_folder() -> tempfile::TempDir {
    tempfile::tempdir_in(SCRATCH).unwrap()
}

pub fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

pub fn run(command: &mut Command) -> Outcome {
    command.output().expect("the command starts").into()
}

#[derive(Debug)]
#[must_use = "check the outcome"]
pub struct Outcome {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Outcome {
    /// Asserts a status of 0, and returns the standard output.
    #[track_caller]
    pub fn success(self) -> String {
        self.expect(self.status == Some(0), "success");
        self.stdout
    }

    /// Asserts the status, and that standard error has each phrase.
    #[track_caller]
    pub fn failure(&self, status: i32, phrases: &[&str]) {
        self.expect(self.status == Some(status), &format!("status {status}"));
        for phrase in phrases {
            self.expect(
                self.stderr.contains(phrase),
                &format!("{phrase:?} on standard error"),
            );
        }
    }

    #[track_caller]
    fn expect(&self, holds: bool, wanted: &str) {
        let Self {
            status,
            stdout,
            stderr,
        } = self;
        assert!(
            holds,
            "expected {wanted}, but the status is {status:?}\n--- stdout\n{stdout}--- stderr\n{stderr}"
        );
    }
}
