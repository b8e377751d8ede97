//! The command line of `smpi-launch`.

mod program;
mod words;

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, ValueEnum};
use smpi_mpi_core::ProcessId;

pub use self::program::{App, CommandWords};
use self::program::{ProgramFlags, SharedFlags};
use crate::analysis::OutputArgs;
use crate::analysis::replay::Replay;
use crate::machines::{MachineArgs, Placement};
use crate::scenario::NetworkArgs;
use crate::scenario::units::parse_time;
use crate::service::Pacing;

const RANKS: RangeInclusive<usize> = 1..=100_000;

/// Runs an MPI program on an emulated network.
#[derive(Debug, Parser)]
#[command(
    name = "smpi-launch",
    version,
    args_override_self = true,
    override_usage = "smpi-launch [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...",
    after_help = "Long options may also be written with one dash, as in -np 4 or -wdir DIR."
)]
pub struct Flags {
    /// Here for the help text: each program's are parsed apart.
    #[command(flatten)]
    _program: ProgramFlags,

    #[command(flatten)]
    shared: SharedFlags,

    /// End the job after this long; a bare number is seconds
    #[arg(long, value_name = "TIME", env = "MPIEXEC_TIMEOUT", hide_env_values = true, value_parser = parse_limit, help_heading = "Job")]
    timeout: Option<Duration>,

    /// Ask the coordinator at every wait: slower, with the same results
    #[arg(long, help_heading = "Job")]
    lockstep: bool,

    /// Whether the network's delays are only counted, or really pass
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        default_value = "simulated",
        help_heading = "Job"
    )]
    clock: Clock,

    /// Start each line of output with its rank
    #[arg(long, short = 'l', alias = "prepend-rank", help_heading = "Output")]
    pub tag_output: bool,

    /// Print a summary even when standard error is not a terminal
    #[arg(long, help_heading = "Output")]
    pub summary: bool,

    /// Write the summary as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub json: Option<PathBuf>,

    #[command(flatten)]
    pub outputs: OutputArgs,

    /// Simulate a recording or a SimGrid trace in place of a program, as `smpi replay` does
    #[arg(long, value_name = "FILE", help_heading = "Job")]
    replay: Option<PathBuf>,

    /// Log what the launcher and the ranks do; SMPI_LOG sets another level
    #[arg(long, short, help_heading = "Output")]
    pub verbose: bool,

    #[command(flatten)]
    pub network: NetworkArgs,

    #[command(flatten)]
    pub machines: MachineArgs,

    /// Other launchers must be asked for what is always so here.
    #[arg(long, hide = true, aliases = ["allow-run-as-root", "genvall", "envall"])]
    oversubscribe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Clock {
    Simulated,
    Wall,
}

impl Flags {
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout.filter(|limit| !limit.is_zero())
    }

    pub fn pacing(&self) -> Pacing {
        match (self.clock, self.lockstep) {
            (Clock::Wall, _) => Pacing::Wall,
            (Clock::Simulated, true) => Pacing::Lockstep,
            (Clock::Simulated, false) => Pacing::RunAhead,
        }
    }
}

pub enum Task {
    Job(Box<Options>),
    Replay(Box<Replay>),
}

/// A command line, understood and checked.
pub struct Options {
    /// The programs and their arguments, for people to read.
    pub command: String,
    pub flags: Flags,
    pub apps: Vec<App>,
    pub placement: Placement,
    /// The rank that gets our standard input.
    pub input_rank: Option<ProcessId>,
    /// `MPI_UNIVERSE_SIZE`, if the command line sets it.
    pub universe_size: Option<u32>,
    /// Hostfiles, machine files and config files, which no output may replace.
    pub input_files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

impl Options {
    /// Requests for help, like mistakes in a flag's value, are a [`clap::Error`].
    pub fn parse(line: &[OsString]) -> Result<Task> {
        let (mut job, mut program) = (Flags::command(), ProgramFlags::command());
        job.build();
        program.build();
        let words = words::split(line, &job, &program)?;
        let named = |flags: Vec<OsString>| [vec!["smpi-launch".into()], flags].concat();
        let mut flags = Flags::try_parse_from(named(words.job_flags))?;
        let mut parts = Vec::new();
        for part in words.parts {
            parts.push((
                ProgramFlags::try_parse_from(named(part.flags))?,
                part.command,
            ));
        }
        if let Some(file) = flags.replay {
            ensure!(
                parts.iter().all(|(_, command)| command.is_empty()),
                "--replay takes the place of the program"
            );
            return Ok(Task::Replay(Box::new(Replay {
                file,
                ranks: parts[0].0.ranks,
                summary: true,
                timeout: flags.timeout,
                json: flags.json,
                outputs: flags.outputs,
                network: flags.network,
            })));
        }
        let command = parts
            .iter()
            .map(|(_, words)| words.join(" ".as_ref()).display().to_string());
        let command = command.collect::<Vec<_>>().join(" : ");
        let has_platform = flags.network.platform.is_some();
        let hostfile = flags.network.hostfile.take_if(|_| !has_platform);
        let slots = flags.machines.slots(hostfile.as_deref(), has_platform)?;
        let default_ranks = match parts.len() {
            1 if parts[0].0.ranks.is_none() => {
                flags.network.default_ranks()?.unwrap_or(slots.total())
            }
            _ => 1,
        };
        let apps = program::resolve(&parts, &flags.shared, default_ranks)?;
        let ranks = apps.iter().map(|app| app.ranks).sum();
        ensure!(
            RANKS.contains(&ranks),
            "a job has at most {} ranks, not {ranks}",
            RANKS.end()
        );
        let placement = slots.place(ranks);
        let warnings = words
            .ignored
            .iter()
            .map(|flag| format!("{flag} has no effect here"))
            .collect();
        Ok(Task::Job(Box::new(Self {
            command,
            flags,
            apps,
            placement,
            input_rank: Some(ProcessId(0)),
            universe_size: slots.given().map(|slots| slots.max(ranks) as u32),
            input_files: hostfile.into_iter().collect(),
            warnings,
        })))
    }

    pub fn ranks(&self) -> usize {
        self.apps.iter().map(|app| app.ranks).sum()
    }
}

pub fn parse_ranks(text: &str) -> Result<usize, String> {
    (text
        .trim()
        .parse()
        .ok()
        .filter(|ranks| RANKS.contains(ranks)))
    .ok_or_else(|| {
        format!(
            "expected a whole number from {} to {}",
            RANKS.start(),
            RANKS.end()
        )
    })
}

/// As for mpiexec, a limit that is empty, zero or negative is none: it becomes zero.
pub fn parse_limit(text: &str) -> Result<Duration, String> {
    match text.trim().parse::<f64>() {
        Ok(seconds) if !seconds.is_nan() => Ok(Duration::from_secs_f64(seconds.clamp(0.0, 1e9))),
        _ if text.trim().is_empty() => Ok(Duration::ZERO),
        _ => parse_time(text).map(Duration::from),
    }
}
