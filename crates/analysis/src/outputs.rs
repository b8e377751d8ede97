//! The report, trace and recording of a run, from their flags to their last byte.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use smpi_coordinator::timeline::{Observer, Status, Timeline, TraceEvent};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::check::Schedule;
use smpi_mpi_core::time::Moment;

use crate::check::{Checker, Stop};
use crate::findings::{Analyst, Excerpt};
use crate::output_file::{OutputError, OutputFile, OutputPlan, Target};
use crate::recording::{self, LiveRecording};
use crate::region::{Region, RegionArgs};
use crate::report::Report;
use crate::subject::Subject;
use crate::summary::Totals;
use crate::trace::Trace;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Write a page that says where the time went
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,

    /// Write a trace in simulated time, for Perfetto
    #[arg(long, value_name = "FILE.json")]
    pub trace: Option<PathBuf>,

    /// Store the run, for `smpi replay` and `smpi sweep`
    #[arg(long, value_name = "FILE.smpi")]
    pub record: Option<PathBuf>,

    #[command(flatten)]
    pub region: RegionArgs,
}

/// The paths of [`OutputArgs`], checked.
pub struct OutputTargets {
    report: Option<Target>,
    trace: Option<Target>,
    record: Option<Target>,
    region: RegionArgs,
}

/// Observes a timeline, and writes what it sees.
pub struct Outputs {
    subject: Subject,
    recording: Option<LiveRecording>,
    region: Region,
    /// Where its report goes, and how the run was steered.
    check: Option<(Checker, OutputFile, Schedule)>,
    /// A trace shows the whole run, so each of these has an analyst of its own.
    trace: Option<(Trace, Analyst)>,
    report: Option<(OutputFile, Analyst, Excerpt)>,
}

impl OutputArgs {
    pub fn check(&self, plan: &mut OutputPlan) -> Result<OutputTargets, OutputError> {
        let report = self.report.as_ref().map(|path| plan.add("--report", path));
        let mut unshared = |flag, path: &Option<PathBuf>| {
            let target = path.as_ref().map(|path| plan.add_unshared(flag, path));
            target.transpose()
        };
        Ok(OutputTargets {
            report: report.transpose()?,
            trace: unshared("--trace", &self.trace)?,
            record: unshared("--record", &self.record)?,
            region: self.region,
        })
    }
}

impl OutputTargets {
    /// For a replay, which stores the records that it reads as they are.
    pub(crate) fn open_recording(
        &mut self,
        subject: &Subject,
    ) -> Result<Option<recording::Writer>, OutputError> {
        let file = self.record.take().map(Target::open).transpose()?;
        Ok(file.map(|file| recording::Writer::new(file, subject)))
    }

    pub fn wants_nothing(&self) -> bool {
        let files = [&self.report, &self.trace, &self.record];
        files.iter().all(|file| file.is_none()) && !self.region.is_given()
    }

    pub fn open(mut self, subject: Subject) -> Result<Outputs> {
        ensure!(
            !subject.network.is_real_time(),
            "--report, --trace, --record, --from and --until need a simulated network, and --net none has none"
        );
        let region = self.region.region()?;
        let report = self.report.take().map(Target::open).transpose()?;
        let trace = self.trace.take().map(Target::open).transpose()?;
        let recording = self.open_recording(&subject)?;
        let analyst = || Analyst::new(subject.ranks, true);
        Ok(Outputs {
            recording: recording.map(|writer| LiveRecording::new(writer, subject.ranks)),
            trace: trace.map(|file| (Trace::new(file, &subject), analyst().ignoring_regions())),
            report: report.map(|file| (file, analyst().within(region.clone()), Excerpt::default())),
            region,
            check: None,
            subject,
        })
    }
}

impl Outputs {
    pub fn add_checker(&mut self, file: OutputFile, schedule: Schedule) {
        self.check = Some((Checker::new(self.subject.ranks), file, schedule));
    }

    pub fn schedule(&self) -> Option<&Schedule> {
        self.check.as_ref().map(|(.., schedule)| schedule)
    }

    pub fn checker(&mut self) -> Option<&mut Checker> {
        self.check.as_mut().map(|(checker, ..)| checker)
    }

    pub fn recording(&self) -> Option<LiveRecording> {
        self.recording.clone()
    }

    /// Gives up each output that would replace an existing file.
    pub fn keep_old_files(&mut self) {
        self.report.take_if(|(file, ..)| file.would_replace());
        self.trace.take_if(|(trace, _)| trace.would_replace());
        self.recording.iter().for_each(LiveRecording::keep_old_file);
    }

    /// Completes the files, if the timeline has any, for a job that has ended or has `failed`.
    /// First it plays the rest of the journals, for as long as `go_on` allows.
    pub fn conclude(
        timeline: &mut Timeline,
        failed: Option<&str>,
        totals: &mut Totals,
        go_on: impl Fn() -> bool,
    ) -> Result<(), OutputError> {
        // A rank whose journal has run out is halted, so that the others can be played further.
        let mut status = timeline.run_while(None, &go_on);
        let stop = match &status {
            Status::Deadlock(stuck) => Some(Stop::Deadlock(stuck.clone())),
            _ => totals.failure.take().map(Stop::Other),
        };
        while let Status::HeldUpBy(process) = status {
            timeline.halt(process);
            status = timeline.run_while(None, &go_on);
        }
        let Some(mut outputs) = timeline.dismiss::<Self>() else {
            return Ok(());
        };
        let recorded = (outputs.recording.take()).map(|recording| {
            recording.set_measuring(&totals.measuring);
            recording.close(failed)
        });
        let end = timeline.now();
        totals.region = (outputs.region.is_partial).then(|| outputs.region.length(end));
        totals.warnings.extend(outputs.region.warning(end));
        let warnings = [&totals.warnings[..], &totals.doubts].concat();
        (outputs.trace.iter_mut()).for_each(|(_, analyst)| _ = analyst.finish(end));
        let findings = (outputs.report.as_mut()).map(|(_, analyst, _)| analyst.finish(end));
        outputs.draw_marks();

        let network = timeline.network();
        let processes = (0..timeline.processes() as u32).map(ProcessId);
        let hosts = processes.map(|process| network.host_name(network.host_of(process)));
        let traced = outputs.trace.map(|(trace, _)| trace.close(hosts));
        let reported = (outputs.report.zip(findings)).map(|((file, _, excerpt), findings)| {
            let findings = findings.with_noise(timeline.noise());
            let report = Report::new(&outputs.subject, &findings, network, failed, &warnings);
            file.close_with(&report.page(&excerpt.into_window()))
        });
        let checked = outputs.check.map(|(checker, file, schedule)| {
            let report = serde_json::to_string(&checker.finish(&schedule, stop));
            file.close_with(&report.expect("all keys are strings"))
        });
        [recorded, traced, reported, checked]
            .into_iter()
            .flatten()
            .collect()
    }

    fn draw_marks(&mut self) {
        if let Some((trace, analyst)) = &mut self.trace {
            analyst.drain_marks(|mark, call| trace.draw(mark, call));
        }
        if let Some((_, analyst, excerpt)) = &mut self.report {
            analyst.drain_marks(|mark, _| excerpt.add(mark));
        }
    }
}

impl Observer for Outputs {
    fn observe(&mut self, now: Moment, event: &TraceEvent) {
        if let Some(recording) = &mut self.recording {
            recording.observe(now, event);
        }
        self.region.observe(now, event);
        if let Some(checker) = self.checker() {
            checker.observe(now, event);
        }
        if let Some((_, analyst)) = &mut self.trace {
            analyst.observe(now, event);
        }
        if let Some((_, analyst, _)) = &mut self.report {
            analyst.observe(now, event);
        }
        self.draw_marks();
    }
}
