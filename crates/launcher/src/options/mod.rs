//! The command line of `smpi-launch`.

mod command_line;
mod config_file;
mod foreign;
mod forwarded;
mod layout;
mod program;
mod rank_output;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::{Command, CommandFactory, FromArgMatches, Parser, ValueEnum};
use smpi_analysis::outputs::OutputArgs;
use smpi_analysis::replay::Replay;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::Schedule;
use smpi_proto::MessageTransport;
use smpi_scenario::NetworkArgs;
use smpi_scenario::units::parse_limit;

use self::command_line::{CommandLine, Part};
pub use self::forwarded::Forwarded;
use self::layout::{Layout, UniverseSize};
pub use self::program::App;
use self::program::{ProgramFlags, SharedFlags};
pub use self::rank_output::RankOutputFlags;
use crate::machines::{MachineArgs, Placement};
use crate::service::Pacing;

/// Runs an MPI program on an emulated network.
#[derive(Debug, Parser)]
#[command(
    name = "smpi-launch",
    version,
    args_override_self = true,
    override_usage = "smpi-launch [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...",
    after_help = "Long options may also be written with one dash, as in -np 4 or -wdir DIR.\n\
        The other flags of mpiexec, mpirun and smpirun work, or get a warning or an error."
)]
pub struct Flags {
    /// Only for the help text. The flags of each program are parsed separately.
    #[command(flatten)]
    _program: ProgramFlags,

    #[command(flatten)]
    shared: SharedFlags,

    /// End the job after this long; a bare number is seconds
    #[arg(long, value_name = "TIME", env = "MPIEXEC_TIMEOUT", hide_env_values = true, value_parser = parse_limit, help_heading = "Job")]
    timeout: Option<Duration>,

    /// MPI_UNIVERSE_SIZE: a number, `system` or `infinite` [default: the slots, if any are given]
    #[arg(
        long = "usize",
        value_name = "SIZE",
        env = "MPIEXEC_UNIVERSE_SIZE",
        hide_env_values = true,
        help_heading = "Job"
    )]
    universe_size: Option<UniverseSize>,

    /// The rank that reads our standard input, or `none`
    #[arg(long, value_name = "RANK", default_value = "0", value_parser = parse_input_rank, help_heading = "Job")]
    stdin: InputRank,

    /// Ask the coordinator at every wait: slower, with the same results
    #[arg(long, help_heading = "Job")]
    lockstep: bool,

    /// How many polls in a row must fail before a loop first skips ahead [default: 1048576, and fewer past 8 ranks]
    #[arg(long, value_name = "POLLS", help_heading = "Job")]
    pub skip_after: Option<u64>,

    /// Time the computing as if each rank had a core to itself; this runs the program several times
    #[arg(long, conflicts_with = "replay", help_heading = "Job")]
    pub precise: bool,

    /// Open gdb on this rank once it is in MPI_Init; simulated time stands still while it is stopped
    #[arg(long, value_name = "RANK", conflicts_with_all = ["replay", "precise"], help_heading = "Job")]
    pub debug: Option<u32>,

    /// For `smpi check`: where the run's findings go.
    #[arg(long, hide = true, conflicts_with_all = ["replay", "precise"])]
    pub findings: Option<PathBuf>,

    /// For `smpi check`.
    #[arg(long, hide = true, requires = "findings")]
    pub schedule: Option<Schedule>,

    /// What carries messages between the ranks of one real machine; simulated times are the same
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        env = "SMPI_TRANSPORT",
        hide_env_values = true,
        default_value = "quic",
        help_heading = "Job"
    )]
    transport: Transport,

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

    #[command(flatten)]
    pub rank_output: RankOutputFlags,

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
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Clock {
    Simulated,
    Wall,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Transport {
    /// Real sockets
    Quic,
    /// Shared memory, which is faster
    Shm,
}

#[derive(Clone, Copy, Debug)]
struct InputRank(Option<ProcessId>);

fn parse_input_rank(text: &str) -> Result<InputRank, &'static str> {
    match text.trim().parse() {
        Ok(rank) => Ok(InputRank(Some(ProcessId(rank)))),
        Err(_) if text.trim().eq_ignore_ascii_case("none") => Ok(InputRank(None)),
        Err(_) => Err("expected one rank, or `none`"),
    }
}

impl Flags {
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout.filter(|limit| !limit.is_zero())
    }

    pub fn transport(&self) -> MessageTransport {
        match self.transport {
            Transport::Quic => MessageTransport::Quic,
            Transport::Shm => MessageTransport::SharedMemory,
        }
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
        let line = split(line, None)?;
        let mut flags = Flags::try_parse_from(command_line::arguments(&line.job_flags))?;
        let parts = parse_parts(line.parts)?;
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
        let mut input_files = line.config_files;
        input_files.extend(flags.machines.file().map(Into::into));
        input_files.extend(flags.network.hostfile.clone());

        let programs: Vec<_> = parts.iter().map(|(flags, _)| flags).collect();
        let layout = Layout::new(&mut flags, &programs)?;
        let apps = program::resolve(&parts, &flags.shared, &layout.ranks)?;
        let ranks: usize = layout.ranks.iter().sum();
        // The debugger needs the terminal.
        let input_rank = flags.stdin.0.filter(|_| flags.debug.is_none());
        if let Some(rank) = flags.debug {
            ensure!(
                (rank as usize) < ranks,
                "--debug is {rank}, but the last rank is {}",
                ranks - 1
            );
            let machine =
                &layout.placement.machines()[layout.placement.machine_of(ProcessId(rank))];
            ensure!(
                !machine.needs_login(),
                "--debug needs a rank on this machine, and rank {rank} is on {}",
                machine.name
            );
        }
        if let Some(rank) = input_rank {
            ensure!(
                rank.index() < ranks,
                "--stdin is {rank}, but the last rank is {}",
                ranks - 1
            );
        }
        let mut warned = HashSet::new();
        let warnings = (line.ignored.iter().chain(&layout.ignored))
            .filter(|flag| warned.insert(*flag))
            .map(|flag| format!("{flag} has no effect here"))
            .collect();
        Ok(Task::Job(Box::new(Self {
            command,
            flags,
            apps,
            placement: layout.placement,
            input_rank,
            universe_size: layout.universe_size,
            input_files,
            warnings,
        })))
    }

    pub fn ranks(&self) -> usize {
        self.apps.iter().map(|app| app.ranks).sum()
    }
}

fn split(line: &[OsString], own: Option<&Command>) -> Result<CommandLine> {
    let (mut all, mut of_program) = (Flags::command(), ProgramFlags::command());
    all.build();
    of_program.build();
    command_line::parse(line, own, &all, &of_program)
}

/// The flags and the command of each program.
fn parse_parts(parts: Vec<Part>) -> Result<Vec<(ProgramFlags, Vec<OsString>)>> {
    let mut parser = ProgramFlags::command();
    let parse = |part: Part| {
        let matches = parser.try_get_matches_from_mut(command_line::arguments(&part.flags));
        let flags = matches.and_then(|matches| ProgramFlags::from_arg_matches(&matches));
        match (flags, part.origin) {
            (Err(error), Some(origin)) => {
                let message = error.to_string();
                let cause = message.lines().next().unwrap_or_default();
                Err(anyhow!("{origin}: {}", cause.trim_start_matches("error: ")))
            }
            (flags, _) => Ok((flags?, part.command)),
        }
    };
    parts.into_iter().map(parse).collect()
}
