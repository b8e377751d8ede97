//! What a replay reads: a recording of ours, or a trace of SimGrid's.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use smpi_coordinator::network::Scenario;
use smpi_mpi_core::ProcessId;
use smpi_scenario::{Compute, NetworkArgs};

use crate::measuring::Measuring;
use crate::output_file::OutputPlan;
use crate::recording::{self, Closure, Record, Source};
use crate::signature::RECORDING_SIGNATURE;
use crate::simgrid;
use crate::subject::Subject;

pub struct Input {
    pub path: PathBuf,
    /// As it was recorded.
    pub subject: Subject,
    pub measuring: Measuring,
    trace: Option<simgrid::Trace>,
}

pub enum Reader<'a> {
    Recording(recording::Reader),
    SimGrid(simgrid::Reader<'a>),
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let (name, mut start) = (path.display(), Vec::new());
        let cannot_read = || format!("cannot read {name}");
        ensure!(
            path.metadata().with_context(cannot_read)?.is_file(),
            "{name} is not a plain file, which a replay needs since it reads in many places at once"
        );
        let signature = RECORDING_SIGNATURE;
        File::open(path)
            .and_then(|file| file.take(signature.len() as u64).read_to_end(&mut start))
            .with_context(cannot_read)?;
        ensure!(!start.is_empty(), "{name} is empty");
        let (subject, measuring, trace) = if signature.starts_with(&start) {
            let (reader, subject) = recording::Reader::open(path)?;
            (subject, reader.into_measuring(), None)
        } else {
            let trace = simgrid::Trace::open(path)?;
            let subject = Subject {
                command: name.to_string(),
                ranks: trace.ranks(),
                network: NetworkArgs::default(),
            };
            (subject, Measuring::default(), Some(trace))
        };
        Ok(Self {
            path: path.into(),
            subject,
            measuring,
            trace,
        })
    }

    /// Protects the input, and the files of the recorded machine and the resolved `machines`.
    pub fn output_plan(&self, machines: &[NetworkArgs]) -> OutputPlan {
        let parts = self.trace.iter().flat_map(|trace| &trace.files);
        let machines = machines.iter().chain([&self.subject.network]);
        let files = machines.map(|machine| machine.files.texts().into_keys());
        OutputPlan::new(parts.chain([&self.path]).cloned().chain(files.flatten()))
    }

    /// The recorded machine, changed by these flags.
    pub fn machine(&self, flags: NetworkArgs) -> NetworkArgs {
        let mut network = flags.or(self.subject.network.clone());
        if self.trace.is_some() && network.platform.is_some() {
            network.cfg.push(simgrid::HOST_SPEED_SETTING.into());
        }
        network
    }

    pub fn was_recorded_without_compute(&self) -> bool {
        self.subject.network.compute == Some(Compute::Off)
    }

    pub fn scenario(&self, network: &NetworkArgs) -> Result<Scenario> {
        let scenario = network.resolve(self.subject.ranks)?;
        scenario.context("a replay needs a simulated network, and --net none has none")
    }

    pub fn reader(&self) -> Result<Reader<'_>> {
        Ok(match &self.trace {
            Some(trace) => Reader::SimGrid(trace.reader()),
            None => Reader::Recording(recording::Reader::open(&self.path)?.0),
        })
    }
}

impl Reader<'_> {
    pub fn closure(&mut self) -> Result<Closure> {
        match self {
            Self::Recording(reader) => reader.closure(),
            Self::SimGrid(_) => Ok(Closure::Complete),
        }
    }
}

impl Source for Reader<'_> {
    type Error = anyhow::Error;

    fn next_block(&mut self, process: ProcessId) -> Result<Option<Vec<Record>>> {
        match self {
            Self::Recording(reader) => reader.next_block(process),
            Self::SimGrid(reader) => reader.next_block(process),
        }
    }
}
