//! `smpi sweep`: replays one recording on many machines.

mod axis;
mod plot;
mod results;
mod thresholds;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches};
use smpi_coordinator::network::Scenario;
use smpi_mpi_core::time::Span;
use smpi_scenario::NetworkArgs;
use smpi_scenario::units::parse_limit;

use self::axis::{Axis, Setting};
use self::results::Results;
use crate::input::Input;
use crate::output_file::Forms;
use crate::region::{Region, RegionArgs};
use crate::replay::{Playback, Shortfall};
use crate::status_line::StatusLine;
use crate::text::progress_bar;

const MAX_POINTS: usize = 100_000;

/// The launcher's flags that take several values here, in the order of the table's columns.
const VARIED: [(&str, &str, &str); 5] = [
    (
        "net",
        "NAMES",
        "Presets and cluster files, such as 10gbe,ours.toml, or `all`",
    ),
    (
        "collective",
        "CALL=ALGORITHMS",
        "Algorithms, such as allreduce=ring,auto or allreduce=all",
    ),
    (
        "compute",
        "SPEEDS",
        "How many times faster the hosts are, such as 0.5..8 or 1,2,off",
    ),
    (
        "bandwidth",
        "RATES",
        "Bandwidths, such as 100Mbps..100Gbps or 1Gbps,10Gbps",
    ),
    (
        "latency",
        "TIMES",
        "Latencies, such as 1us..10ms or 1us,25us",
    ),
];

/// Replay a recording on many networks, and say how much the network matters
///
/// Every combination of the values is replayed. A flag with one value holds for all of them.
#[derive(Debug, Args)]
#[command(args_override_self = true)]
pub struct Sweep {
    /// Written by `smpi-launch --record`, or by `smpirun -trace-ti`
    file: PathBuf,

    /// Points in each range [default: at every 1, 2 and 5 times a power of ten]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..))]
    points: Option<u16>,

    /// Replays at a time [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Give up after this long; a bare number is seconds
    #[arg(long, value_name = "TIME", value_parser = parse_limit)]
    pub timeout: Option<Duration>,

    /// Write the table as CSV
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    csv: Option<PathBuf>,

    /// Write the table and the findings as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,

    /// Draw the table
    #[arg(long, value_name = "FILE.svg", help_heading = "Output")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    region: RegionArgs,

    #[command(flatten)]
    machines: Machines,
}

#[derive(Debug)]
struct Machines {
    fixed: NetworkArgs,
    /// What was given to each flag of [`VARIED`].
    varied: [Vec<String>; 5],
}

impl Args for Machines {
    fn augment_args(command: Command) -> Command {
        let command = NetworkArgs::augment_args(command);
        VARIED
            .into_iter()
            .fold(command, |command, (flag, value, help)| {
                command.mut_arg(flag, |flag| {
                    let flag = flag
                        .value_parser(clap::value_parser!(String))
                        .action(ArgAction::Append);
                    flag.value_name(value).help(help).help_heading("Varied")
                })
            })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Machines {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut rest = matches.clone();
        let varied =
            VARIED.map(|(flag, ..)| rest.remove_many(flag).into_iter().flatten().collect());
        let fixed = NetworkArgs::from_arg_matches_mut(&mut rest)?;
        Ok(Self { fixed, varied })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|machines| *self = machines)
    }
}

/// Replays the input with some settings changed.
struct Bench {
    input: Input,
    region: Region,
    flags: NetworkArgs,
    jobs: usize,
    remarks: OnceLock<Remarks>,
}

/// What is the same in every replay.
#[derive(Default)]
struct Remarks {
    choices: u64,
    /// The times are those of a region.
    is_partial: bool,
    warnings: Vec<String>,
    /// Why the file has no end.
    unclosed: Option<String>,
}

impl Sweep {
    pub fn run(self) -> Result<()> {
        let (mut flags, mut axes) = (self.machines.fixed, Vec::<Axis>::new());
        for ((flag, ..), words) in VARIED.iter().zip(&self.machines.varied) {
            let parsed = axis::parse(flag, words, self.points.map(usize::from));
            for axis in parsed.with_context(|| format!("--{flag} {}", words.join(",")))? {
                match &axis[..] {
                    [] => {}
                    [only] => only.apply(&mut flags),
                    _ => axes.push(axis),
                }
            }
        }
        ensure!(
            !axes.is_empty(),
            "nothing to vary: give a range or a list, such as --latency 1us..10ms or --net all"
        );
        let count = axes
            .iter()
            .fold(1usize, |count, axis| count.saturating_mul(axis.len()));
        ensure!(
            count <= MAX_POINTS,
            "a sweep has at most {MAX_POINTS} points, not {count}"
        );

        let input = Input::open(&self.file)?;
        let bench = Bench {
            region: self.region.region_of(&input)?,
            input,
            flags,
            jobs: (self.jobs.or(thread::available_parallelism().ok())).map_or(1, usize::from),
            remarks: OnceLock::new(),
        };
        let points = axis::combinations(&axes);
        // Only resolving a machine tells which files it reads.
        let nets = (axes.iter().flatten()).filter(|setting| matches!(setting, Setting::Net(_)));
        let machines = nets.map(|net| [&points[0][1..], std::slice::from_ref(net)].concat());
        let machines = machines.chain([points[0].clone()]);
        let machines = machines.map(|settings| Ok(bench.machine(&settings)?.0));
        let plan = (bench.input).output_plan(&machines.collect::<Result<Vec<_>>>()?);
        let forms = Forms::open(
            plan,
            &[
                ("--csv", &self.csv, Results::csv),
                ("--json", &self.json, Results::json),
                ("--plot", &self.plot, plot::draw),
            ],
        )?;

        // The first point goes alone, so that it is the one whose warnings are shown.
        let mut times = vec![bench.time(&points[0])?];
        times.extend(bench.in_parallel("replaying", &points[1..], |point| bench.time(point))?);
        let points: Vec<_> = points.into_iter().zip(times).collect();
        let thresholds = thresholds::find(&bench, &axes, &points)?;
        let Remarks {
            choices,
            is_partial,
            warnings,
            unclosed,
        } = bench.remarks.into_inner().unwrap_or_default();
        let results = Results {
            subject: bench.input.subject,
            axes,
            points,
            thresholds,
            choices,
            is_partial,
            warnings,
        };
        forms.write(&results, &results.warnings, &results.text())?;
        unclosed.map_or(Ok(()), |cause| bail!(cause))
    }
}

fn at(settings: &[Setting]) -> String {
    format!("with {}", results::describe(settings))
}

impl Bench {
    fn machine(&self, settings: &[Setting]) -> Result<(NetworkArgs, Scenario)> {
        let mut flags = self.flags.clone();
        settings
            .iter()
            .for_each(|setting| setting.apply(&mut flags));
        let network = self.input.machine(flags);
        let scenario = self
            .input
            .scenario(&network)
            .with_context(|| at(settings))?;
        Ok((network, scenario))
    }

    fn time(&self, settings: &[Setting]) -> Result<Span> {
        let (_, scenario) = self.machine(settings)?;
        let mut playback = Playback::new(&self.input, scenario)?;
        let (region, shortfall) = playback.observed_by(self.region.clone())?;
        let timeline = &playback.player.timeline;
        let mut warnings = playback.warnings(&self.input, shortfall.as_ref());
        warnings.extend(region.warning(timeline.now()));
        warnings.extend(self.input.measuring.warnings(timeline));
        let unclosed = match shortfall {
            Some(Shortfall::Stuck(cause)) => bail!("{}: {cause}", at(settings)),
            Some(Shortfall::Unclosed(cause)) => Some(cause),
            Some(Shortfall::JobFailed(_)) | None => None,
        };
        self.remarks.get_or_init(|| Remarks {
            choices: playback.player.choices,
            is_partial: region.is_partial,
            warnings,
            unclosed,
        });
        Ok(region.length(timeline.now()))
    }

    /// Stops at the first failure.
    fn in_parallel<T: Sync, R: Send>(
        &self,
        label: &str,
        tasks: &[T],
        work: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (next, work) = (&AtomicUsize::new(0), &work);
        thread::scope(|scope| {
            let (sender, finished) = mpsc::channel();
            for sender in vec![sender; self.jobs.min(tasks.len())] {
                scope.spawn(move || {
                    let take = || Some(next.fetch_add(1, Ordering::Relaxed));
                    let indices = std::iter::from_fn(take).take_while(|index| *index < tasks.len());
                    indices
                        .map(|index| (index, work(&tasks[index])))
                        .try_for_each(|done| sender.send(done).ok())
                });
            }
            let (mut line, mut results) = (StatusLine::default(), Vec::new());
            while results.len() < tasks.len() {
                line.show(&progress_bar(label, results.len(), tasks.len()));
                let (index, result) = finished.recv()?;
                results.push((index, result?));
            }
            results.sort_by_key(|(index, _)| *index);
            Ok(results.into_iter().map(|(_, result)| result).collect())
        })
    }
}
