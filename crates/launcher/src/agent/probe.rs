//! Idle QUIC connections that tell whether a machine can still be reached.
//!
//! The ranks' own connections never time out, since a rank may be stopped in a debugger. Probes
//! take the same network paths, but between the launcher and the agents, which always answer. The
//! end that opens a connection sends the heartbeats, and decides when it is lost.

use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use quinn::{Connection, ConnectionError, Endpoint, EndpointConfig, TokioRuntime, TransportConfig};
use smpi_mpi_core::time::Span;
use smpi_proto::{Credentials, SERVER_NAME, bind_udp};
use tokio::task::{AbortHandle, JoinSet};

use super::addresses::source_for;
use super::protocol::Report;

const HEARTBEAT: Duration = Duration::from_millis(250);

/// What a probe watches. The launcher's timeout for a machine is the shortest, so that the launcher,
/// which sees every machine, is the first to report a failure.
#[derive(Clone, Copy)]
pub enum Watched {
    Machine,
    Launcher,
    Peer,
}

impl Watched {
    pub fn timeout(self) -> Duration {
        Duration::from_millis(match self {
            Self::Machine => 6500,
            Self::Launcher => 7000,
            Self::Peer => 7500,
        })
    }
}

/// An endpoint that accepts connections from the job's other probes, and opens some to them.
pub struct Probe {
    endpoint: Endpoint,
    address: SocketAddr,
    client: quinn::ClientConfig,
    answering: AbortHandle,
}

impl Probe {
    /// Skips an address that cannot be bound, such as a tentative one, if another can.
    pub fn open_all(
        credentials: &Credentials,
        addresses: impl Iterator<Item = IpAddr>,
        ports: &Option<RangeInclusive<u16>>,
    ) -> Result<Vec<Self>> {
        let (mut probes, mut failure) = (
            Vec::<Self>::new(),
            anyhow!("it has no route to the launcher (see --interface)"),
        );
        for ip in addresses {
            if probes.iter().all(|probe| probe.address.ip() != ip) {
                match Self::open(credentials, ip, ports.clone()) {
                    Ok(probe) => probes.push(probe),
                    Err(error) => failure = error.context(format!("cannot listen on {ip}")),
                }
            }
        }
        if probes.is_empty() {
            Err(failure)
        } else {
            Ok(probes)
        }
    }

    fn open(
        credentials: &Credentials,
        ip: IpAddr,
        ports: Option<RangeInclusive<u16>>,
    ) -> Result<Self> {
        let mut server = credentials.server_config()?;
        // QUIC uses the shorter idle timeout of the two ends, which must be the client's. The server
        // sends no heartbeats, so that the client hears nothing if either direction fails.
        server.transport_config(transport(2 * Watched::Peer.timeout(), None));
        let socket = bind_udp(ip, ports)?;
        let endpoint = Endpoint::new(
            EndpointConfig::default(),
            Some(server),
            socket,
            Arc::new(TokioRuntime),
        )?;
        let answering = tokio::spawn(answer(endpoint.clone())).abort_handle();
        Ok(Self {
            address: endpoint.local_addr()?,
            client: credentials.client_config()?,
            endpoint,
            answering,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns when contact is lost, or if it cannot be made, and says how.
    pub fn watch(
        &self,
        peer: SocketAddr,
        watched: Watched,
    ) -> impl Future<Output = String> + use<> {
        let (call, limit) = (self.call(peer, watched), Span::from(watched.timeout()));
        async move {
            let Ok(connection) = call.await else {
                return format!("no answer from {peer} within {limit}: is UDP blocked?");
            };
            if connection.closed().await != ConnectionError::TimedOut {
                // The peer has closed the connection. Give it time to report its own reason.
                tokio::time::sleep(watched.timeout()).await;
            }
            format!(
                "lost contact with {peer} for {limit}: it is down, or the network is partitioned or blocks UDP"
            )
        }
    }

    fn call(
        &self,
        peer: SocketAddr,
        watched: Watched,
    ) -> impl Future<Output = Result<Connection>> + use<> {
        let mut client = self.client.clone();
        client.transport_config(transport(watched.timeout(), Some(HEARTBEAT)));
        let endpoint = self.endpoint.clone();
        async move {
            // One handshake backs off exponentially and could miss the end of a partition, so we
            // start a new one every second.
            let mut attempts = JoinSet::new();
            let mut retry = tokio::time::interval(4 * HEARTBEAT);
            let connect = async {
                loop {
                    tokio::select! {
                        _ = retry.tick() => {
                            attempts.spawn(endpoint.connect_with(client.clone(), peer, SERVER_NAME)?);
                        }
                        Some(Ok(Ok(connection))) = attempts.join_next() => return Ok(connection),
                    }
                }
            };
            tokio::time::timeout(watched.timeout(), connect).await?
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.answering.abort();
    }
}

async fn answer(endpoint: Endpoint) {
    let mut callers = JoinSet::new();
    while let Some(incoming) = endpoint.accept().await {
        while callers.try_join_next().is_some() {}
        callers.spawn(async { Ok::<_, ConnectionError>(incoming.await?.closed().await) });
    }
}

fn transport(idle_timeout: Duration, heartbeat: Option<Duration>) -> Arc<TransportConfig> {
    let mut transport = TransportConfig::default();
    transport
        .max_idle_timeout(idle_timeout.try_into().ok())
        .keep_alive_interval(heartbeat);
    transport
        .max_concurrent_bidi_streams(0u8.into())
        .max_concurrent_uni_streams(0u8.into());
    transport
        .mtu_discovery_config(None)
        .datagram_receive_buffer_size(None);
    Arc::new(transport)
}

/// An agent's probes: first of the launcher's candidate addresses, then of the launcher and peers.
#[derive(Default)]
pub struct AgentProbes {
    probes: Vec<Probe>,
    tasks: JoinSet<Result<Option<Report>>>,
}

impl AgentProbes {
    pub fn reach(
        &mut self,
        credentials: &Credentials,
        candidates: &[SocketAddr],
        ports: Option<RangeInclusive<u16>>,
    ) -> Result<()> {
        let sources = candidates
            .iter()
            .filter_map(|&candidate| source_for(candidate).ok());
        self.probes = Probe::open_all(credentials, sources, &ports)?;
        for &launcher in candidates {
            if let Some(probe) = self.position_for(launcher).map(|index| &self.probes[index]) {
                let (call, from) = (probe.call(launcher, Watched::Machine), probe.address);
                self.tasks.spawn(async move {
                    Ok(call.await.ok().map(|_| Report::Reached { launcher, from }))
                });
            }
        }
        // If the network fails now, no further order arrives, so this stage needs its own timeout.
        self.tasks.spawn(async {
            tokio::time::sleep(Watched::Peer.timeout()).await;
            Err(anyhow!("lost contact with the launcher"))
        });
        Ok(())
    }

    pub fn watch(&mut self, launcher: SocketAddr, peers: &[SocketAddr]) -> Result<()> {
        let chosen = self
            .position_for(launcher)
            .context("the route to the launcher has changed")?;
        self.probes = vec![self.probes.swap_remove(chosen)];
        self.tasks = JoinSet::new();
        let lost = self.probes[0].watch(launcher, Watched::Launcher);
        self.tasks
            .spawn(async { Err(anyhow!("cannot reach the launcher: {}", lost.await)) });
        for (peer, &address) in peers.iter().enumerate() {
            let lost = self.probes[0].watch(address, Watched::Peer);
            self.tasks.spawn(async move {
                Ok(Some(Report::PeerLost {
                    peer,
                    cause: lost.await,
                }))
            });
        }
        Ok(())
    }

    /// An error means that the launcher is out of reach. It is cancel safe.
    pub async fn next(&mut self) -> Result<Report> {
        while let Some(outcome) = self.tasks.join_next().await {
            if let Some(report) = outcome?? {
                return Ok(report);
            }
        }
        std::future::pending().await
    }

    fn position_for(&self, launcher: SocketAddr) -> Option<usize> {
        let source = source_for(launcher).ok()?;
        self.probes
            .iter()
            .position(|probe| probe.address.ip() == source)
    }
}
