//! The simulated machine: hosts, links, and the flows that share them.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::collective::Algorithms;
use smpi_mpi_core::message::SendMode;
use smpi_mpi_core::time::{Moment, Span};

/// Everything that decides how long a job takes, but the program.
pub struct Scenario {
    pub network: Network,
    pub algorithms: Algorithms,
    /// False when computing takes no simulated time.
    pub measure_compute: bool,
    /// Shorter bursts of computation are dropped.
    pub compute_floor: Span,
    /// What reading the clock costs.
    pub clock_tick: Span,
    /// What the user asked for and will not get.
    pub warnings: Vec<String>,
}

impl Scenario {
    pub fn new(network: Network) -> Self {
        Self {
            network,
            algorithms: Algorithms::default(),
            measure_compute: true,
            compute_floor: Span::from_micros(1),
            clock_tick: Span::from_nanos(1),
            warnings: Vec::new(),
        }
    }
}

/// How one message will travel.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// From posting the send until the receiver can match or probe the message.
    pub envelope_delay: Span,
    /// From the departure until the flow starts.
    pub latency: Span,
    /// Otherwise it departs when both sides are posted.
    pub departs_at_once: bool,
    /// What the receiver pays once the flow has ended.
    pub receive_overhead: Span,
    links: [usize; 2],
    bytes: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LinkUsage {
    pub name: String,
    pub bytes: u64,
    /// In bytes per second.
    pub bandwidth: f64,
}

struct Flow {
    token: u64,
    links: [usize; 2],
    left: f64,
    rate: f64,
}

pub struct Network {
    latency: Span,
    bandwidth: f64,
    eager_limit: u64,
    pace: f64,
    carried: Vec<u64>,
    flows: Vec<Flow>,
    now: Moment,
}

impl Network {
    /// Each process on a host of its own, with a full-duplex link to one non-blocking switch.
    pub fn star(latency: Span, bytes_per_second: f64, eager_limit: u64) -> Self {
        Self {
            latency,
            bandwidth: bytes_per_second,
            eager_limit,
            pace: 1.0,
            carried: Vec::new(),
            flows: Vec::new(),
            now: Moment::START,
        }
    }

    pub fn with_speed(self, factor: f64) -> Self {
        Self {
            pace: 1.0 / factor,
            ..self
        }
    }

    pub fn host_of(&self, process: ProcessId) -> u32 {
        process.0
    }

    pub fn host_name(&self, host: u32) -> String {
        format!("host{host}")
    }

    pub fn eager_limit(&self) -> u64 {
        self.eager_limit
    }

    /// What the sender pays before the send is posted.
    pub fn send_overhead(&self, _: ProcessId, _: u64, _: SendMode, _blocking: bool) -> Span {
        Span::ZERO
    }

    pub fn plan(
        &mut self,
        _now: Moment,
        from: ProcessId,
        to: ProcessId,
        bytes: u64,
        mode: SendMode,
    ) -> Result<Transfer, String> {
        let latency = if from == to { Span::ZERO } else { self.latency };
        Ok(Transfer {
            envelope_delay: latency,
            latency,
            departs_at_once: bytes < self.eager_limit && mode != SendMode::Synchronous,
            receive_overhead: Span::ZERO,
            links: [2 * from.index(), 2 * to.index() + 1],
            bytes: if from == to { 0 } else { bytes },
        })
    }

    /// Starts a transfer whose latency has passed. True if it is over at once.
    pub fn start_flow(&mut self, now: Moment, transfer: &Transfer, token: u64) -> bool {
        if transfer.bytes == 0 {
            return true;
        }
        self.drain(now);
        for link in transfer.links {
            self.carried.resize(self.carried.len().max(link + 1), 0);
            self.carried[link] += transfer.bytes;
        }
        self.flows.push(Flow {
            token,
            links: transfer.links,
            left: transfer.bytes as f64,
            rate: 0.0,
        });
        false
    }

    /// The delay of a computation, or `None` if `advance` will report its end.
    pub fn compute(
        &mut self,
        _: Moment,
        _: ProcessId,
        measured: Span,
        _token: u64,
    ) -> Option<Span> {
        Some(measured.scaled(self.pace))
    }

    /// The factor from measured to simulated time, if it never changes.
    pub fn steady_pace(&self, _: ProcessId) -> Option<f64> {
        Some(self.pace)
    }

    pub fn next_event(&mut self) -> Option<Moment> {
        if self.flows.iter().any(|flow| flow.rate == 0.0) {
            self.share();
        }
        self.flows
            .iter()
            .map(|flow| self.now + Span::from_seconds(flow.left / flow.rate))
            .min()
    }

    /// Moves to `now`, the time of the next event, and appends the tokens that end then.
    pub fn advance(&mut self, now: Moment, finished: &mut Vec<u64>) {
        let since = self.now;
        let ended = |flow: &mut Flow| {
            flow.rate > 0.0 && since + Span::from_seconds(flow.left / flow.rate) <= now
        };
        finished.extend(self.flows.extract_if(.., ended).map(|flow| flow.token));
        self.drain(now);
        self.share();
    }

    /// Names a link that never heals, if a flow waits on one.
    pub fn stuck(&self) -> Option<String> {
        None
    }

    pub fn link_usage(&self) -> Vec<LinkUsage> {
        let usage = |(link, &bytes): (usize, &u64)| LinkUsage {
            name: format!("host{}-{}", link / 2, ["up", "down"][link % 2]),
            bytes,
            bandwidth: self.bandwidth,
        };
        self.carried.iter().enumerate().map(usage).collect()
    }

    fn drain(&mut self, now: Moment) {
        let elapsed = (now - self.now).seconds();
        self.flows
            .iter_mut()
            .for_each(|flow| flow.left -= flow.rate * elapsed);
        self.now = now;
    }

    fn share(&mut self) {
        let mut links = vec![(self.bandwidth, 0.0); self.carried.len()];
        for flow in &mut self.flows {
            flow.rate = 0.0;
            flow.links.iter().for_each(|&link| links[link].1 += 1.0);
        }
        loop {
            let shares: Vec<f64> = links
                .iter()
                .map(|&(left, users)| if users > 0.0 { left / users } else { f64::MAX })
                .collect();
            let level = shares.iter().copied().fold(f64::MAX, f64::min);
            if level == f64::MAX {
                return;
            }
            for flow in &mut self.flows {
                if flow.rate == 0.0 && flow.links.iter().any(|&link| shares[link] == level) {
                    flow.rate = level;
                    for link in flow.links {
                        links[link] = (links[link].0 - level, links[link].1 - 1.0);
                    }
                }
            }
        }
    }
}
