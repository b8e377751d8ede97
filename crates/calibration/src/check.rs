//! Simulates a benchmark on a cluster file, to compare it with the measurement.

use std::convert::Infallible;

use smpi_analysis::recording::{Ending, Player, Record, Source};
use smpi_coordinator::timeline::Timeline;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::journal::{Entry, Goal, Pacing, RequestId, Requests};
use smpi_mpi_core::message::{ContextId, Envelope, SendMode};
use smpi_scenario::{Net, NetworkArgs};

use crate::fit::median;
use crate::results::{Benchmark, CalibrationError, Pattern, Result, Sample, Scope, Series};

pub struct Comparison {
    pub file: String,
    pub benchmark: Benchmark,
    pub points: Vec<Point>,
}

/// Times are for each message, in seconds.
pub struct Point {
    pub bytes: u64,
    pub measured: f64,
    pub simulated: f64,
}

impl Point {
    pub fn error(&self) -> f64 {
        self.simulated / self.measured - 1.0
    }
}

impl Comparison {
    pub fn median_error(&self) -> f64 {
        median(self.points.iter().map(|point| point.error().abs()))
    }

    pub fn worst(&self) -> &Point {
        let by_error = |a: &&Point, b: &&Point| a.error().abs().total_cmp(&b.error().abs());
        (self.points.iter().max_by(by_error)).expect("a series is not empty")
    }
}

pub fn compare(series: &Series, cluster_file: &str) -> Result<Comparison> {
    let benchmark = series.benchmark;
    let flags = NetworkArgs {
        net: Some(Net::File("cluster.toml".into())),
        files: [("cluster.toml".into(), cluster_file.into())]
            .into_iter()
            .collect(),
        ranks_per_host: Some(benchmark.pairs * if benchmark.scope == Scope::Node { 2 } else { 1 }),
        ..NetworkArgs::default()
    };
    let point = |sample: &Sample| {
        let run = |rounds| simulate(&flags, benchmark, sample, rounds);
        let seconds = match benchmark.pattern {
            Pattern::PingPong => run(1)?,
            // The benchmarks repeat their windows without a pause.
            _ => run(2)? - run(1)?,
        };
        let messages = series.messages(sample);
        Ok(Point {
            bytes: sample.bytes,
            measured: sample.seconds / messages,
            simulated: seconds / messages,
        })
    };
    Ok(Comparison {
        file: series.samples[0].place.file.clone(),
        benchmark,
        points: series.samples.iter().map(point).collect::<Result<_>>()?,
    })
}

/// The seconds that so many rounds take. The round of a ping-pong is one way.
fn simulate(
    flags: &NetworkArgs,
    benchmark: Benchmark,
    sample: &Sample,
    rounds: u32,
) -> Result<f64> {
    let ranks = 2 * benchmark.pairs;
    let journal = |rank: u32| {
        let mut journal = Journal::new((rank + benchmark.pairs) % ranks);
        let is_first = rank < benchmark.pairs;
        let is_exchange = benchmark.pattern == Pattern::Exchange;
        for _ in 0..rounds {
            for is_sender in [true, false] {
                if is_exchange || is_sender == is_first {
                    (0..sample.window).for_each(|_| journal.post(is_sender, sample.bytes));
                }
            }
            journal.wait();
            if benchmark.pattern != Pattern::PingPong {
                journal.post(!is_first, 0);
                // The ranks of an exchange start each window together, and so do not take turns.
                if is_exchange {
                    journal.post(is_first, 0);
                }
                journal.wait();
            }
        }
        journal.records.push(Record::Finalize);
        Some(journal.records)
    };
    let mut journals = Journals((0..ranks).map(journal).collect());
    let unusable = |cause: String| CalibrationError::Unusable(cause);
    let scenario =
        (flags.resolve(ranks as usize)).map_err(|error| unusable(format!("{error:#}")))?;
    let scenario = scenario.expect("the flags name a file");
    let mut player = Player::new(Timeline::new(scenario, Pacing::RunAhead, ranks as usize));
    loop {
        match player.step(&mut journals) {
            Ok(None) => {}
            Ok(Some(Ending::Finished)) => return Ok(player.timeline.now().seconds()),
            Ok(Some(_)) => return Err(unusable(format!("the {benchmark} does not end"))),
        }
    }
}

struct Journals(Vec<Option<Vec<Record>>>);

impl Source for Journals {
    type Error = Infallible;

    fn next_block(
        &mut self,
        process: ProcessId,
    ) -> std::result::Result<Option<Vec<Record>>, Infallible> {
        Ok(self.0[process.index()].take())
    }
}

struct Journal {
    partner: ProcessId,
    records: Vec<Record>,
    pending: Requests,
}

impl Journal {
    fn new(partner: u32) -> Self {
        Self {
            partner: ProcessId(partner),
            records: Vec::new(),
            pending: Requests::new(),
        }
    }

    fn post(&mut self, is_sender: bool, bytes: u64) {
        let (request, context, tag) = (RequestId(self.records.len() as u64), ContextId(0), 0);
        self.pending.push(request);
        self.records.push(Record::Entry(match is_sender {
            true => Entry::Send {
                request,
                to: self.partner,
                context,
                tag,
                bytes,
                mode: SendMode::Standard,
                blocking: false,
            },
            false => Entry::Receive {
                request,
                pattern: Envelope {
                    context,
                    source: self.partner,
                    tag,
                }
                .into(),
                open: false,
            },
        }));
    }

    fn wait(&mut self) {
        self.records.push(Record::Entry(Entry::Wait {
            goal: Goal::All(std::mem::take(&mut self.pending)),
            patience: None,
            question: None,
        }));
    }
}
