//! A rank's part in the passes of `--precise`.
//!
//! The engine is a state machine. Given the same calls, and the same inputs at the same points
//! between them, it gives the program the same results. So a rank can run again alone from a log of
//! its inputs, with nothing to wait for and warm caches. The idea is PHANTOM's (Zhai, Chen and
//! Zheng, PPoPP 2010).

mod log;
mod stretches;

use std::iter::Peekable;
use std::path::PathBuf;
use std::{fs, io};

use bytes::Bytes;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::Notice;
use smpi_mpi_core::time::Span;
use smpi_proto::Pass;
use smpi_proto::frames::{Directory, Welcome};

pub(crate) use self::log::Input;
use self::log::{LogReader, LogWriter, Record};
use self::stretches::{CallId, Cause, MOST_STRETCHES, Partners, Stretch, Times};
use super::abort::exit;
use super::sites::Caller;
use super::state::State;

const SLACK_SAMPLE: usize = 31;

#[derive(Default)]
pub(crate) struct Passes {
    role: Role,
    /// How many the program has begun.
    operations: u64,
    cause: Cause,
}

#[derive(Default)]
enum Role {
    #[default]
    None,
    Logging(Box<LogWriter>),
    Rehearsing(Box<Rehearsal>),
    Imposing(Box<Partners>),
}

struct Rehearsal {
    log: Peekable<LogReader>,
    times: PathBuf,
    stretches: Vec<Stretch>,
    /// Of the present stretch.
    laps: Span,
}

fn file_of(process: ProcessId, extension: &str) -> io::Result<PathBuf> {
    let folder = std::env::var_os(Pass::FOLDER_VARIABLE).ok_or(io::ErrorKind::NotFound)?;
    Ok(PathBuf::from(folder).join(format!("{process}.{extension}")))
}

/// The median of some of this machine's ranks. A factor of each rank's own would invent imbalance.
fn usual_slack(process: ProcessId, directory: &Directory) -> f64 {
    let machine_of = |process: ProcessId| directory[process.index()].address.ip();
    let ranks = (0..directory.len() as u32).map(ProcessId);
    let sample = (ranks.filter(|rank| machine_of(*rank) == machine_of(process))).take(SLACK_SAMPLE);
    let read = |rank| {
        fs::read_to_string(file_of(rank, "slack").ok()?)
            .ok()?
            .parse()
            .ok()
    };
    let mut slacks: Vec<f64> = sample.filter_map(read).collect();
    slacks.sort_by(f64::total_cmp);
    slacks.get(slacks.len() / 2).copied().unwrap_or(1.0)
}

impl Passes {
    /// For a rank that has joined a job.
    pub fn join(
        pass: Option<Pass>,
        process: ProcessId,
        (directory, welcome): (&Directory, &Welcome),
    ) -> io::Result<Self> {
        let role = match pass {
            Some(Pass::Logging { limit }) => {
                Role::Logging(LogWriter::create(&file_of(process, "log")?, limit)?.into())
            }
            Some(_) => {
                let times = Times::load(&file_of(process, "times")?);
                Role::Imposing(Partners::new(times.scaled(usual_slack(process, directory))).into())
            }
            None => return Ok(Self::default()),
        };
        let mut passes = Self {
            role,
            ..Self::default()
        };
        passes.log(|| (Input::Welcome(welcome.clone().into()), directory.encode()));
        Ok(passes)
    }

    /// For a rank that runs alone, and learns from its log what job it is in.
    pub fn rehearse(process: ProcessId) -> Result<(Self, Directory, Welcome), smpi_proto::Error> {
        let mut log = LogReader::open(&file_of(process, "log")?)?.peekable();
        let Some((Input::Welcome(mut welcome), listings)) =
            log.next().map(|first| (first.input, first.payload))
        else {
            return Err(io::Error::from(io::ErrorKind::InvalidData).into());
        };
        let mut directory = Directory::default();
        directory.append_encoded(&listings)?;
        // Credit only ever delays a rank, and there is nobody to get ahead of.
        welcome.settings.checkpoint_interval = u64::MAX;
        welcome.settings.send_window = u64::MAX;
        let rehearsal = Rehearsal {
            log,
            times: file_of(process, "times")?,
            stretches: Vec::new(),
            laps: Span::ZERO,
        };
        let passes = Self {
            role: Role::Rehearsing(rehearsal.into()),
            ..Self::default()
        };
        Ok((passes, directory, *welcome))
    }

    /// A log that is full, or on a disk that is, ends there. So does the rehearsal from it.
    pub fn log(&mut self, input: impl FnOnce() -> (Input, Bytes)) {
        if let Role::Logging(log) = &mut self.role {
            let ((input, payload), operations) = (input(), self.operations);
            let record = Record {
                operations,
                input,
                payload,
            };
            if log.write(record).is_err() {
                self.role = Role::None;
            }
        }
    }

    pub fn log_bare(&mut self, input: Input) {
        self.log(|| (input, Bytes::new()));
    }

    /// `None` is a message whose bytes are not at hand.
    pub fn note_message(&mut self, payload: Option<&[u8]>) {
        if matches!(self.role, Role::Rehearsing(_) | Role::Imposing(_)) {
            self.cause.note_message(payload);
        }
    }

    /// Takes what has been measured of a stretch that goes on, and gives what the journal gets.
    pub fn lap(&mut self, measured: Span) -> Span {
        self.log_bare(Input::Lap(measured));
        match &mut self.role {
            Role::None | Role::Logging(_) => measured,
            Role::Imposing(partners) => partners.lap(self.cause, measured),
            Role::Rehearsing(rehearsal) => {
                rehearsal.laps += measured;
                Span::ZERO
            }
        }
    }

    /// The rank is at its end, or does what no log can repeat. A rehearsal does not return.
    pub fn finish(&mut self) {
        match std::mem::take(&mut self.role) {
            Role::Rehearsing(rehearsal) => rehearsal.end(),
            Role::Imposing(partners) => self.role = Role::Imposing(partners),
            Role::None | Role::Logging(_) => {}
        }
    }

    /// The next record of a rehearsal, if it is wanted.
    fn next_if(&mut self, is_wanted: impl Fn(&Record) -> bool) -> Option<Record> {
        match &mut self.role {
            Role::Rehearsing(rehearsal) => rehearsal.log.next_if(is_wanted),
            _ => None,
        }
    }
}

impl Rehearsal {
    /// Whatever the program would do next, the last pass does it again.
    fn end(self) -> ! {
        let mut times = Times::load(&self.times);
        let has_settled = times.merge(&self.stretches);
        _ = fs::write(
            self.times.with_extension("slack"),
            times.slack().to_string(),
        );
        let may_improve = times.save(&self.times).is_ok() && !has_settled;
        exit(if may_improve { Pass::UNSETTLED } else { 0 })
    }
}

fn is_input(record: &Record) -> bool {
    !matches!(record.input, Input::Call(..))
}

impl State {
    /// Takes the rest of the stretch that ends in this call, and gives what the journal gets.
    pub fn end_stretch(&mut self, measured: Span, caller: Caller) -> Span {
        if matches!(self.passes.role, Role::None) {
            return measured;
        }
        while let Some(record) = self.passes.next_if(is_input) {
            self.apply(record);
        }
        let (passes, call) = (&mut self.passes, CallId::of(caller));
        let cause = passes.cause;
        passes.cause.call = call;
        passes.log_bare(Input::Call(call, measured));
        match &mut passes.role {
            Role::None | Role::Logging(_) => measured,
            Role::Imposing(partners) => {
                let (rest, whole, is_rehearsed) = partners.end(cause, measured, call);
                match is_rehearsed {
                    true => self.tally.rehearsed += whole,
                    false => self.tally.unrehearsed += whole,
                }
                rest
            }
            Role::Rehearsing(rehearsal) => {
                let logged = rehearsal.log.next().and_then(|record| match record.input {
                    Input::Call(logged, computed) if logged == call => {
                        (record.operations == passes.operations).then_some(computed)
                    }
                    _ => None,
                });
                rehearsal.stretches.extend(logged.map(|_| Stretch {
                    cause,
                    ends_in: call,
                    time: measured + std::mem::take(&mut rehearsal.laps),
                }));
                if logged.is_none() || rehearsal.stretches.len() == MOST_STRETCHES {
                    passes.finish();
                }
                drop(self.engine.journal.poll_batch());
                logged.unwrap_or_default()
            }
        }
    }

    /// A rehearsal gets the inputs that had come by this point.
    pub fn begin_operation(&mut self) {
        self.passes.operations += 1;
        let now = self.passes.operations;
        while let Some(record) =
            (self.passes).next_if(|next| next.operations < now && is_input(next))
        {
            self.apply(record);
        }
    }

    /// In place of blocking, a rehearsal gets the inputs up to the next retry. False in any other run.
    pub fn rehearse_wait(&mut self) -> bool {
        if !matches!(self.passes.role, Role::Rehearsing(_)) {
            return false;
        }
        let now = self.passes.operations;
        while let Some(record) =
            (self.passes).next_if(|next| next.operations <= now && is_input(next))
        {
            if matches!(record.input, Input::Retry) {
                return true;
            }
            self.apply(record);
        }
        self.passes.finish();
        true
    }

    fn apply(&mut self, Record { input, payload, .. }: Record) {
        let engine = &mut self.engine;
        match input {
            Input::Directory => _ = self.directory.append_encoded(&payload),
            Input::Peer(from, message) => engine.handle_peer(from, message, payload),
            Input::Answer(answer) => engine.handle_notice(Notice::Answer(answer)),
            Input::Lap(lap) => engine.journal.add_compute(lap),
            Input::ComputingWritten => engine.journal.write_compute(),
            Input::Idle => engine.journal.go_idle(false),
            Input::Welcome(_) | Input::Retry | Input::Call(..) => {}
        }
    }
}
