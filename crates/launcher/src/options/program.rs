//! The flags that say what each rank runs, where, and with which variables.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, access};

use super::command_line::split_assignment;
use crate::agent::protocol::{Program, Variables};
use crate::machines::PlacementFlags;
use crate::machines::flag_values::{CommandWords, parse_ranks};
use crate::takeover::Abi;

#[derive(Debug, clap::Parser)]
#[command(next_help_heading = "Each program", args_override_self = true)]
pub struct ProgramFlags {
    /// How many ranks run the program [default: 1, or one for each slot of the hosts given]
    #[arg(short = 'n', long = "np", value_name = "RANKS", value_parser = parse_ranks)]
    pub ranks: Option<usize>,

    /// Its working directory
    #[arg(long, alias = "wd", value_name = "DIR")]
    wdir: Option<PathBuf>,

    /// Set a variable for this program alone
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    env: Vec<OsString>,

    /// Set or pass on a variable, also for programs that have no -x of that name
    #[arg(short = 'x', value_name = "NAME[=VALUE]")]
    export: Vec<OsString>,

    /// Pass on only these of our variables
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    envlist: Vec<OsString>,

    /// Pass on none of our variables
    #[arg(long)]
    envnone: bool,

    /// Pass on all of our variables, despite -genvnone or -genvlist
    #[arg(long, conflicts_with_all = ["envlist", "envnone"])]
    envall: bool,

    /// Folders in which to look for the program first, separated by `:`
    #[arg(long, value_name = "FOLDERS")]
    path: Option<OsString>,

    #[command(flatten)]
    pub placement: PlacementFlags,

    /// Read the programs and their options from a file, one on each line
    #[arg(long, alias = "app", value_name = "FILE")]
    configfile: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Job")]
pub struct SharedFlags {
    /// Set a variable for every program
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    genv: Vec<OsString>,

    /// As -envlist, for every program
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    genvlist: Vec<OsString>,

    /// As -envnone, for every program
    #[arg(long)]
    genvnone: bool,

    /// Send what the ranks write to standard error to standard output
    #[arg(long, help_heading = "Output")]
    merge_stderr_to_stdout: bool,

    /// Run each rank under this command, such as 'valgrind -q'
    #[arg(long, value_name = "COMMAND")]
    wrapper: Option<CommandWords>,

    /// The MPI that prebuilt programs were built for [default: the one that they load]
    #[arg(long, value_enum, ignore_case = true)]
    abi: Option<Abi>,

    /// Leave the program's own clocks and sleeps real; only MPI_Wtime is simulated
    #[arg(long)]
    real_clocks: bool,
}

/// One of the programs of a job.
#[derive(Debug, PartialEq)]
pub struct App {
    pub ranks: usize,
    pub program: Program,
    /// The words that `--wrapper` has put before the program's own.
    pub wrapper: Vec<OsString>,
}

pub fn resolve(
    parts: &[(ProgramFlags, Vec<OsString>)],
    shared: &SharedFlags,
    ranks: &[usize],
) -> Result<Vec<App>> {
    let here = env::current_dir().context("cannot find the working directory")?;
    let mut common = pairs(&shared.genv);
    common.extend(
        shared
            .abi
            .map(|abi| (Abi::VARIABLE.into(), abi.soname().into())),
    );
    common.extend(
        shared
            .real_clocks
            .then(|| (smpi_rank_daemon::REAL_CLOCKS_VARIABLE.into(), "1".into())),
    );
    // Each name once, since every line of a long config file may set the same one.
    let exported = parts.iter().flat_map(|(flags, _)| exports(&flags.export));
    common.extend(exported.collect::<BTreeMap<_, _>>());
    let resolve_one = |((flags, command), &ranks): (&(ProgramFlags, Vec<OsString>), &usize)| {
        let (name, arguments) = command.split_first().context(match parts.len() {
            1 => "no program to run; try `smpi-launch -n 4 ./app`, or --help",
            _ => "each side of a `:` needs a program",
        })?;
        let passed_on = flags.passed_on(shared);
        let mut variables = [
            exports(passed_on.unwrap_or_default()),
            common.clone(),
            exports(&flags.export),
            pairs(&flags.env),
        ]
        .concat();
        for (name, _) in &variables {
            ensure!(
                !name.is_empty() && !name.as_bytes().contains(&b'='),
                "{name:?} cannot name a variable"
            );
        }
        let mut directory = here.clone();
        if let Some(chosen) = &flags.wdir {
            directory = here.join(chosen).components().collect();
            variables.insert(0, ("PWD".into(), directory.clone().into()));
        }
        let wrapper = shared
            .wrapper
            .iter()
            .flat_map(|wrapper| &wrapper.0)
            .map(OsString::from);
        let mut words: Vec<_> = wrapper
            .clone()
            .chain([locate(name, flags.path.as_deref(), &directory, &here)])
            .collect();
        words.extend_from_slice(arguments);
        let program = Program {
            path: words.remove(0),
            arguments: words,
            directory: directory.into(),
            variables,
            clears_environment: passed_on.is_some(),
            merges_output: shared.merge_stderr_to_stdout,
            ..Program::default()
        };
        Ok(App {
            ranks,
            program,
            wrapper: wrapper.collect(),
        })
    };
    parts.iter().zip(ranks).map(resolve_one).collect()
}

impl ProgramFlags {
    /// The names of the variables that the program inherits, or `None` for all.
    fn passed_on<'a>(&'a self, shared: &'a SharedFlags) -> Option<&'a [OsString]> {
        if self.envnone || !self.envlist.is_empty() {
            Some(&self.envlist)
        } else if !self.envall && (shared.genvnone || !shared.genvlist.is_empty()) {
            Some(&shared.genvlist)
        } else {
            None
        }
    }
}

fn pairs(words: &[OsString]) -> Variables {
    words
        .chunks_exact(2)
        .map(|pair| (pair[0].clone(), pair[1].clone()))
        .collect()
}

fn exports(words: &[OsString]) -> Variables {
    let export = |word: &OsString| match split_assignment(word) {
        Some((name, value)) => Some((name.into(), value.into())),
        None => Some((word.clone(), env::var_os(word)?)),
    };
    words.iter().filter_map(export).collect()
}

/// Looks where mpiexec does: in `-path`, on `PATH`, in the ranks' directory, then in ours. A program
/// that is in none of them keeps its name, since another machine may have it.
fn locate(name: &OsStr, path: Option<&OsStr>, directory: &Path, here: &Path) -> OsString {
    let runs = |folder: &Path| {
        let file = folder.join(name);
        file.is_file() && access(&file, Access::EXEC_OK).is_ok()
    };
    let bare = !name.as_bytes().contains(&b'/');
    let mut preferred = path.filter(|_| bare).into_iter().flat_map(env::split_paths);
    if let Some(folder) = preferred.find(|folder| runs(folder)) {
        return here.join(folder).join(name).into();
    }
    let on_path =
        || env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| runs(&folder));
    match (bare, runs(directory)) {
        (true, _) if on_path() => name.into(),
        (true, true) => Path::new(".").join(name).into(),
        (_, false) if runs(here) => here.join(name).into(),
        _ => name.into(),
    }
}
