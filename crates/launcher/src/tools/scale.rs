//! `smpi scale`: runs a program at several sizes, and replays each run on several networks.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use smpi_analysis::output_file::Forms;
use smpi_analysis::region::RegionArgs;
use smpi_analysis::status_line::StatusLine;
use smpi_analysis::study::{Measure, Point, Recorded, Series, Study};
use smpi_analysis::text::{counted, progress_bar};
use smpi_scenario::{Net, PRESETS};

use super::runner::{Runner, last_lines};
use crate::job::output_plan;
use crate::machines::flag_values::parse_ranks;
use crate::options::{Forwarded, Options};
use crate::watchdog::Interruption;

const MOST_POINTS: usize = 10_000;
const SHOWN_LINES: usize = 6;

/// Run a program at several sizes and on several networks, and say where its scaling stops
#[derive(Debug, clap::Parser)]
#[command(
    name = "smpi scale",
    args_override_self = true,
    override_usage = "smpi scale -n SIZES [--net NAMES] [OPTIONS] PROGRAM [ARGUMENTS]",
    after_help = "{n} in an argument stands for the ranks. Every other flag goes to smpi-launch.\n\
        Example: smpi scale -n 8,16,32,64 --net infiniband,25gbe --plot scaling.svg ./app"
)]
pub struct Scale {
    /// The numbers of ranks, such as 8,16,32
    #[arg(short = 'n', long = "np", value_name = "SIZES", required = true, value_delimiter = ',', value_parser = parse_ranks)]
    sizes: Vec<usize>,

    /// Presets and cluster files, such as infiniband,ours.toml, or `all` [default: an ideal network]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    net: Vec<String>,

    /// How many ranks share a host, such as 1,8 [default: a cluster file's cores, or 1]
    #[arg(long, value_name = "COUNTS", value_delimiter = ',', value_parser = parse_ranks)]
    ranks_per_host: Vec<usize>,

    /// The problem grows with the ranks, so perfect scaling keeps the time
    #[arg(long)]
    weak: bool,

    /// Run each size once, without --precise: quicker, but noisy where ranks outnumber cores
    #[arg(long)]
    no_precise: bool,

    /// Keep the recordings and the output of each run here, and use those that are there
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,

    /// Write the table as CSV
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    csv: Option<PathBuf>,

    /// Write the table and the findings as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,

    /// Draw the table
    #[arg(long, value_name = "FILE.svg", help_heading = "Output")]
    plot: Option<PathBuf>,

    /// Write a page with the findings, the picture and the table
    #[arg(long, value_name = "FILE.html", help_heading = "Output")]
    report: Option<PathBuf>,

    #[command(flatten)]
    region: RegionArgs,
}

/// A run that the study may need.
struct Run {
    words: Vec<OsString>,
    options: Box<Options>,
    ranks_per_host: u32,
    /// Of its files. It is the same only for the same run.
    name: String,
}

struct Bench<'a> {
    scale: &'a Scale,
    runner: Runner,
    folder: &'a Path,
}

impl Scale {
    pub fn main(line: &[OsString]) -> Result<()> {
        let (mut scale, forwarded) = Forwarded::parse::<Self>(line)?;
        ensure!(
            forwarded.programs() == 1,
            "a study has one program, so it takes no `:`"
        );
        scale.sizes.sort_unstable();
        scale.sizes.dedup();
        let plans = scale.plan(&forwarded)?;
        let first = &plans[0][0].options;
        let outputs = &first.flags.outputs;
        ensure!(
            outputs.record.is_none() && outputs.trace.is_none(),
            "a study has many runs: --keep DIR keeps their recordings, and `smpi replay` traces one"
        );
        let mut plan = output_plan(first);
        for run in plans.iter().flatten() {
            run.options
                .flags
                .network
                .files
                .texts()
                .keys()
                .for_each(|file| plan.protect_input(file));
        }
        let forms = Forms::open(
            plan,
            &[
                ("--csv", &scale.csv, Study::csv),
                ("--json", &scale.json, Study::json),
                ("--plot", &scale.plot, Study::plot),
                ("--report", &scale.report, Study::page),
            ],
        )?;
        let temporary = tempfile::Builder::new().prefix("smpi-scale-").tempdir()?;
        let folder = scale.keep.as_deref().unwrap_or(temporary.path());
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let bench = Bench {
            scale: &scale,
            runner: Runner::new(false)?,
            folder,
        };
        let study = Study {
            command: Forwarded::options(&forwarded.words(&[]))?.command,
            is_weak: scale.weak,
            series: bench.measure(&plans)?,
        };
        forms.write(&study, &study.warnings(), &study.text())?;
        match &study.failures()[..] {
            [] => Ok(()),
            failures => bail!("{}", failures.join("\nsmpi: ")),
        }
    }

    /// For each series, the run of each size. Every flag is checked before anything runs.
    fn plan(&self, forwarded: &Forwarded) -> Result<Vec<Vec<Run>>> {
        self.region.region()?;
        let expand = |name: &String| match name.trim() {
            name if name.eq_ignore_ascii_case("all") => {
                PRESETS.iter().map(|it| it.name.into()).collect()
            }
            name => vec![name.to_owned()],
        };
        let nets = choices("net", self.net.iter().flat_map(expand));
        let placements = choices("ranks-per-host", &self.ranks_per_host);
        let count = nets.len() * placements.len() * self.sizes.len();
        ensure!(
            count <= MOST_POINTS,
            "a study has at most {MOST_POINTS} points, not {count}"
        );
        let mut plans = Vec::new();
        for placement in &placements {
            for net in &nets {
                let run = |ranks: &usize| self.run(forwarded, *ranks, [net, placement]);
                plans.push(self.sizes.iter().map(run).collect::<Result<_>>()?);
            }
        }
        Ok(plans)
    }

    fn run(
        &self,
        forwarded: &Forwarded,
        ranks: usize,
        varied: [&Option<OsString>; 2],
    ) -> Result<Run> {
        let flags = varied
            .into_iter()
            .flatten()
            .cloned()
            .chain([format!("--np={ranks}").into()]);
        let words = forwarded.words(&Vec::from_iter(flags));
        let mut words: Vec<_> = words.iter().map(|word| with_ranks(word, ranks)).collect();
        let options = Forwarded::options(&words)?;
        let network = &options.flags.network;
        let scenario = network
            .resolve(ranks)?
            .context("a study needs a simulated network, and --net none has none")?;
        if scenario.measure_compute && !self.no_precise {
            words.insert(0, "--precise".into());
        }
        let hash =
            BuildHasherDefault::<DefaultHasher>::new().hash_one((&words, std::env::current_dir()?));
        Ok(Run {
            ranks_per_host: network.machine()?.ranks_per_host(),
            name: format!("{ranks}-ranks-{:08x}", hash as u32),
            words,
            options,
        })
    }
}

/// The flag with each value, or no flag if there is none.
fn choices(
    flag: &str,
    values: impl IntoIterator<Item = impl std::fmt::Display>,
) -> Vec<Option<OsString>> {
    let mut choices = Vec::new();
    for word in values
        .into_iter()
        .map(|value| Some(format!("--{flag}={value}").into()))
    {
        choices.extend((!choices.contains(&word)).then_some(word));
    }
    choices.extend(choices.is_empty().then_some(None));
    choices
}

fn with_ranks(word: &OsStr, ranks: usize) -> OsString {
    const PLACEHOLDER: &[u8] = b"{n}";
    let (mut rest, mut replaced) = (word.as_bytes(), Vec::new());
    while let Some(at) = memchr::memmem::find(rest, PLACEHOLDER) {
        replaced.extend([&rest[..at], ranks.to_string().as_bytes()].concat());
        rest = &rest[at + PLACEHOLDER.len()..];
    }
    OsString::from_vec([&replaced, rest].concat())
}

impl Run {
    fn net(&self) -> &Option<Net> {
        &self.options.flags.network.net
    }

    /// As in `make`: whether the program, or a file that the command names, has changed since then.
    fn has_changed_since(&self, recording: &Path) -> bool {
        let modified = |path: &Path| {
            path.metadata()
                .ok()
                .filter(|it| it.is_file())?
                .modified()
                .ok()
        };
        let program = &self.options.apps[0].program;
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = std::env::split_paths(&search_path).map(|folder| folder.join(&program.path));
        let named = [&program.path]
            .into_iter()
            .chain(&program.arguments)
            .map(|it| program.directory().join(it));
        let mut files = on_path
            .chain(named)
            .chain(self.options.flags.network.files.texts().into_keys());
        files.any(|file| modified(&file) > modified(recording))
    }
}

impl Bench<'_> {
    fn measure(&self, plans: &[Vec<Run>]) -> Result<Vec<Series>> {
        let series = |runs: &Vec<Run>| Series {
            net: (runs[0].net().as_ref()).map_or("default".into(), Net::to_string),
            ranks_per_host: runs[0].ranks_per_host,
            points: Vec::new(),
        };
        let (mut all, mut line) = (
            Vec::from_iter(plans.iter().map(series)),
            StatusLine::default(),
        );
        for (size, &ranks) in self.scale.sizes.iter().enumerate() {
            // A program may act on which ranks share a host, so each placement has a run of its own.
            let mut portable: Vec<(u32, Recorded)> = Vec::new();
            for (number, (series, runs)) in all.iter_mut().zip(plans).enumerate() {
                let (run, label) = (
                    &runs[size],
                    format!("{} on {}", counted(ranks as u64, "rank"), series.net),
                );
                line.show(&progress_bar(
                    &label,
                    size * plans.len() + number,
                    plans.len() * runs.len(),
                ));
                let earlier = portable
                    .iter()
                    .find(|(placed, _)| *placed == run.ranks_per_host);
                let replayed = earlier.and_then(|(_, recorded)| recorded.measure(run.net()).ok());
                let is_live = replayed.is_none();
                let outcome = replayed.map(Ok).unwrap_or_else(|| {
                    let (recorded, measure) = self.run_live(run)?;
                    portable.extend(
                        measure
                            .is_portable
                            .then_some((run.ranks_per_host, recorded)),
                    );
                    anyhow::Ok(measure)
                });
                let outcome = match outcome {
                    Err(error) if error.is::<Interruption>() => return Err(error),
                    outcome => outcome.map_err(|error| format!("{error:#}")),
                };
                series.points.push(Point {
                    ranks,
                    is_live,
                    outcome,
                });
            }
        }
        Ok(all)
    }

    fn run_live(&self, run: &Run) -> Result<(Recorded, Measure)> {
        let [recording, summary, log] =
            ["smpi", "json", "log"].map(|kind| self.folder.join(format!("{}.{kind}", run.name)));
        let read_summary = || serde_json::from_slice::<Value>(&fs::read(&summary).ok()?).ok();
        let is_kept = Recorded::is_whole(&recording)
            && read_summary().is_some()
            && !run.has_changed_since(&recording);
        if !is_kept {
            _ = fs::remove_file(&summary);
            let output =
                File::create(&log).with_context(|| format!("cannot create {}", log.display()))?;
            let files = [
                "--record".into(),
                recording.clone().into(),
                "--json".into(),
                summary.clone().into(),
            ];
            let status = (self.runner).run(
                &[&files[..], &run.words].concat(),
                output.try_clone()?,
                output,
            )?;
            ensure!(
                status.success(),
                "the run failed. Its output ends:{}",
                last_lines(&fs::read(&log)?, SHOWN_LINES)
            );
        }
        let recorded = Recorded::open(&recording, self.scale.region)?;
        let mut measure = recorded.measure(run.net())?;
        let summary = read_summary().unwrap_or_default();
        for warning in summary["warnings"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            if measure.warnings.iter().all(|known| known != warning) {
                measure.warnings.push(warning.into());
            }
        }
        Ok((recorded, measure))
    }
}
