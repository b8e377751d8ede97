//! The figures that describe a real cluster. Times are seconds, and rates bytes per second.

use std::fmt;
use std::str::FromStr;

/// A time for each measured message size, and straight lines between them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curve(Vec<(u64, f64)>);

impl Curve {
    /// Of two points with one size, the first counts.
    pub fn new(mut points: Vec<(u64, f64)>) -> Self {
        points.sort_by_key(|&(bytes, _)| bytes);
        points.dedup_by_key(|&mut (bytes, _)| bytes);
        Self(points)
    }

    pub fn points(&self) -> &[(u64, f64)] {
        &self.0
    }

    /// Flat below the first point. Past the last, each further byte takes `slope`. `None` if empty.
    pub fn at(&self, bytes: u64, slope: f64) -> Option<f64> {
        let next = self.0.partition_point(|&(size, _)| size < bytes);
        let before = next.checked_sub(1).map(|index| self.0[index]);
        match (before, self.0.get(next)) {
            (Some((low, start)), Some(&(high, end))) => {
                Some(start + (end - start) * (bytes - low) as f64 / (high - low) as f64)
            }
            (Some((last, time)), None) => Some(time + (bytes - last) as f64 * slope),
            (None, first) => first.map(|&(_, time)| time),
        }
    }

    /// The time for each byte between the last two points, or 0.
    pub(super) fn last_slope(&self) -> f64 {
        match self.0[..] {
            [.., (low, start), (high, end)] => (end - start) / (high - low) as f64,
            _ => 0.0,
        }
    }

    pub fn map(&self, change: impl Fn(u64, f64) -> f64) -> Self {
        let points = self.0.iter();
        Self(
            points
                .map(|&(bytes, time)| (bytes, change(bytes, time)))
                .collect(),
        )
    }
}

/// How messages travel between two ranks: over the network, or through a node's memory.
///
/// Each table is optional. Where it has points, it replaces the formula of the plain figures.
#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    /// An empty message's time from `MPI_Send` to the end of `MPI_Recv`, overheads included.
    pub latency: f64,
    /// What all ranks of a host share: each direction of its link, or its memory.
    pub bandwidth: f64,
    /// What a host's link carries in both directions together. Infinite if they are independent.
    pub duplex_bandwidth: f64,
    /// The most that one rank's messages get.
    pub pair_bandwidth: f64,
    /// CPU time for a small message, at each end.
    pub send_overhead: f64,
    pub receive_overhead: f64,
    /// The least time between two messages of one rank.
    pub rank_gap: f64,
    /// The least time between two messages of one host.
    pub host_gap: f64,
    /// From this size on, a message needs a handshake.
    pub eager_limit: u64,
    /// With RDMA, the receiver fetches a large message by itself. Without, as over TCP, its reply to
    /// the handshake waits behind the data that it is sending, and needs the sender to be in MPI.
    pub rdma: bool,
    /// Without RDMA: a large send is complete once its data is in this buffer, as in a socket's.
    pub send_buffer: u64,
    /// Bytes that an idle link lets through at once, as a traffic shaper does.
    pub burst: u64,
    /// Half a ping-pong's round trip.
    pub one_way: Curve,
    /// The time for each message of one rank's endless stream.
    pub rank_stream: Curve,
    /// The time for each message when all ranks of a host stream.
    pub host_stream: Curve,
}

impl Channel {
    /// The smallest message that is usually sent with a handshake.
    const RDMA_EAGER_LIMIT: u64 = 16 << 10;
    const TCP_EAGER_LIMIT: u64 = 64 << 10;
    /// Linux lets a socket's buffer grow to 4 MiB, of which about half is data.
    const SOCKET_BUFFER: u64 = 2 << 20;

    /// A network of which only the latency and the bandwidth are known.
    pub fn network(latency: f64, bandwidth: f64, rdma: bool) -> Self {
        // On the published networks, one rank's messages are about an eighth of a latency apart.
        // A long cable adds latency but no work, hence the bound.
        let gap = (latency / 8.0).min(3e-6);
        Self {
            latency,
            bandwidth,
            duplex_bandwidth: f64::INFINITY,
            pair_bandwidth: bandwidth,
            send_overhead: gap,
            receive_overhead: gap,
            rank_gap: gap,
            host_gap: gap / 8.0,
            eager_limit: if rdma {
                Self::RDMA_EAGER_LIMIT
            } else {
                Self::TCP_EAGER_LIMIT
            },
            rdma,
            send_buffer: Self::SOCKET_BUFFER,
            burst: 0,
            one_way: Curve::default(),
            rank_stream: Curve::default(),
            host_stream: Curve::default(),
        }
    }

    /// Shared memory of which only the latency and the bandwidth are known.
    pub fn memory(latency: f64, bandwidth: f64) -> Self {
        // There is no wire, so the latency is mostly the work of the two cores.
        let overhead = (0.375 * latency).min(3e-6);
        Self {
            send_overhead: overhead,
            receive_overhead: overhead,
            rank_gap: overhead,
            host_gap: 0.0,
            eager_limit: (8 << 10) + 1,
            send_buffer: 0,
            ..Self::network(latency, bandwidth, true)
        }
    }

    /// Shared memory in a typical node with so many busy cores.
    pub fn node(cores: u32) -> Self {
        const LATENCY: f64 = 0.7e-6;
        const PAIR_BANDWIDTH: f64 = 5e9;
        const BANDWIDTH_PER_CORE: f64 = 1e9;
        /// A smaller message lies in the queue's own cache lines. A larger one needs a buffer,
        /// whose lines the receiver can fetch only after those.
        const INLINE_BYTES: u64 = 128;
        let bandwidth = (f64::from(cores) * BANDWIDTH_PER_CORE).max(2.0 * PAIR_BANDWIDTH);
        let buffered = |bytes: u64| {
            (
                bytes,
                2.0 * LATENCY + (bytes - INLINE_BYTES) as f64 / PAIR_BANDWIDTH,
            )
        };
        Self {
            pair_bandwidth: PAIR_BANDWIDTH,
            one_way: Curve::new(vec![(0, LATENCY), buffered(INLINE_BYTES), buffered(2048)]),
            ..Self::memory(LATENCY, bandwidth)
        }
    }

    /// What the handshake adds to a message's time.
    pub(super) fn handshake(&self, bytes: u64) -> f64 {
        if bytes < self.eager_limit {
            0.0
        } else {
            2.0 * self.latency
        }
    }

    /// The same channel with another eager limit. Measured times gain or lose the handshake.
    pub fn with_eager_limit(self, eager_limit: u64) -> Self {
        let changed = Self {
            eager_limit,
            ..self.clone()
        };
        let shift = |bytes, time: f64| {
            (time - self.handshake(bytes) + changed.handshake(bytes)).max(self.latency)
        };
        Self {
            one_way: self.one_way.map(shift),
            ..changed
        }
    }

    /// The same channel with another latency. Measured times shift, once for each trip.
    pub fn with_latency(self, latency: f64) -> Self {
        let shrink = (latency / self.latency).min(1.0);
        let trips = |bytes| if bytes < self.eager_limit { 1.0 } else { 3.0 };
        let shift =
            |bytes, time: f64| (time + trips(bytes) * (latency - self.latency)).max(latency);
        Self {
            latency,
            // They are part of the latency, so they must fit in a shorter one.
            send_overhead: self.send_overhead * shrink,
            receive_overhead: self.receive_overhead * shrink,
            rank_gap: self.rank_gap * shrink,
            host_gap: self.host_gap * shrink,
            one_way: self.one_way.map(shift),
            ..self
        }
    }

    /// The same channel with another bandwidth. The part of each measured time that grows with the
    /// size scales with it.
    pub fn with_bandwidth(self, bandwidth: f64) -> Self {
        let slowdown = self.bandwidth / bandwidth;
        let scale = |fixed: f64, time: f64| fixed.min(time) + (time - fixed).max(0.0) * slowdown;
        let trips = |bytes| if bytes < self.eager_limit { 1.0 } else { 3.0 };
        Self {
            bandwidth,
            duplex_bandwidth: self.duplex_bandwidth / slowdown,
            pair_bandwidth: self.pair_bandwidth / slowdown,
            one_way: self
                .one_way
                .map(|bytes, time| scale(trips(bytes) * self.latency, time)),
            rank_stream: self.rank_stream.map(|_, time| scale(self.rank_gap, time)),
            host_stream: self.host_stream.map(|_, time| scale(self.host_gap, time)),
            ..self
        }
    }
}

/// When handshakes and the rounds of nonblocking collectives advance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Progress {
    /// Only while the rank is in an MPI call, as in real libraries by default.
    #[default]
    InCalls,
    /// At any time, as with a progress thread.
    Async,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("expected `calls` or `async`")]
pub struct UnknownProgress;

impl FromStr for Progress {
    type Err = UnknownProgress;

    fn from_str(text: &str) -> Result<Self, UnknownProgress> {
        let is_named = |mode: &Self| mode.to_string().eq_ignore_ascii_case(text.trim());
        let named = [Self::InCalls, Self::Async].into_iter().find(is_named);
        named.ok_or(UnknownProgress)
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InCalls => "calls",
            Self::Async => "async",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterFigures {
    /// Between nodes. Its latency and bandwidth are those of a route through one switch, and a
    /// longer route adds what its other links have.
    pub network: Channel,
    /// Within a node, or within a socket if there are several.
    pub node: Channel,
    /// A node's ranks fill its sockets evenly, in order. Each has its share of the memory bandwidth.
    pub sockets: u32,
    /// Between the sockets of a node. `None`: as within one.
    pub between_sockets: Option<Channel>,
    /// How fast one rank copies or packs data.
    pub copy_bandwidth: f64,
    /// How fast one rank reduces, in bytes of one operand.
    pub reduce_bandwidth: f64,
    pub progress: Progress,
}

impl ClusterFigures {
    /// Typical nodes with so many cores, on this network.
    pub fn new(network: Channel, cores: u32) -> Self {
        Self {
            network,
            node: Channel::node(cores),
            sockets: 1,
            between_sockets: None,
            copy_bandwidth: 10e9,
            reduce_bandwidth: 10e9,
            progress: Progress::default(),
        }
    }

    /// The same cluster with other eager limits.
    pub fn with_eager_limits(self, network: u64, node: u64) -> Self {
        Self {
            network: self.network.with_eager_limit(network),
            node: self.node.with_eager_limit(node),
            between_sockets: self
                .between_sockets
                .map(|channel| channel.with_eager_limit(node)),
            ..self
        }
    }
}
