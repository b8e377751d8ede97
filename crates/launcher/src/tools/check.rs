//! `smpi check`: runs a program under several schedules, and reports its mistakes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use smpi_analysis::check::{Finding, RunReport, Search, Suppressions, Verdict, parse_class};
use smpi_analysis::output_file::Forms;
use smpi_analysis::status_line::StatusLine;
use smpi_analysis::text::counted;
use smpi_mpi_core::check::{Class, Polls, Schedule};
use smpi_scenario::Files;
use smpi_scenario::units::parse_limit;

use super::runner::Runner;
use crate::job::output_plan;
use crate::options::Forwarded;
use crate::service::Pacing;
use crate::watchdog::TIMED_OUT;

/// A later run is given up after so many times the first one's wall time, and this much more.
const PATIENCE: (u32, Duration) = (20, Duration::from_secs(10));
/// What a poll waits under [`Polls::Early`].
const EARLY_POLL: &str = "--poll-cost=1ms";
/// Outputs are compared up to here.
const MOST_OUTPUT_BYTES: usize = 16 << 20;

/// Find the mistakes in an MPI program that a real MPI hides
#[derive(Debug, clap::Parser)]
#[command(
    name = "smpi check",
    args_override_self = true,
    override_usage = "smpi check [OPTIONS] PROGRAM [ARGUMENTS]",
    after_help = "Every other flag, such as -n, goes to smpi-launch. The program runs several times, and only \
        the output of the first run is shown.\nThe exit status is 0 if nothing is found, 1 if something is, and 2 after an error."
)]
pub struct Check {
    /// Run the program at most so often
    #[arg(long, value_name = "N", default_value = "100")]
    runs: NonZeroUsize,

    /// Start no further search for races after this long; a bare number is seconds
    #[arg(long, value_name = "TIME", default_value = "60", value_parser = parse_limit)]
    search_time: Duration,

    /// Runs at a time [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Output that depends on a race is a finding
    #[arg(long)]
    deterministic: bool,

    /// Classes of finding to leave out, such as leak
    #[arg(long, value_name = "CLASSES", value_delimiter = ',', value_parser = parse_class)]
    allow: Vec<Class>,

    /// A file of findings to leave out: on each line a class or *, and a part of a function, file or library
    #[arg(long, value_name = "FILE", alias = "suppress")]
    suppressions: Vec<PathBuf>,

    /// Make one run, with the choices that a finding names
    #[arg(long, value_name = "CHOICES")]
    schedule: Option<Schedule>,

    /// Print no summary if nothing is found
    #[arg(long, short)]
    quiet: bool,

    /// Write the findings as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,

    /// Write the findings as a JUnit report
    #[arg(long, value_name = "FILE.xml", help_heading = "Output")]
    junit: Option<PathBuf>,
}

/// The lines of a run's standard output, with how often each comes. Ranks print in any order.
type Lines = BTreeMap<Vec<u8>, usize>;

struct Run {
    schedule: Schedule,
    report: RunReport,
    findings: Vec<Finding>,
    output: Lines,
    has_timed_out: bool,
}

struct Session<'a> {
    check: &'a Check,
    forwarded: &'a Forwarded,
    runner: Runner,
    folder: &'a Path,
    /// `None` during the first run.
    limit: Option<Duration>,
    /// Each with the schedule that has shown it.
    found: Vec<(Finding, Schedule)>,
    /// Those of the first ordinary run and of the first strict one, whose times differ.
    outputs: [Option<Lines>; 2],
    verdict: Verdict,
}

impl Check {
    /// False if it has found something.
    pub fn main(line: &[OsString]) -> Result<bool> {
        let (check, forwarded) = Forwarded::parse::<Self>(line)?;
        let options = Forwarded::options(&forwarded.words(&[]))?;
        let flags = &options.flags;
        ensure!(
            flags.network.resolve(options.ranks())?.is_some()
                && flags.pacing() != Pacing::Wall
                && !flags.precise,
            "a check needs runs that repeat exactly, which --net none, --clock wall and --precise do not give"
        );
        ensure!(
            flags.debug.is_none() || check.schedule.is_some(),
            "--debug is for one run: add --schedule plain, or the schedule of a finding"
        );
        let mut suppressions = Suppressions::default();
        check
            .allow
            .iter()
            .for_each(|class| suppressions.allow(*class));
        let mut plan = output_plan(&options);
        for path in &check.suppressions {
            suppressions.read(&path.display().to_string(), &Files::default().read(path)?)?;
            plan.protect_input(path);
        }
        let mut forms = Forms::open(
            plan,
            &[
                ("--json", &check.json, Verdict::json),
                ("--junit", &check.junit, Verdict::junit),
            ],
        )?;
        let folder = tempfile::Builder::new().prefix("smpi-check-").tempdir()?;
        let mut session = Session {
            check: &check,
            forwarded: &forwarded,
            runner: Runner::new(flags.debug.is_some())?,
            folder: folder.path(),
            limit: None,
            found: Vec::new(),
            outputs: Default::default(),
            verdict: Verdict {
                command: options.command.clone(),
                ..Verdict::default()
            },
        };
        session.search()?;
        let verdict = session.conclude(&suppressions);
        forms.write_files(&verdict)?;
        if !(check.quiet && verdict.findings.is_empty()) {
            eprint!("{}", verdict.text());
        }
        Ok(verdict.findings.is_empty())
    }
}

impl Session<'_> {
    fn search(&mut self) -> Result<()> {
        let (started, check, mut search) = (Instant::now(), self.check, Search::default());
        let schedule = check.schedule.clone().or(search.next_schedule());
        let first = self.run(schedule.unwrap_or_default(), 0)?;
        ensure!(
            !first.report.is_impossible,
            "the program cannot follow this schedule: has it changed?"
        );
        let has_failed = first.report.stop.is_some();
        self.limit = Some(started.elapsed() * PATIENCE.0 + PATIENCE.1);
        self.take_in(first, &mut search);
        if check.schedule.is_some() || has_failed {
            let limit = if has_failed && check.schedule.is_none() {
                "it ends when the first run fails"
            } else {
                "--schedule names one run"
            };
            self.verdict.limit = Some(limit.into());
            return Ok(());
        }
        let jobs = (check.jobs.or(thread::available_parallelism().ok())).map_or(1, usize::from);
        let (searching, mut line) = (Instant::now(), StatusLine::default());
        while let Some(next) = search.next_schedule() {
            let left = check.runs.get() - self.verdict.runs;
            if left == 0 || (!next.forced.is_empty() && searching.elapsed() > check.search_time) {
                self.verdict.limit = Some(format!(
                    "raise {}",
                    if left == 0 { "--runs" } else { "--search-time" }
                ));
                return Ok(());
            }
            line.show(&format!(
                "run {} of at most {}, {} so far",
                self.verdict.runs + 1,
                check.runs,
                counted(self.found.len() as u64, "finding")
            ));
            let more = std::iter::from_fn(|| search.next_schedule()).take(jobs.min(left) - 1);
            for run in self.run_together([next].into_iter().chain(more).collect())? {
                self.take_in(run, &mut search);
            }
        }
        if search.is_partial {
            (self.verdict.limit).get_or_insert(
                "it does not vary runs that fail, or the later ones of very many choices".into(),
            );
        }
        Ok(())
    }

    /// Runs at the same time share the program's files. So one that shows something new is repeated alone.
    fn run_together(&self, schedules: Vec<Schedule>) -> Result<Vec<Run>> {
        let runs = thread::scope(|scope| {
            let start = |(slot, schedule)| scope.spawn(move || self.run(schedule, slot));
            let threads = Vec::from_iter(schedules.into_iter().enumerate().map(start));
            let join = |thread: thread::ScopedJoinHandle<_>| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().map(join).collect::<Result<Vec<_>>>()
        })?;
        let had_company = runs.len() > 1;
        let confirm = |run: Run| {
            let differs = self.check.deterministic
                && !self.has(Class::Output)
                && self.difference(&run).is_some();
            match had_company && (differs || run.findings.iter().any(|it| self.is_new(it))) {
                true => self.run(run.schedule, 0),
                false => Ok(run),
            }
        };
        runs.into_iter().map(confirm).collect()
    }

    fn run(&self, schedule: Schedule, slot: usize) -> Result<Run> {
        let (file, is_first) = (
            self.folder.join(format!("{slot}.json")),
            self.limit.is_none(),
        );
        _ = fs::remove_file(&file);
        let mut flags: Vec<OsString> = vec![
            "--compute=off".into(),
            format!("--schedule={schedule}").into(),
            "--findings".into(),
            file.clone().into(),
        ];
        flags.extend(
            self.limit
                .map(|limit| format!("--timeout={}", limit.as_secs()).into()),
        );
        flags.extend((schedule.polls == Polls::Early).then(|| EARLY_POLL.into()));
        let words = self.forwarded.words(&flags);
        let errors = || {
            if is_first {
                Stdio::inherit()
            } else {
                Stdio::null()
            }
        };
        let (status, output) = if self.check.schedule.is_some() {
            (
                self.runner.run(&words, Stdio::inherit(), errors())?,
                Vec::new(),
            )
        } else {
            let (reader, writer) = io::pipe()?;
            let reading = thread::Builder::new().spawn(move || read_output(reader, is_first))?;
            (
                self.runner.run(&words, writer, errors())?,
                reading.join().unwrap_or_default(),
            )
        };
        let Ok(text) = fs::read(&file) else {
            bail!("the program has not run: smpi-launch ended with {status}");
        };
        let mut report: RunReport =
            serde_json::from_slice(&text).context("cannot read a run's findings")?;
        let has_timed_out = !is_first && status.code() == Some(TIMED_OUT.into());
        let mut lines = BTreeMap::new();
        output
            .split(|byte| *byte == b'\n')
            .for_each(|line| *lines.entry(line.to_vec()).or_default() += 1);
        report.is_impossible |= has_timed_out;
        Ok(Run {
            findings: report.judge(&schedule),
            schedule,
            report,
            output: lines,
            has_timed_out,
        })
    }

    fn has(&self, class: Class) -> bool {
        self.found.iter().any(|(finding, _)| finding.class == class)
    }

    fn is_new(&self, new: &Finding) -> bool {
        let is_same = |old: &Finding| match (old.class, new.class) {
            // Without buffering, a message that nobody receives blocks its sender.
            (Class::LostMessage, Class::Buffering) => new
                .sides
                .iter()
                .any(|side| side.rank == old.sides[0].rank && side.role.contains(" to receive ")),
            // Many orders lead to one failure.
            (Class::Race | Class::Buffering, Class::Race | Class::Buffering) => {
                old.sides.last().map(|it| it.place()) == new.sides.last().map(|it| it.place())
            }
            _ => old.is_repeated_by(new),
        };
        !self.found.iter().any(|(old, _)| is_same(old))
    }

    /// A line that only one of this run and the first like it has printed.
    fn difference(&self, run: &Run) -> Option<String> {
        let first = self.outputs[usize::from(run.schedule.is_strict)].as_ref();
        let first = first.filter(|_| run.report.stop.is_none() && !run.report.is_impossible)?;
        let surplus = |of: &Lines, over: &Lines| {
            let (line, _) = of
                .iter()
                .find(|(line, count)| over.get(*line) < Some(count))?;
            Some(format!(
                "`{:.100}`",
                String::from_utf8_lossy(line).replace(char::is_control, "?")
            ))
        };
        let difference = (surplus(&run.output, first)
            .map(|line| format!("it has the line {line}")))
        .or_else(|| surplus(first, &run.output).map(|line| format!("it lacks the line {line}")))?;
        Some(format!(
            "the output differs if a race goes another way: {difference}"
        ))
    }

    fn take_in(&mut self, mut run: Run, search: &mut Search) {
        self.verdict.runs += 1;
        let difference = self
            .difference(&run)
            .map(|message| Finding::new(Class::Output, message, run.report.changes(&run.schedule)));
        for finding in std::mem::take(&mut run.findings)
            .into_iter()
            .chain(difference.filter(|_| !self.has(Class::Output)))
        {
            if self.is_new(&finding) {
                self.found.push((finding, run.schedule.clone()));
            }
        }
        if run.has_timed_out {
            let command = self.command_for(&run.schedule);
            (self.verdict.limit).get_or_insert(format!(
                "a run took far longer than the first, and was given up: {command}"
            ));
        } else if run.schedule.forced.is_empty() && run.schedule.polls == Polls::Timed {
            self.outputs[usize::from(run.schedule.is_strict)] = Some(run.output);
        }
        search.add(run.schedule, run.report);
    }

    fn command_for(&self, schedule: &Schedule) -> String {
        let own = [
            "smpi".into(),
            "check".into(),
            format!("--schedule={schedule}").into(),
        ];
        let words = self.forwarded.words(&own);
        let quote = |word: &OsString| {
            let word = word.to_string_lossy();
            match word
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_=,./:+".contains(&byte))
                && !word.is_empty()
            {
                true => word.into_owned(),
                false => shlex::try_quote(&word).unwrap_or_default().into_owned(),
            }
        };
        Vec::from_iter(words.iter().map(quote)).join(" ")
    }

    fn conclude(mut self, suppressions: &Suppressions) -> Verdict {
        self.found.sort_by_key(|(finding, _)| finding.class);
        for (finding, schedule) in std::mem::take(&mut self.found) {
            let command = self.command_for(&schedule);
            match finding.class {
                _ if suppressions.silences(&finding) => self.verdict.silenced += 1,
                Class::Output if !self.check.deterministic => self
                    .verdict
                    .notes
                    .push(format!("{}\n  to reproduce: {command}", finding.message)),
                _ => self.verdict.findings.push((finding, command)),
            }
        }
        self.verdict
    }
}

fn read_output(mut reader: io::PipeReader, shows: bool) -> Vec<u8> {
    let (mut output, mut chunk) = (Vec::new(), [0; 1 << 16]);
    while let Ok(length @ 1..) = reader.read(&mut chunk) {
        if shows {
            // The check goes on without a reader.
            _ = io::stdout()
                .write_all(&chunk[..length])
                .and_then(|()| io::stdout().flush());
        }
        output.extend_from_slice(&chunk[..length.min(MOST_OUTPUT_BYTES - output.len())]);
    }
    output
}
