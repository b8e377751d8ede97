//! The files that describe a run, from their flags to their last byte.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use smpi_coordinator::analysis::Analyst;
use smpi_coordinator::recording::Recorder;
use smpi_coordinator::timeline::{Happening, Observer, Status, Timeline};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Moment;

use super::report::Report;
use super::sink::Sink;
use super::trace::Trace;
use super::{Subject, recording};

/// A launcher that is killed loses about this much of its recording.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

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
}

pub struct Outputs {
    subject: Subject,
    recorder: Option<Recorder>,
    recording: Option<recording::Writer>,
    analyst: Option<Analyst>,
    trace: Option<Trace>,
    report: Option<Sink>,
    saved: Instant,
}

impl OutputArgs {
    pub fn is_empty(&self) -> bool {
        self.report.is_none() && self.trace.is_none() && self.record.is_none()
    }

    /// Creates the files, none of which may be one of those `in_use`. `None` if none is wanted.
    pub fn open(&self, subject: Subject, mut in_use: Vec<PathBuf>) -> Result<Option<Outputs>> {
        if self.is_empty() {
            return Ok(None);
        }
        ensure!(
            !subject.network.is_real_time(),
            "--report, --trace and --record need a simulated network, and --net none has none"
        );
        in_use.extend(subject.network.files.texts().into_keys());
        let mut create = |path: &Option<PathBuf>| {
            let sink = path.as_ref().map(|path| Sink::create(path, &in_use));
            in_use.extend(path.clone());
            sink.transpose()
        };
        let report = create(&self.report)?;
        let trace = create(&self.trace)?.map(|sink| Trace::new(sink, &subject));
        let recording = create(&self.record)?.map(|sink| recording::Writer::new(sink, &subject));
        Ok(Some(Outputs {
            recorder: recording.as_ref().map(|_| Recorder::new(subject.ranks)),
            analyst: (report.is_some() || trace.is_some())
                .then(|| Analyst::new(subject.ranks, trace.is_some())),
            subject,
            recording,
            trace,
            report,
            saved: Instant::now(),
        }))
    }
}

impl Outputs {
    /// For a replay, which stores the records that it reads as they are.
    pub(super) fn take_recording(&mut self) -> Option<recording::Writer> {
        self.recorder = None;
        self.recording.take()
    }

    /// Call it often: now and then it puts what has been played on the disk.
    pub fn save(&mut self) {
        if self.saved.elapsed() > SAVE_INTERVAL {
            self.saved = Instant::now();
            self.recorder.iter_mut().for_each(Recorder::flush);
            self.pass_on();
            self.recording.iter_mut().for_each(recording::Writer::flush);
        }
    }

    /// Completes the files, if the timeline has any, for a job that has ended or has `failed`.
    pub fn conclude(timeline: &mut Timeline, failed: Option<&str>) -> Result<()> {
        // One rank's silence must not hide how far the others got.
        while let Status::HeldUpBy(process) = timeline.run(None) {
            timeline.halt(process);
        }
        let Some(mut outputs) = timeline.dismiss::<Self>() else {
            return Ok(());
        };
        outputs.recorder.iter_mut().for_each(Recorder::flush);
        let findings = (outputs.analyst.as_mut()).map(|analyst| analyst.finish(timeline.now()));
        outputs.pass_on();

        let network = timeline.network();
        let processes = (0..timeline.processes() as u32).map(ProcessId);
        let hosts = processes.map(|process| network.host_name(network.host_of(process)));
        let recorded = outputs.recording.map(|recording| recording.close(failed));
        let traced = outputs.trace.map(|trace| trace.close(hosts));
        let reported = outputs.report.zip(findings).map(|(sink, findings)| {
            sink.close_with(&Report::new(&outputs.subject, &findings, network, failed).page())
        });
        [recorded, traced, reported].into_iter().flatten().collect()
    }

    fn pass_on(&mut self) {
        if let (Some(recorder), Some(recording)) = (&mut self.recorder, &mut self.recording) {
            recorder.blocks().for_each(|block| recording.add(&block));
        }
        if let (Some(analyst), Some(trace)) = (&mut self.analyst, &mut self.trace) {
            analyst.drain_marks(|mark, call| trace.draw(mark, call));
        }
    }
}

impl Observer for Outputs {
    fn observe(&mut self, now: Moment, happening: &Happening) {
        if let Some(recorder) = &mut self.recorder {
            recorder.observe(now, happening);
        }
        if let Some(analyst) = &mut self.analyst {
            analyst.observe(now, happening);
        }
        if self.trace.is_some()
            || matches!(
                happening,
                Happening::WaitEnded { .. } | Happening::Entry(..)
            )
        {
            self.pass_on();
        }
    }
}
