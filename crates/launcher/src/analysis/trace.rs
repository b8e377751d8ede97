//! Writes Chrome's trace format, in simulated time, as the run goes.

use std::fmt;
use std::io::{self, Write};

use anyhow::Result;
use serde_json::Value;
use smpi_coordinator::analysis::{Activity, Call, Mark};
use smpi_mpi_core::time::Moment;

use super::Subject;
use super::sink::Sink;

pub struct Trace {
    sink: Sink,
    arrows: u64,
}

/// The format counts in microseconds. Six decimals lose nothing.
struct Micros(u64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:06}", self.0 / 1_000_000, self.0 % 1_000_000)
    }
}

impl Trace {
    pub fn new(mut sink: Sink, subject: &Subject) -> Self {
        let name = Value::from(subject.command.as_str());
        sink.write(|file| {
            write!(
                file,
                r#"{{"displayTimeUnit":"ns","traceEvents":[
{{"ph":"M","pid":1,"tid":0,"name":"process_name","args":{{"name":{name}}}}}"#
            )
        });
        Self { sink, arrows: 0 }
    }

    pub fn draw(&mut self, mark: Mark, call: &Call) {
        self.arrows += u64::from(matches!(mark, Mark::Message { .. }));
        self.sink
            .write(|file| write_mark(file, mark, call, self.arrows));
    }

    pub fn close(mut self, hosts: impl Iterator<Item = String>) -> Result<()> {
        for (rank, host) in hosts.enumerate() {
            let name = Value::from(format!("rank {rank} on {host}"));
            self.sink.write(|file| {
                let start = format!(r#"{{"ph":"M","pid":1,"tid":{rank},"name":"thread"#);
                write!(file, ",\n{start}_name\",\"args\":{{\"name\":{name}}}}}")?;
                write!(
                    file,
                    ",\n{start}_sort_index\",\"args\":{{\"sort_index\":{rank}}}}}"
                )
            });
        }
        self.sink.close_with("\n]}\n")
    }
}

fn write_mark(file: &mut impl Write, mark: Mark, call: &Call, arrow: u64) -> io::Result<()> {
    let mut event = |phase: char, rank, Moment(at), rest: fmt::Arguments| {
        let at = Micros(at);
        write!(
            file,
            ",\n{{\"ph\":\"{phase}\",\"pid\":1,\"tid\":{rank},\"ts\":{at},{rest}}}"
        )
    };
    let source = call.source.as_deref().map(Value::from);
    let source = source.map_or_else(String::new, |source| format!(r#""source":{source}"#));
    match mark {
        Mark::Stretch {
            process,
            activity,
            from,
            to,
            ..
        } => {
            let (category, name, source) = match activity {
                Activity::Computing => ("computing", "computing".into(), ""),
                Activity::Transferring => ("transferring", call.function.clone(), &*source),
                Activity::Waiting => (
                    "waiting",
                    format!("{} (late partner)", call.function),
                    &*source,
                ),
                Activity::Elsewhere => ("other", "outside MPI".into(), ""),
            };
            let (name, length) = (Value::from(name), Micros((to - from).0));
            let rest = format_args!(
                r#""dur":{length},"cat":"{category}","name":{name},"args":{{{source}}}"#
            );
            event('X', process, from, rest)
        }
        Mark::Message {
            from,
            to,
            bytes,
            sent,
            received,
            ..
        } => {
            // An arrow hangs on a slice at each end.
            let details = format!(r#""from":{from},"to":{to},"bytes":{bytes}"#);
            for (phase, rank, at, name, binding) in [
                ('s', from, sent, "send", ""),
                ('f', to, received, "receive", r#","bp":"e""#),
            ] {
                let rest =
                    format_args!(r#""dur":0,"cat":"message","name":"{name}","args":{{{details}}}"#);
                event('X', rank, at, rest)?;
                let rest =
                    format_args!(r#""cat":"message","name":"message","id":{arrow}{binding}"#);
                event(phase, rank, at, rest)?;
            }
            Ok(())
        }
    }
}
