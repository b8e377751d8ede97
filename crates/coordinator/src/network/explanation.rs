//! How the time of one message comes about.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::message::SendMode;
use smpi_mpi_core::time::{Moment, Span};

use super::platform::Path;
use super::{Channel, Network, NetworkError, Reach, Sharing};

pub struct RouteLink {
    pub name: String,
    pub latency: Span,
    pub bandwidth: f64,
    pub sharing: Sharing,
}

/// A blocking standard send at time zero, alone on the network, whose receive is posted.
pub struct Explanation {
    pub links: Vec<RouteLink>,
    /// From the hosts' coordinates, in a Vivaldi zone.
    pub distance_latency: Span,
    pub route_latency: Span,
    pub latency_factor: f64,
    pub wire_bytes: u64,
    /// In bytes per second, before the factor.
    pub rate: f64,
    pub limit: Limit,
    pub bandwidth_factor: f64,
    pub send_overhead: Span,
    pub latency: Span,
    /// From the end of the latency to the arrival, including any wait for a link that is down.
    pub flow: Span,
    pub receive_overhead: Span,
    pub mean_jitter: Option<Span>,
    pub departs_at_once: bool,
    pub cluster: Option<ClusterSteps>,
}

/// Under the cluster model, the latency is a handshake before the flow and a trip after it.
pub struct ClusterSteps {
    pub reach: Reach,
    pub channel: Channel,
    pub handshake: Span,
    pub trip: Span,
}

/// What limits the rate.
pub enum Limit {
    Link {
        name: String,
        load: f64,
    },
    Window(f64),
    /// The route has no link, so the message takes only its latency.
    None,
}

impl Explanation {
    pub fn total(&self) -> Span {
        self.send_overhead + self.latency + self.flow + self.receive_overhead
    }
}

impl Network {
    /// The times come from really sending the message, so they cannot differ from a job's.
    pub fn explain(
        mut self,
        from: ProcessId,
        to: ProcessId,
        bytes: u64,
    ) -> Result<Explanation, NetworkError> {
        let (source, target) = (self.host_of(from), self.host_of(to));
        let mean_jitter = self
            .jitter
            .take()
            .filter(|_| source != target)
            .map(|jitter| jitter.mean());
        let send_overhead = self.send_overhead(from, to, bytes, SendMode::Standard, true);
        let posted = Moment::START + send_overhead;
        let transfer = self.plan_transfer(posted, from, to, bytes, SendMode::Standard)?;
        let handshake = (transfer.protocol.filter(|_| !transfer.departs_at_once))
            .map_or(Span::ZERO, |protocol| protocol.control_trip.times(2));
        let latency = handshake + transfer.latency;
        let start = posted
            + if transfer.protocol.is_some() {
                handshake
            } else {
                latency
            };
        let (mut end, mut finished) = (start, Vec::new());
        if !self.start_flow(start, &transfer, 0) {
            while finished.is_empty() {
                end = self
                    .next_event()
                    .ok_or_else(|| self.failure().unwrap_or(NetworkError::PastEndOfTime))?;
                self.advance(end, &mut finished);
            }
        }

        if end == Moment::END {
            return Err(NetworkError::PastEndOfTime);
        }

        let loads = self.fabric.loads(source, target, &mut self.flows)?;
        let (fabric, mut path) = (&self.fabric, Path::default());
        let (links, model) = (&fabric.platform.links, &fabric.model);
        fabric.platform.route(source, target, &mut path)?;
        let route_latency = path.links.iter().fold(path.distance_latency, |sum, &link| {
            sum + fabric.state(link, posted).0
        });
        let link_limit = |(link, load)| {
            (
                fabric.state(link, start).1 / load,
                Limit::Link {
                    name: links.name(link),
                    load,
                },
            )
        };
        let window_limit = (
            model.window_rate(route_latency),
            Limit::Window(model.window),
        );
        let limits = loads.into_iter().map(link_limit).chain([window_limit]);
        let narrowest = limits.min_by(|a, b| a.0.total_cmp(&b.0));
        let (rate, limit) =
            (narrowest.filter(|_| !path.links.is_empty())).unwrap_or((f64::INFINITY, Limit::None));
        let crossing = |&link| RouteLink {
            name: links.name(link),
            latency: Span::from_seconds(fabric.state(link, posted).0),
            bandwidth: fabric.state(link, start).1,
            sharing: links.spec(link).sharing,
        };
        let cluster = (transfer.protocol.zip(self.cluster.as_ref())).map(|(protocol, cluster)| {
            ClusterSteps {
                reach: protocol.reach,
                channel: cluster.channel(protocol.reach).clone(),
                handshake,
                trip: transfer.latency,
            }
        });
        Ok(Explanation {
            cluster,
            links: path.links.iter().map(crossing).collect(),
            distance_latency: Span::from_seconds(path.distance_latency),
            route_latency: Span::from_seconds(route_latency),
            latency_factor: model.latency_factors.at(transfer.wire_bytes),
            wire_bytes: transfer.wire_bytes,
            rate,
            limit,
            bandwidth_factor: model.bandwidth_factors.at(transfer.wire_bytes),
            send_overhead,
            latency,
            flow: end - start,
            receive_overhead: transfer.receive_overhead,
            mean_jitter,
            departs_at_once: transfer.departs_at_once,
        })
    }
}
