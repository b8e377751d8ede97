//! What the benchmarks measured, in one form for all of them.

use std::fmt;

use smpi_mpi_core::collective::Library;

#[derive(Debug, thiserror::Error)]
pub enum CalibrationError {
    #[error("{place}: {cause}")]
    Input { place: Place, cause: String },
    #[error(
        "the results have no ping-pong {0} to give the latency: add the output of osu_latency, IMB PingPong or NetPIPE"
    )]
    NoPingPong(Scope),
    #[error("the fitted cluster cannot be simulated: {0}")]
    Unusable(String),
}

pub type Result<T> = std::result::Result<T, CalibrationError>;

#[derive(Clone, Debug)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

impl Place {
    pub fn error(&self, cause: impl Into<String>) -> CalibrationError {
        CalibrationError::Input {
            place: self.clone(),
            cause: cause.into(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Network,
    Node,
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Network => "between nodes",
            Self::Node => "within a node",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    PingPong,
    /// Each pair's first rank sends a window of messages, and waits for an acknowledgement.
    Stream,
    /// The same, but both ranks send.
    Exchange,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Benchmark {
    pub scope: Scope,
    pub pattern: Pattern,
    pub pairs: u32,
}

impl fmt::Display for Benchmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pattern = match self.pattern {
            Pattern::PingPong => "ping-pong",
            Pattern::Stream => "stream",
            Pattern::Exchange => "exchange",
        };
        match self.pairs {
            1 => write!(f, "{pattern} {}", self.scope),
            pairs => write!(f, "{pattern} of {pairs} pairs {}", self.scope),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub bytes: u64,
    /// One way of a ping-pong, or a whole window with its acknowledgement.
    pub seconds: f64,
    /// The messages of one rank in that time.
    pub window: u32,
    pub place: Place,
}

/// One table. Its sizes rise, and it is not empty.
#[derive(Clone, Debug)]
pub struct Series {
    pub benchmark: Benchmark,
    pub samples: Vec<Sample>,
}

impl Series {
    /// The messages of all ranks in a sample.
    pub fn messages(&self, sample: &Sample) -> f64 {
        let senders = if self.benchmark.pattern == Pattern::Exchange {
            2.0
        } else {
            1.0
        };
        senders * f64::from(self.benchmark.pairs) * f64::from(sample.window)
    }

    /// In bytes per second, of all ranks together.
    pub fn rate(&self, sample: &Sample) -> f64 {
        self.messages(sample) * sample.bytes as f64 / sample.seconds
    }

    /// The sample with the highest rate among the three largest sizes, where latency counts least.
    pub fn peak(&self) -> (&Sample, f64) {
        let rated = (self.samples.iter().rev().take(3)).map(|sample| (sample, self.rate(sample)));
        (rated.max_by(|a, b| a.1.total_cmp(&b.1))).expect("a series is not empty")
    }
}

/// What only our probe finds out about a channel.
#[derive(Clone, Debug, Default)]
pub struct Behaviour {
    pub eager_limit: Option<u64>,
    pub send_overhead: Option<f64>,
    pub receive_overhead: Option<f64>,
    /// A large message arrives although its sender has left MPI.
    pub moves_unattended: Option<bool>,
    /// The two directions of a large exchange wait for each other.
    pub takes_turns: Option<bool>,
}

/// The time of the probe's computing kernel.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub seconds: f64,
    pub is_optimised: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Results {
    pub(crate) series: Vec<Series>,
    /// In the order of [`Scope`].
    pub(crate) behaviour: [Behaviour; 2],
    pub(crate) ranks_per_node: Option<u32>,
    pub(crate) copy_bandwidth: Option<f64>,
    pub(crate) reduce_bandwidth: Option<f64>,
    pub library: Option<Library>,
    pub kernel: Option<Kernel>,
    /// Of the machine that timed the kernel.
    pub boot_id: Option<String>,
    /// What the user should know, although the calibration can go on.
    pub warnings: Vec<String>,
}

impl Results {
    pub(crate) fn of(
        &self,
        scope: Scope,
        pattern: Pattern,
    ) -> impl Iterator<Item = &Series> + Clone {
        (self.series.iter()).filter(move |series| {
            (series.benchmark.scope, series.benchmark.pattern) == (scope, pattern)
        })
    }
}
