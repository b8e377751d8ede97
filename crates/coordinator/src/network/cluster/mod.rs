//! The cluster model: what a message costs on a real machine, from that machine's own figures.
//!
//! A message waits its turn in a queue of its rank's, leaves as a flow that shares links with other
//! ranks' flows, and arrives a trip later. The timeline keeps the queues and the handshakes.

mod costs;
mod figures;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::collective::LocalWork;
use smpi_mpi_core::message::SendMode;
use smpi_mpi_core::time::{Moment, Span};

use self::costs::{ChannelModel, Costs};
pub use self::figures::{Channel, ClusterFigures, Curve, Progress};
use super::flows::{Flows, Resource};
use super::profile::Variation;
use super::solver::{Capacity, Demand, Hop, ResourceId};
use super::{Network, NetworkError, Transfer};

/// Which of a cluster's channels joins two ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Network,
    Socket,
    Node,
}

/// What the cluster model adds to a [`Transfer`].
#[derive(Clone, Copy, Debug)]
pub struct Protocol {
    pub reach: Reach,
    /// Each trip of the handshake, or of a synchronous send's acknowledgement.
    pub control_trip: Span,
    pub rdma: bool,
    pub send_buffer: u64,
    ends: (ProcessId, ProcessId),
    rank_time: f64,
    host_time: f64,
}

/// What the ranks of one host share. Each offers one second of service in each second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Shared {
    Sending,
    Receiving,
    BothDirections,
    Memory { socket: u32 },
    SocketLink,
}

pub(super) struct Cluster {
    figures: ClusterFigures,
    /// In the order of [`Reach`].
    channels: [ChannelModel; 3],
    resources: FxHashMap<(u32, Shared), ResourceId>,
    /// For each host behind a traffic shaper: the bytes that may pass at once, and since when its
    /// link has been saving more.
    credits: FxHashMap<u32, (f64, Moment)>,
}

impl Cluster {
    pub fn new(figures: ClusterFigures) -> Self {
        let between_sockets = figures.between_sockets.as_ref().unwrap_or(&figures.node);
        Self {
            channels: [&figures.network, &figures.node, between_sockets]
                .map(|channel| ChannelModel::new(channel.clone(), figures.copy_bandwidth)),
            figures,
            resources: FxHashMap::default(),
            credits: FxHashMap::default(),
        }
    }

    pub fn channel(&self, reach: Reach) -> &Channel {
        &self.channels[reach as usize].channel
    }

    /// Ranks take a send below this for complete, so no channel may use a lower limit.
    pub fn least_eager_limit(&self, shares_hosts: bool) -> u64 {
        let used = &self.channels[..if shares_hosts { 3 } else { 1 }];
        let limits = used.iter().map(|model| model.channel.eager_limit);
        limits.min().unwrap_or_default()
    }

    fn hop(&mut self, host: u32, shared: Shared, load: f64, flows: &mut Flows) -> Hop {
        let resource = *self.resources.entry((host, shared)).or_insert_with(|| {
            let multiples = Capacity {
                total: 1.0,
                per_flow: f64::INFINITY,
            };
            let resource = Resource {
                nominal: 1.0,
                multiples,
            };
            flows.add(resource, Variation::default(), String::new)
        });
        Hop { resource, load }
    }

    /// How long the message takes to leave, once it has spent what the shaper has saved.
    fn spend_burst(&mut self, now: Moment, host: u32, time: f64) -> f64 {
        let channel = &self.figures.network;
        if channel.burst == 0 {
            return time;
        }
        let burst = channel.burst as f64;
        let (credit, idle_since) = self.credits.entry(host).or_insert((burst, now));
        *credit = (*credit + (now - *idle_since).seconds() * channel.bandwidth).min(burst);
        let left = channel.shortened_by_burst(time, *credit);
        *credit = (*credit - (time - left) * channel.bandwidth).max(0.0);
        *idle_since = now.max(*idle_since) + Span::from_seconds(left);
        left
    }
}

impl Network {
    /// Whether handshakes and the rounds of collectives wait for their rank to be in an MPI call.
    pub fn progresses_only_in_calls(&self) -> bool {
        (self.cluster.as_ref()).is_some_and(|cluster| cluster.figures.progress == Progress::InCalls)
    }

    /// The CPU time for copying and reducing so many bytes.
    pub fn local_work(&self, LocalWork { copied, reduced }: LocalWork) -> Span {
        self.cluster.as_ref().map_or(Span::ZERO, |cluster| {
            let figures = &cluster.figures;
            let copying = copied as f64 / figures.copy_bandwidth;
            Span::from_seconds(copying + reduced as f64 / figures.reduce_bandwidth)
        })
    }

    fn socket_of(&self, cluster: &Cluster, process: ProcessId) -> u32 {
        let ranks = self.hosts.ranks_per_slot();
        (u64::from(process.0 % ranks) * u64::from(cluster.figures.sockets) / u64::from(ranks))
            as u32
    }

    fn reach(&self, cluster: &Cluster, from: ProcessId, to: ProcessId) -> Reach {
        if self.host_of(from) != self.host_of(to) {
            Reach::Network
        } else if self.socket_of(cluster, from) == self.socket_of(cluster, to) {
            Reach::Socket
        } else {
            Reach::Node
        }
    }

    /// `None` under another model.
    pub(super) fn cluster_costs(
        &self,
        from: ProcessId,
        to: ProcessId,
        bytes: u64,
    ) -> Option<(Reach, Costs)> {
        let cluster = self.cluster.as_ref()?;
        let reach = self.reach(cluster, from, to);
        Some((reach, cluster.channels[reach as usize].costs(bytes)))
    }

    /// `None` under another model.
    pub(super) fn plan_on_cluster(
        &mut self,
        (from, to): (ProcessId, ProcessId),
        bytes: u64,
        mode: SendMode,
        route_latency: f64,
    ) -> Option<Transfer> {
        let (reach, costs) = self.cluster_costs(from, to, bytes)?;
        let channel = &self.cluster.as_ref()?.channels[reach as usize].channel;
        let (eager_limit, rdma) = (channel.eager_limit.max(self.eager_limit()), channel.rdma);
        let send_buffer = channel.send_buffer;
        let mut further = Span::ZERO;
        if reach == Reach::Network {
            further = Span::from_seconds((route_latency - channel.latency).max(0.0));
            further += self
                .jitter
                .as_mut()
                .map_or(Span::ZERO, |jitter| jitter.draw(from));
        }
        Some(Transfer {
            envelope_delay: Span::ZERO,
            latency: Span::from_seconds(costs.trip) + further,
            departs_at_once: bytes < eager_limit,
            completes_at_once: mode.completes_at_once(bytes, eager_limit),
            receive_overhead: Span::from_seconds(costs.receive_overhead),
            protocol: Some(Protocol {
                reach,
                control_trip: Span::from_seconds(costs.handshake_trip) + further,
                rdma,
                send_buffer,
                ends: (from, to),
                rank_time: costs.rank_time,
                host_time: costs.host_time,
            }),
            hosts: (self.host_of(from), self.host_of(to)),
            wire_bytes: bytes,
        })
    }

    /// What setting a flag in shared memory costs for each rank that watches it.
    pub fn flag_overhead(&self) -> Span {
        let node = |cluster: &Cluster| cluster.channels[Reach::Socket as usize].flag_overhead();
        Span::from_seconds(self.cluster.as_ref().map_or(0.0, node))
    }

    /// Changes the plan of a message that is part of a collective.
    pub fn plan_in_collective(&self, transfer: &mut Transfer, is_flag: bool) {
        let (Some(cluster), Some(protocol)) = (&self.cluster, transfer.protocol) else {
            return;
        };
        if is_flag {
            *transfer = Transfer {
                latency: Span::from_seconds(cluster.channels[protocol.reach as usize].flag_trip()),
                departs_at_once: true,
                completes_at_once: true,
                receive_overhead: Span::ZERO,
                protocol: None,
                ..*transfer
            };
        } else if protocol.rdma && protocol.reach == Reach::Network {
            // The card reads from the collective's buffer, which the next round may overwrite.
            transfer.completes_at_once = false;
        }
    }

    /// When a control message arrives that leaves now, which is later if a link is down.
    pub fn control_arrival(
        &mut self,
        now: Moment,
        from: ProcessId,
        to: ProcessId,
        trip: Span,
    ) -> Result<Moment, NetworkError> {
        let route = self
            .fabric
            .route(self.host_of(from), self.host_of(to), &mut self.flows)?;
        match route.varies {
            true => Ok(self.flows.up_from(self.fabric.hops(&route), now)? + trip),
            false => Ok(now + trip),
        }
    }

    /// A lower bound on any trip between two ranks whose route has this latency. `None` under
    /// another model.
    pub(super) fn least_cluster_trip(
        &self,
        from: ProcessId,
        to: ProcessId,
        route_latency: f64,
    ) -> Option<Span> {
        let cluster = self.cluster.as_ref()?;
        let reach = self.reach(cluster, from, to);
        let model = &cluster.channels[reach as usize];
        let further = match reach {
            Reach::Network => (route_latency - model.channel.latency).max(0.0),
            _ => 0.0,
        };
        Some(Span::from_seconds(model.least_trip()) + Span::from_seconds(further))
    }

    /// Starts the flow of a message that has reached the head of its queue.
    pub(super) fn start_on_cluster(
        &mut self,
        now: Moment,
        transfer: &Transfer,
        protocol: &Protocol,
        token: u64,
    ) {
        let (from, to) = transfer.hosts;
        let route =
            (self.fabric.route(from, to, &mut self.flows)).expect("the plan found this route");
        self.fabric.count(&route, transfer.wire_bytes);
        let socket =
            (self.cluster.as_ref()).map_or(0, |cluster| self.socket_of(cluster, protocol.ends.1));
        let (cluster, flows) = (
            self.cluster.as_mut().expect("it made the plan"),
            &mut self.flows,
        );

        // An empty message still takes its turn, so it counts as one byte.
        let size = transfer.wire_bytes.max(1) as f64;
        let (host_load, mut time) = (protocol.host_time / size, protocol.rank_time);
        let mut hops = SmallVec::<[Hop; 12]>::new();
        match protocol.reach {
            Reach::Network => {
                hops.extend_from_slice(self.fabric.hops(&route));
                let Channel {
                    bandwidth,
                    duplex_bandwidth,
                    ..
                } = cluster.figures.network;
                // Otherwise the host's link is the limit, and another resource would only cost time.
                if host_load * bandwidth > 1.0 + 1e-9 {
                    hops.push(cluster.hop(from, Shared::Sending, host_load, flows));
                    hops.push(cluster.hop(to, Shared::Receiving, host_load, flows));
                }
                for host in [from, to]
                    .into_iter()
                    .filter(|_| duplex_bandwidth.is_finite())
                {
                    hops.push(cluster.hop(
                        host,
                        Shared::BothDirections,
                        1.0 / duplex_bandwidth,
                        flows,
                    ));
                }
                time = cluster.spend_burst(now, from, time);
            }
            Reach::Socket | Reach::Node => {
                let ClusterFigures {
                    sockets,
                    node,
                    between_sockets,
                    ..
                } = &cluster.figures;
                let has_link = protocol.reach == Reach::Node && between_sockets.is_some();
                let load = if has_link {
                    1.0 / node.bandwidth
                } else {
                    host_load
                } * f64::from(*sockets);
                hops.push(cluster.hop(to, Shared::Memory { socket }, load, flows));
                if has_link {
                    hops.push(cluster.hop(to, Shared::SocketLink, host_load, flows));
                }
            }
        }
        let rank_time = protocol.rank_time.max(f64::MIN_POSITIVE);
        let demand = Demand {
            work: size * (time / rank_time).max(f64::EPSILON),
            weight: 1.0,
            cap: size / rank_time,
        };
        let varies = route.varies && protocol.reach == Reach::Network;
        flows.start(now, &hops, varies, demand, token);
    }
}
