//! The simulated machine: hosts, links, and the flows that share them.

mod cluster;
mod disturbance;
mod error;
mod explanation;
mod fabric;
mod flows;
mod hosts;
mod model;
mod platform;
mod profile;
pub mod simgrid;
mod solver;
mod source;
#[cfg(test)]
mod tests;

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::collective::Algorithms;
use smpi_mpi_core::journal::Work;
use smpi_mpi_core::message::SendMode;
use smpi_mpi_core::time::{Moment, Span};

pub use cluster::{Channel, ClusterFigures, Curve, Progress, Protocol, Reach};
pub use disturbance::{Distribution, Disturbances, Jitter, Slowdown};
pub use error::{NetworkError, NoRoute};
pub use explanation::{ClusterSteps, Explanation, Limit, RouteLink};
pub use fabric::LinkUsage;
pub use hosts::Placement;
pub use model::Model;
pub use platform::cluster::Topology;
pub use platform::dragonfly::Dragonfly;
pub use platform::fat_tree::Tier;
pub use platform::link::{Family, Sharing};
pub use platform::sites::{SiteLinkSpec, SiteSpec};
pub use platform::{MAX_HOSTS, Platform};
pub use source::{Location, Source, suggestion};

use cluster::Cluster;
use fabric::Fabric;
use flows::Flows;
use hosts::Hosts;
use model::{Overhead, Overheads};
use solver::{Demand, Hop};

/// Everything besides the program that decides how long a job takes.
pub struct Scenario {
    pub network: Network,
    pub algorithms: Algorithms,
    /// False when computing takes no simulated time.
    pub measure_compute: bool,
    /// Shorter bursts of computation are dropped.
    pub compute_floor: Span,
    /// What reading the clock costs.
    pub clock_tick: Span,
    /// `smpi/display-timing`: the launcher prints the simulated time when the job ends.
    pub display_timing: bool,
    pub folding: Folding,
    /// About flags and settings that have no effect, or not the effect that the user may expect.
    pub warnings: Vec<String>,
}

/// Which of the program's allocations are folded onto a few real pages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Folding {
    Never,
    WhereAsked,
    /// Also those of so many bytes or more.
    From(u64),
}

impl Scenario {
    pub fn new(network: Network) -> Self {
        Self {
            network,
            algorithms: Algorithms::default(),
            measure_compute: true,
            compute_floor: Span::from_micros(1),
            clock_tick: Span::from_nanos(1),
            display_timing: false,
            folding: Folding::WhereAsked,
            warnings: Vec::new(),
        }
    }
}

/// What a network is made from.
pub struct NetworkSpec {
    pub platform: Platform,
    pub model: Model,
    /// How many processes the job starts with.
    pub ranks: usize,
    pub placement: Placement,
    /// This machine's speed in flop/s. By default it is that of the platform's first host.
    pub machine_speed: Option<f64>,
    /// Makes every host this many times faster.
    pub speed_factor: f64,
    pub disturbances: Disturbances,
}

impl NetworkSpec {
    /// One rank on each host in turn, and no disturbances.
    pub fn new(platform: Platform, model: Model, ranks: usize) -> Self {
        Self {
            platform,
            model,
            ranks,
            placement: Placement {
                slots: None,
                per_slot: 1,
            },
            machine_speed: None,
            speed_factor: 1.0,
            disturbances: Disturbances::default(),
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
    /// Whether it departs when the send is posted. If not, it waits for the receive too.
    pub departs_at_once: bool,
    /// What the receiver pays once the flow has ended.
    pub receive_overhead: Span,
    /// Whether the send is complete as soon as it is posted.
    pub completes_at_once: bool,
    /// Under the cluster model, whose `latency` comes after the flow.
    pub protocol: Option<Protocol>,
    hosts: (u32, u32),
    wire_bytes: u64,
}

/// The network during a simulation. The same calls give the same times on every machine. The
/// `now` of a call may not be earlier than that of the call before.
pub struct Network {
    fabric: Fabric,
    hosts: Hosts,
    flows: Flows,
    jitter: Option<Jitter>,
    cluster: Option<Cluster>,
    is_free: bool,
}

impl Network {
    /// Fails if a disturbance names nothing, or two of the ranks have no route between them.
    pub fn new(spec: NetworkSpec) -> Result<Self, NetworkError> {
        let NetworkSpec {
            platform,
            mut model,
            disturbances,
            ..
        } = spec;
        let mut flows = Flows::default();
        // Random delays blur the times by more than this does.
        flows.allow_approximation(disturbances.jitter.is_some());
        let mut hosts = Hosts::new(
            &platform,
            spec.placement,
            spec.machine_speed,
            spec.speed_factor,
        );
        hosts.place_ranks(&platform, spec.ranks, &disturbances.hosts, &mut flows)?;
        let cluster = model.cluster.clone().map(|figures| Cluster::new(*figures));
        if let Some(cluster) = &cluster {
            model.eager_limit = cluster.least_eager_limit(hosts.ranks_per_slot() > 1);
        }
        let fabric = Fabric::new(platform, model, &disturbances.links)?;
        Ok(Self {
            fabric,
            hosts,
            flows,
            jitter: disturbances.jitter,
            cluster,
            is_free: false,
        })
    }

    /// Each process on a host of its own, with a full-duplex link to one non-blocking switch.
    pub fn star(latency: Span, bytes_per_second: f64, eager_limit: u64) -> Self {
        Platform::generated(
            Topology::Flat(MAX_HOSTS),
            latency.seconds(),
            bytes_per_second,
            1,
        )
        .and_then(|platform| Self::new(NetworkSpec::new(platform, Model::plain(eager_limit), 0)))
        .expect("a star is within every limit")
    }

    /// Messages take no time from now on, while the hosts stay as they are.
    pub fn make_free(&mut self) {
        (self.is_free, self.cluster, self.fabric.model.cluster) = (true, None, None);
    }

    pub fn share_exactly(&mut self) {
        self.flows.allow_approximation(false);
    }

    pub fn platform(&self) -> &Platform {
        &self.fabric.platform
    }

    pub fn model(&self) -> &Model {
        &self.fabric.model
    }

    pub fn host_of(&self, process: ProcessId) -> u32 {
        self.hosts.host_of(process)
    }

    pub fn host_name(&self, host: u32) -> String {
        self.platform().host_name(host)
    }

    pub fn eager_limit(&self) -> u64 {
        self.model().eager_limit
    }

    /// What the sender pays before the send is posted.
    pub fn send_overhead(
        &self,
        from: ProcessId,
        to: ProcessId,
        bytes: u64,
        mode: SendMode,
        blocking: bool,
    ) -> Span {
        if let Some((_, costs)) = self.cluster_costs(from, to, bytes) {
            return Span::from_seconds(costs.send_overhead);
        }
        match blocking {
            true if mode == SendMode::Standard && bytes >= self.eager_limit() => Span::ZERO,
            true => self.overhead(from, bytes, |overheads| &overheads.send),
            false => self.overhead(from, bytes, |overheads| &overheads.nonblocking_send),
        }
    }

    pub fn plan_transfer(
        &mut self,
        now: Moment,
        from: ProcessId,
        to: ProcessId,
        bytes: u64,
        mode: SendMode,
    ) -> Result<Transfer, NetworkError> {
        let hosts = (self.host_of(from), self.host_of(to));
        if self.is_free {
            let completes_at_once = mode.completes_at_once(bytes, self.eager_limit());
            return Ok(Transfer {
                envelope_delay: Span::ZERO,
                latency: Span::ZERO,
                departs_at_once: completes_at_once,
                receive_overhead: Span::ZERO,
                completes_at_once,
                protocol: None,
                hosts,
                wire_bytes: 0,
            });
        }
        let route = self.fabric.route(hosts.0, hosts.1, &mut self.flows)?;
        let route_latency = self.fabric.terms(&route, now).latency;
        if let Some(transfer) = self.plan_on_cluster((from, to), bytes, mode, route_latency) {
            return Ok(transfer);
        }
        let model = &self.fabric.model;
        let completes_at_once = mode.completes_at_once(bytes, model.eager_limit);
        let wire_bytes = bytes.saturating_add(model.envelope_bytes);
        let mut latency = Span::from_seconds(route_latency * model.latency_factors.at(wire_bytes));
        if let Some(jitter) = self.jitter.as_mut().filter(|_| hosts.0 != hosts.1) {
            latency += jitter.draw(from);
        }
        let envelope_delay = match route.varies {
            true => {
                self.flows
                    .up_from(self.fabric.hops(&route), now + latency)?
                    - now
            }
            false => latency,
        };
        Ok(Transfer {
            envelope_delay: if model.envelope_travels {
                envelope_delay
            } else {
                Span::ZERO
            },
            latency,
            departs_at_once: model.departs_at_once(bytes, mode),
            receive_overhead: match completes_at_once {
                true => self.overhead(to, bytes, |overheads| &overheads.receive),
                false => Span::ZERO,
            },
            completes_at_once,
            protocol: None,
            hosts,
            wire_bytes,
        })
    }

    /// A lower bound on the time of any message between `process` and another of the
    /// first `processes`.
    pub fn least_delay(&mut self, process: ProcessId, processes: usize) -> Span {
        let (here, factor) = (self.host_of(process), self.model().latency_factors.least());
        let others = (0..processes as u32).map(ProcessId);
        let delays = others.filter(|other| *other != process).map(|other| {
            let there = self.hosts.host_of(other);
            let (out, back) = (
                self.fabric.least_latency(here, there),
                self.fabric.least_latency(there, here),
            );
            (self.least_cluster_trip(process, other, out.min(back)))
                .unwrap_or_else(|| Span::from_seconds(out.min(back) * factor))
        });
        delays.min().unwrap_or(Span::ZERO)
    }

    /// Starts a transfer whose latency has passed. True if it is over at once.
    pub fn start_flow(&mut self, now: Moment, transfer: &Transfer, token: u64) -> bool {
        if self.is_free {
            return true;
        }
        if let Some(protocol) = &transfer.protocol {
            self.start_on_cluster(now, transfer, protocol, token);
            return false;
        }
        let Transfer {
            hosts: (from, to),
            wire_bytes,
            ..
        } = *transfer;
        let route = self
            .fabric
            .route(from, to, &mut self.flows)
            .expect("the plan found this route");
        self.fabric.count(&route, wire_bytes);
        let hops = self.fabric.hops(&route);
        // As in SimGrid, not even the window slows a message whose route has no link.
        if !route.has_links() {
            return true;
        }
        if wire_bytes == 0 && (!route.varies || self.flows.up_from(hops, now) == Ok(now)) {
            return true;
        }
        // The factor applies after sharing, so it divides the work and does not change the shares.
        let work = wire_bytes as f64 / self.fabric.model.bandwidth_factors.at(wire_bytes);
        let departure = Moment(now.0.saturating_sub(transfer.latency.0));
        let terms = self.fabric.terms(&route, departure);
        let demand = Demand {
            work,
            weight: terms.weight,
            cap: terms.cap,
        };
        self.flows.start(now, hops, route.varies, demand, token);
        false
    }

    /// The delay of a computation, or `None` if `advance` will report its end.
    pub fn compute(
        &mut self,
        now: Moment,
        process: ProcessId,
        work: Work,
        token: u64,
    ) -> Option<Span> {
        let processor = self.hosts.processor(self.platform(), process);
        let measured = self.hosts.measured_seconds(self.platform(), process, work);
        let Some(resource) = processor.cores else {
            return Some(match work {
                Work::OnMachine(measured) => measured.scaled(processor.pace),
                _ => Span::from_seconds(measured * processor.pace),
            });
        };
        let demand = Demand {
            work: measured * processor.pace,
            weight: 1.0,
            cap: f64::INFINITY,
        };
        self.flows.start(
            now,
            &[Hop {
                resource,
                load: 1.0,
            }],
            true,
            demand,
            token,
        );
        None
    }

    /// The rank's share of its host's cores, if those are given.
    pub fn cores_of(&self, process: ProcessId) -> Option<f64> {
        self.hosts.processor(self.platform(), process).share
    }

    /// The factor from measured to simulated time, if it never changes.
    pub fn steady_pace(&self, process: ProcessId) -> Option<f64> {
        let processor = self.hosts.processor(self.platform(), process);
        processor.cores.is_none().then_some(processor.pace)
    }

    /// When a flow next ends, or a link that carries one next changes. The shares are recomputed
    /// here, once for all the flows that have started since the last call.
    pub fn next_event(&mut self) -> Option<Moment> {
        self.flows.next_event()
    }

    /// Moves to `now`, the time of the next event, and appends the tokens that end then.
    pub fn advance(&mut self, now: Moment, finished: &mut Vec<u64>) {
        self.flows.advance(now, finished);
    }

    /// Set once a flow needs a link or a host that stays down for ever. No event follows then.
    pub fn failure(&self) -> Option<NetworkError> {
        self.flows.failure()
    }

    /// Whether any transfer or computation is sharing a resource.
    pub fn has_flows(&self) -> bool {
        self.flows.has_flows()
    }

    pub fn link_usage(&self) -> Vec<LinkUsage> {
        self.fabric.usage()
    }

    /// As `link_usage`, but with each link's mean bandwidth until `end`, after disturbances.
    pub fn link_usage_until(&self, end: Moment) -> Vec<LinkUsage> {
        let links = self.link_usage().into_iter();
        (links.zip(self.fabric.mean_bandwidths(end)))
            .map(|(link, bandwidth)| LinkUsage { bandwidth, ..link })
            .collect()
    }

    /// The links from one process to another, as indices into `link_usage`.
    pub fn route_links(&self, from: ProcessId, to: ProcessId) -> Result<Vec<usize>, NetworkError> {
        self.fabric.used_links(self.host_of(from), self.host_of(to))
    }

    fn overhead(
        &self,
        process: ProcessId,
        bytes: u64,
        kind: impl Fn(&Overheads) -> &Option<Overhead>,
    ) -> Span {
        let host = self.platform().host(self.host_of(process));
        let table = kind(&host.overheads)
            .as_ref()
            .or(kind(&self.model().overheads).as_ref());
        (table.filter(|_| !self.is_free)).map_or(Span::ZERO, |table| table.at(bytes))
    }
}
