//! `smpi replay`: simulates a recording without its program.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use smpi_coordinator::network::Scenario;
use smpi_coordinator::timeline::{Observer, Timeline};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::Pacing;
use smpi_mpi_core::time::Moment;
use smpi_scenario::NetworkArgs;
use smpi_scenario::units::parse_limit;

use crate::findings::{Analyst, Findings};
use crate::input::{Input, Reader};
use crate::output_file::Target;
use crate::outputs::{OutputArgs, Outputs};
use crate::recording::encoding::Encoder;
use crate::recording::{self, Block, BlockKind, Closure, Ending, Player, Record, Source};
use crate::region::{Region, RegionArgs};
use crate::standstill::{describe_deadlock, describe_order_not_kept};
use crate::status_line::{StatusLine, describe_progress};
use crate::subject::Subject;
use crate::summary::{Summary, Totals, describe_hosts};
use crate::text::counted;

/// Reading the real clock costs as much as a short step.
const STEPS_BETWEEN_LOOKS: u32 = 16;

/// Simulate a recording, or a trace of SimGrid's, without the program
///
/// The simulated machine is the recorded one, but for the flags that are given here.
#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub struct Replay {
    /// Written by `smpi-launch --record`, or by `smpirun -trace-ti`
    pub file: PathBuf,

    /// Must be the number of ranks in the file.
    #[arg(short = 'n', long = "np", hide = true)]
    pub ranks: Option<usize>,

    /// A replay always prints its summary.
    #[arg(long, hide = true)]
    pub summary: bool,

    /// Give up after this long; a bare number is seconds
    #[arg(long, value_name = "TIME", value_parser = parse_limit)]
    pub timeout: Option<Duration>,

    /// Write the summary as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub json: Option<PathBuf>,

    #[command(flatten)]
    pub outputs: OutputArgs,

    #[command(flatten)]
    pub network: NetworkArgs,
}

/// One pass through an input.
pub(crate) struct Playback<'a> {
    pub player: Player,
    source: Copying<'a>,
    measures_compute: bool,
    warnings: Vec<String>,
}

/// Stores what it reads, if there is a recording to write.
struct Copying<'a> {
    reader: Reader<'a>,
    copy: Option<recording::Writer>,
}

/// Why a replay has not got to the program's end.
pub(crate) enum Shortfall {
    /// The recorded job did not either.
    JobFailed(String),
    /// The file does not tell how the job ended.
    Unclosed(String),
    /// On this machine, the program cannot.
    Stuck(String),
}

impl Source for Copying<'_> {
    type Error = anyhow::Error;

    fn next_block(&mut self, process: ProcessId) -> Result<Option<Vec<Record>>> {
        let records = self.reader.next_block(process)?;
        if let (Some(copy), Some(records)) = (&mut self.copy, &records) {
            let mut encoder = Encoder::default();
            records.iter().for_each(|record| encoder.push(record));
            copy.add(&Block {
                process,
                kind: BlockKind::Journal,
                bytes: encoder.bytes,
            });
        }
        Ok(records)
    }
}

impl<'a> Playback<'a> {
    pub fn new(input: &'a Input, mut scenario: Scenario) -> Result<Self> {
        let mut warnings = std::mem::take(&mut scenario.warnings);
        let cores = |scenario: &Scenario| scenario.network.cores_of(ProcessId(0));
        if input.measuring.threaded
            && cores(&scenario) != cores(&input.scenario(&input.subject.network)?)
        {
            let warning = "the threads keep the speed-up that they had on the recorded cores: \
                           run the program to see it on these";
            warnings.push(warning.into());
        }
        let mut timeline = Timeline::new(scenario, Pacing::RunAhead, input.subject.ranks);
        if input.measuring.crowded {
            timeline.gauge_noise();
        }
        Ok(Self {
            measures_compute: timeline.measures_compute(),
            warnings,
            player: Player::new(timeline),
            source: Copying {
                reader: input.reader()?,
                copy: None,
            },
        })
    }

    pub fn play(&mut self, mut look: impl FnMut(&Timeline)) -> Result<Option<Shortfall>> {
        let ending = 'playing: loop {
            for _ in 0..STEPS_BETWEEN_LOOKS {
                if let Some(ending) = self.player.step(&mut self.source)? {
                    break 'playing ending;
                }
            }
            look(&self.player.timeline);
        };
        Ok(match (self.source.reader.closure()?, ending) {
            (Closure::Missing(cause), _) => Some(Shortfall::Unclosed(format!(
                "{cause}, so the replay ends where its contents do"
            ))),
            (Closure::JobFailed(cause), _) => Some(Shortfall::JobFailed(cause)),
            (Closure::Complete, ending) => self.describe(ending).map(Shortfall::Stuck),
        })
    }

    /// Plays it all, and hands the observer back.
    pub fn observed_by<O: Observer>(&mut self, observer: O) -> Result<(O, Option<Shortfall>)> {
        self.player.timeline.observe(observer);
        let shortfall = self.play(|_| {})?;
        let observer = self.player.timeline.dismiss().expect("it was given above");
        Ok((*observer, shortfall))
    }

    /// Fails unless the replay gets to the program's end.
    pub fn findings(&mut self, ranks: usize, region: Region) -> Result<Findings> {
        let (mut analyst, shortfall) =
            self.observed_by(Analyst::new(ranks, false).within(region))?;
        match shortfall {
            Some(Shortfall::JobFailed(cause)) => bail!("the recorded job failed: {cause}"),
            Some(shortfall) => bail!("{}", shortfall.cause()),
            None => {}
        }
        let timeline = &self.player.timeline;
        self.warnings.extend(analyst.region.warning(timeline.now()));
        Ok(analyst.finish(timeline.now()).with_noise(timeline.noise()))
    }

    /// `None` if the replay has played all that there is.
    fn describe(&self, ending: Ending) -> Option<String> {
        let now = self.player.timeline.now();
        Some(match (ending, self.player.choices) {
            (Ending::Finished | Ending::CutShort, _) => return None,
            (Ending::Failed(cause), _) => cause.to_string(),
            (Ending::OrderNotKept(stuck), _) => describe_order_not_kept(stuck, now),
            (Ending::Deadlock(stuck), 0) => describe_deadlock(stuck, now),
            (Ending::Deadlock(stuck), choices) => format!(
                "{}\nUp to there the replay kept {} of the recorded run. A live run may choose otherwise.",
                describe_deadlock(stuck, now),
                counted(choices, "choice")
            ),
        })
    }

    /// What the reader of the time should know, after the replay.
    pub fn warnings(&self, input: &Input, shortfall: Option<&Shortfall>) -> Vec<String> {
        let mut warnings = self.warnings.clone();
        if self.measures_compute && !self.player.computed && input.was_recorded_without_compute() {
            warnings.push(
                "the run was recorded with --compute off, so it has no computing to time".into(),
            );
        }
        if let Some(Shortfall::JobFailed(cause)) = shortfall {
            warnings.push(format!(
                "the recorded job failed, so the replay goes only as far as it got: {cause}"
            ));
        }
        warnings
    }
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let started = Instant::now();
        let input = Input::open(&self.file)?;
        let ranks = input.subject.ranks;
        let asked = self.ranks.unwrap_or(ranks);
        ensure!(
            asked == ranks,
            "{} has {ranks} ranks, not {asked}",
            self.file.display()
        );
        let network = input.machine(self.network);
        let scenario = input.scenario(&network)?;
        if network.map {
            eprintln!("{}", describe_hosts(&scenario, ranks));
        }
        let (description, mut plan) = (
            network.describe(),
            input.output_plan(std::slice::from_ref(&network)),
        );
        let json = self
            .json
            .map(|path| plan.add("--json", &path))
            .transpose()?;
        let mut targets = self.outputs.check(&mut plan)?;
        let json = json.map(Target::open).transpose()?;
        let subject = Subject {
            network,
            ..input.subject.clone()
        };

        let mut playback = Playback::new(&input, scenario)?;
        playback.source.copy = targets.open_recording(&subject)?;
        if let Some(copy) = &mut playback.source.copy {
            copy.measuring = input.measuring.clone();
        }
        playback.player.timeline.observe(targets.open(subject)?);
        let (mut line, mut shown) = (StatusLine::default(), started);
        let shortfall = playback.play(|timeline| {
            if shown.elapsed() > StatusLine::INTERVAL {
                shown = Instant::now();
                let (simulated, traffic) = (timeline.now() - Moment::START, timeline.traffic());
                line.show(&describe_progress(
                    Some(simulated),
                    started.elapsed(),
                    traffic.messages,
                ));
            }
        })?;
        line.clear();

        let timeline = &playback.player.timeline;
        let mut totals = Totals {
            simulated: Some(timeline.now() - Moment::START),
            messages: timeline.traffic().messages,
            bytes: timeline.traffic().bytes,
            noise: timeline.noise(),
            measuring: input.measuring.clone(),
            warnings: playback.warnings(&input, shortfall.as_ref()),
            doubts: input.measuring.warnings(timeline),
            reproducible: true,
            ..Totals::default()
        };
        let Playback {
            mut player, source, ..
        } = playback;
        let cause = shortfall.as_ref().map(Shortfall::cause);
        let written = Outputs::conclude(&mut player.timeline, cause, &mut totals, || true)
            .and(source.copy.map_or(Ok(()), |copy| copy.close(cause)));
        let mut summary = Summary::new(ranks, 1, description, started.elapsed());
        summary.add(totals);
        (summary.recorded_choices, summary.records) = (Some(player.choices), Some(player.records));
        summary.error = match shortfall {
            Some(Shortfall::Unclosed(cause) | Shortfall::Stuck(cause)) => Some(cause),
            _ => written
                .err()
                .map(|error| format!("{:#}", anyhow::Error::from(error))),
        };
        summary.exit_status = summary.error.is_some().into();

        for warning in &summary.warnings {
            eprintln!("smpi: warning: {warning}");
        }
        if let Some(json) = json {
            json.close_with(&summary.json())?;
        }
        match plan.takes_standard_output() {
            true => eprintln!("{summary}"),
            false => writeln!(io::stdout(), "{summary}")?,
        }
        summary.error.map_or(Ok(()), |cause| bail!(cause))
    }
}

impl Shortfall {
    pub fn cause(&self) -> &str {
        let (Self::JobFailed(cause) | Self::Unclosed(cause) | Self::Stuck(cause)) = self;
        cause
    }
}

impl RegionArgs {
    /// The times are those of the recorded run. On another machine the region covers the same part
    /// of the program.
    pub fn region_of(self, input: &Input) -> Result<Region> {
        self.region_by_progress(|count| {
            let mut playback = Playback::new(input, input.scenario(&input.subject.network)?)?;
            Ok(playback.observed_by(count)?.0)
        })
    }
}
