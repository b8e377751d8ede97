//! Writes Chrome's trace format, in simulated time, as the run goes.

use std::io::Write;

use serde::{Serialize, Serializer};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Moment;

use crate::findings::{Activity, Call, Mark};
use crate::output_file::{OutputError, OutputFile};
use crate::subject::Subject;

/// The events are too many to hold, so the object around them is written in two pieces.
const OPENING: &str = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";
const CLOSING: &str = "\n]}\n";

pub struct Trace {
    file: OutputFile,
    events: u64,
    arrows: u64,
}

/// Perfetto counts whole nanoseconds. If it rounded a slice's start and length separately, the
/// slice could overlap the next one, which it would then drop.
#[derive(Clone, Copy)]
struct Nanos(u64);

impl From<Moment> for Nanos {
    fn from(Moment(picos): Moment) -> Self {
        Self(picos.saturating_add(500) / 1000)
    }
}

impl Serialize for Nanos {
    /// The format's unit is the microsecond.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0 as f64 / 1000.0)
    }
}

#[derive(Serialize)]
struct Event<'a> {
    pid: u32,
    tid: u32,
    name: &'a str,
    #[serde(flatten)]
    phase: Phase<'a>,
}

#[derive(Serialize)]
#[serde(tag = "ph")]
enum Phase<'a> {
    #[serde(rename = "M")]
    Metadata { args: Arguments<'a> },
    #[serde(rename = "X")]
    Slice {
        ts: Nanos,
        dur: Nanos,
        cat: &'a str,
        args: Arguments<'a>,
    },
    #[serde(rename = "s")]
    FlowStart { ts: Nanos, cat: &'a str, id: u64 },
    #[serde(rename = "f")]
    FlowEnd {
        ts: Nanos,
        cat: &'a str,
        id: u64,
        /// `e` binds the arrow to the enclosing slice, not to the next one.
        bp: char,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Arguments<'a> {
    None {},
    Name { name: &'a str },
    Order { sort_index: u32 },
    Source { source: &'a str },
    Message { from: u32, to: u32, bytes: u64 },
}

impl Trace {
    pub fn new(file: OutputFile, subject: &Subject) -> Self {
        let mut trace = Self {
            file,
            events: 0,
            arrows: 0,
        };
        let name = &subject.command;
        let args = Arguments::Name { name };
        trace.add(ProcessId(0), "process_name", Phase::Metadata { args });
        trace
    }

    pub fn would_replace(&self) -> bool {
        self.file.would_replace()
    }

    pub fn draw(&mut self, mark: Mark, call: &Call) {
        match mark {
            Mark::StartOver => {}
            Mark::Stretch {
                process,
                activity,
                from,
                to,
                ..
            } => self.draw_stretch(process, activity, [from, to].map(Nanos::from), call),
            Mark::Message {
                from,
                to,
                bytes,
                sent,
                received,
                ..
            } => self.draw_message([(from, sent.into()), (to, received.into())], bytes),
        }
    }

    pub fn close(mut self, hosts: impl Iterator<Item = String>) -> Result<(), OutputError> {
        for (rank, host) in (0..).zip(hosts) {
            let name = &format!("rank {rank} on {host}");
            for (key, args) in [
                ("thread_name", Arguments::Name { name }),
                ("thread_sort_index", Arguments::Order { sort_index: rank }),
            ] {
                self.add(ProcessId(rank), key, Phase::Metadata { args });
            }
        }
        self.file.close_with(CLOSING)
    }

    fn draw_stretch(
        &mut self,
        process: ProcessId,
        activity: Activity,
        [from, to]: [Nanos; 2],
        call: &Call,
    ) {
        let source = call.source.as_deref();
        let (cat, name, source) = match activity {
            Activity::Computing => ("computing", "computing", None),
            Activity::Transferring => ("transferring", &*call.function, source),
            Activity::Waiting => (
                "waiting",
                &*format!("{} (late partner)", call.function),
                source,
            ),
            Activity::Elsewhere => ("other", "outside MPI", None),
        };
        let slice = Phase::Slice {
            ts: from,
            dur: Nanos(to.0 - from.0),
            cat,
            args: source.map_or(Arguments::None {}, |source| Arguments::Source { source }),
        };
        self.add(process, name, slice);
    }

    /// An arrow needs a slice at each end.
    fn draw_message(&mut self, [start, end]: [(ProcessId, Nanos); 2], bytes: u64) {
        self.arrows += 1;
        let (cat, id, from, to) = ("message", self.arrows, start.0.0, end.0.0);
        let flow_start = Phase::FlowStart {
            ts: start.1,
            cat,
            id,
        };
        let flow_end = Phase::FlowEnd {
            ts: end.1,
            cat,
            id,
            bp: 'e',
        };
        for ((process, ts), name, flow) in [(start, "send", flow_start), (end, "receive", flow_end)]
        {
            let (dur, args) = (Nanos(0), Arguments::Message { from, to, bytes });
            self.add(process, name, Phase::Slice { ts, dur, cat, args });
            self.add(process, "message", flow);
        }
    }

    fn add(&mut self, process: ProcessId, name: &str, phase: Phase) {
        let event = Event {
            pid: 1,
            // Perfetto takes a thread number of 0 to mean the process's main thread.
            tid: process.0 + 1,
            name,
            phase,
        };
        let separator = if self.events == 0 { OPENING } else { ",\n" };
        self.events += 1;
        self.file.write(|file| {
            file.write_all(separator.as_bytes())?;
            Ok(serde_json::to_writer(file, &event)?)
        });
    }
}
