//! The compiler wrappers: the system's compiler, with our headers and library added.

mod fortran;
mod own_names;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::{Arg, ArgAction};

use crate::installation::Installation;

pub struct Wrapper {
    command: &'static str,
    compiler: &'static str,
    /// Names another compiler. `CC` would not do: builds set it to the wrapper itself.
    variable: &'static str,
    flags: LanguageFlags,
}

/// Flags that a language needs, given the compiler, its arguments and the folder of headers.
type LanguageFlags = fn(&[OsString], &[OsString], &Path) -> Result<Vec<OsString>>;

pub const C: Wrapper = Wrapper {
    command: "smpi-cc",
    compiler: "cc",
    variable: "SMPI_CC",
    flags: |_, _, _| Ok(Vec::new()),
};
pub const CXX: Wrapper = Wrapper {
    command: "smpi-cxx",
    compiler: "c++",
    variable: "SMPI_CXX",
    ..C
};
pub const FORTRAN: Wrapper = Wrapper {
    command: "smpi-fc",
    compiler: "gfortran",
    variable: "SMPI_FC",
    flags: fortran::flags,
};

const FLAGS_THAT_SKIP_LINKING: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

impl Wrapper {
    pub fn main(&self) -> ExitCode {
        match self.run(env::args_os().skip(1).collect()) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("{}: {error:#}", self.command);
                ExitCode::FAILURE
            }
        }
    }

    /// For its manual page. The wrapper itself leaves nearly all flags to the compiler.
    pub(crate) fn description(&self) -> clap::Command {
        let Self {
            command,
            compiler,
            variable,
            ..
        } = self;
        let queries = [
            ("show", "Print the compiler's command, and do not run it"),
            ("showme:compile", "Print the flags for compiling"),
            ("showme:link", "Print the flags for linking"),
            ("showme:version", "Print the version"),
        ];
        clap::Command::new(*command)
            .about(format!(
                "Run {compiler} with smpi's MPI headers and library"
            ))
            .after_help(format!("The variable {variable} names another compiler."))
            .disable_help_flag(true)
            .args(queries.map(|(name, help)| {
                Arg::new(name)
                    .long(name)
                    .help(help)
                    .action(ArgAction::SetTrue)
            }))
            .arg(
                Arg::new("ARGUMENTS")
                    .help("They go to the compiler")
                    .num_args(0..),
            )
    }

    fn run(&self, mut arguments: Vec<OsString>) -> Result<()> {
        let installation = Installation::prepare()?;
        let (compiler, include) = (self.compiler()?, installation.include_folder());
        let mut compile = (self.flags)(&compiler, &arguments, &include)?;
        compile.push(joined("-I", &include));
        let link = link_flags(&installation.library_folder());

        // MPICH's spelling and Open MPI's: build systems try both.
        let mut asked = |query: &str| {
            let matches = |word: &mut OsString| *word == query[1..] || word == query;
            arguments.extract_if(.., matches).count() > 0
        };
        if asked("--showme:compile") {
            return show(&compile);
        } else if asked("--showme:link") {
            return show(&link);
        } else if asked("--showme:version") {
            return show(&["smpi".into(), env!("CARGO_PKG_VERSION").into()]);
        }
        let only_show = asked("--show") | asked("--showme");

        let prints_version = !only_show && arguments.iter().all(|word| word == "-v");
        let stops_early = |word: &OsString| FLAGS_THAT_SKIP_LINKING.iter().any(|flag| word == flag);
        let links = !prints_version && !arguments.iter().any(stops_early);
        let link = if links { link } else { Vec::new() };
        let words = [compiler, compile, arguments, link].concat();
        if only_show {
            return show(&words);
        }
        Err(Command::new(&words[0]).args(&words[1..]).exec()).with_context(|| {
            format!(
                "cannot run the compiler {:?} ({} names another)",
                words[0], self.variable
            )
        })
    }

    pub(crate) fn compiler(&self) -> Result<Vec<OsString>> {
        let chosen = env::var(self.variable).unwrap_or_default();
        let words = shlex::split(&chosen)
            .with_context(|| format!("{} has an unclosed quote", self.variable))?;
        if words.is_empty() {
            return Ok(vec![self.compiler.into()]);
        }
        Ok(words.into_iter().map(Into::into).collect())
    }
}

/// `--enable-new-dtags` makes the path a `RUNPATH`, which the launcher's `LD_LIBRARY_PATH` overrides.
fn link_flags(folder: &Path) -> Vec<OsString> {
    vec![
        joined("-L", folder),
        joined("-Wl,-rpath,", folder),
        "-Wl,--enable-new-dtags".into(),
        "-lmpi_abi".into(),
    ]
}

fn joined(flag: &str, path: &Path) -> OsString {
    let mut word = OsString::from(flag);
    word.push(path);
    word
}

/// Quotes only what a shell would misread, since most build systems just split at spaces.
fn show(words: &[OsString]) -> Result<()> {
    let mut quoted = Vec::new();
    for word in words.iter().map(|word| word.as_bytes()) {
        let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"+,-./:=@_".contains(byte);
        quoted.push(match !word.is_empty() && word.iter().all(plain) {
            true => word.into(),
            false => shlex::bytes::try_quote(word)?,
        });
    }
    let line = [quoted.join(&b' '), b"\n".to_vec()].concat();
    Ok(io::stdout().write_all(&line)?)
}
