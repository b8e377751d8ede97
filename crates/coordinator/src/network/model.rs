//! The rules that turn a route and a size into a time.

use smpi_mpi_core::message::SendMode;
use smpi_mpi_core::time::Span;

use super::cluster::ClusterFigures;

/// Rows that apply to sizes strictly above their boundary, up to the next one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BySize<T>(Vec<(u64, T)>);

impl<T: Copy> BySize<T> {
    pub fn new(mut rows: Vec<(u64, T)>) -> Self {
        rows.sort_by_key(|&(boundary, _)| boundary);
        Self(rows)
    }

    fn row(&self, size: u64) -> Option<T> {
        self.0
            .iter()
            .take_while(|&&(boundary, _)| boundary < size)
            .last()
            .map(|&(_, row)| row)
    }
}

pub type Factors = BySize<f64>;

impl Factors {
    pub fn constant(factor: f64) -> Self {
        Self(vec![(0, factor)])
    }

    pub fn at(&self, size: u64) -> f64 {
        self.row(size).unwrap_or(1.0)
    }

    pub fn least(&self) -> f64 {
        self.0.iter().map(|&(_, factor)| factor).fold(1.0, f64::min)
    }
}

/// Seconds, and seconds per byte.
pub type Overhead = BySize<(f64, f64)>;

impl Overhead {
    pub fn at(&self, size: u64) -> Span {
        match self.row(size).or(self.0.first().map(|&(_, row)| row)) {
            Some((fixed, per_byte)) => Span::from_seconds(fixed + per_byte * size as f64),
            None => Span::ZERO,
        }
    }
}

/// What a message costs the processes at its ends.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overheads {
    pub send: Option<Overhead>,
    pub nonblocking_send: Option<Overhead>,
    pub receive: Option<Overhead>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub name: &'static str,
    /// A standard send of fewer bytes is complete as soon as it is posted.
    pub eager_limit: u64,
    /// A message of fewer bytes leaves without waiting for its receive.
    pub departure_limit: u64,
    /// Whether a probe sees a message only after the latency. If not, as soon as it is posted.
    pub envelope_travels: bool,
    pub envelope_bytes: u64,
    pub latency_factors: Factors,
    pub bandwidth_factors: Factors,
    /// The most bytes in flight during one round trip.
    pub window: f64,
    /// The load of acknowledgements on the way back, per unit of rate.
    pub reverse_load: f64,
    /// With `Some(s)`, a flow's share is inverse to its latency plus `s / bandwidth` for each
    /// link. With `None`, shares are equal.
    pub share_penalty: Option<f64>,
    /// Whether a flow's rate stays capped by its links' bandwidths at its departure, even if a
    /// profile raises them later.
    pub keeps_first_bandwidth: bool,
    pub overheads: Overheads,
    pub poll_cost: Span,
    /// The cluster model's figures, which then decide in place of the fields above.
    pub cluster: Option<Box<ClusterFigures>>,
}

impl Model {
    pub const DEFAULT_EAGER_LIMIT: u64 = 64 << 10;

    /// Latency plus size over bandwidth, and nothing else.
    pub fn plain(eager_limit: u64) -> Self {
        Self {
            name: "plain",
            eager_limit,
            departure_limit: eager_limit,
            envelope_travels: true,
            envelope_bytes: 0,
            latency_factors: Factors::default(),
            bandwidth_factors: Factors::default(),
            window: f64::INFINITY,
            reverse_load: 0.0,
            share_penalty: None,
            keeps_first_bandwidth: false,
            overheads: Overheads::default(),
            poll_cost: Span::from_nanos(100),
            cluster: None,
        }
    }

    /// A real machine, with its overheads, queues and handshakes.
    pub fn cluster(figures: ClusterFigures) -> Self {
        let eager_limit = figures.network.eager_limit;
        Self {
            name: "cluster",
            // The polls of Open MPI and MPICH take 18 to 52 ns on a 2.4 GHz core.
            poll_cost: Span::from_nanos(30),
            cluster: Some(Box::new(figures)),
            ..Self::plain(eager_limit)
        }
    }

    pub fn sends_are_free(&self) -> bool {
        let Overheads {
            send,
            nonblocking_send,
            ..
        } = &self.overheads;
        self.cluster.is_none() && send.is_none() && nonblocking_send.is_none()
    }

    pub fn departs_at_once(&self, bytes: u64, mode: SendMode) -> bool {
        bytes < self.departure_limit && mode != SendMode::Synchronous
    }

    /// The highest rate that the window allows on a route of this latency, in seconds.
    pub fn window_rate(&self, latency: f64) -> f64 {
        self.window / (2.0 * latency)
    }

    pub fn weight(&self, latency: f64, bandwidths: impl Iterator<Item = f64>) -> f64 {
        match self.share_penalty {
            Some(bytes) if latency > 0.0 => {
                1.0 / bandwidths.fold(latency, |sum, bandwidth| sum + bytes / bandwidth)
            }
            _ => 1.0,
        }
    }
}
