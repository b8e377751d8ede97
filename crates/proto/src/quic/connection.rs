//! One QUIC connection, with one stream of frames each way, and its settings.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use quinn::congestion::CubicConfig;
use quinn::{
    AckFrequencyConfig, ConnectionId, ConnectionIdGenerator, Dir, EndpointConfig,
    MtuDiscoveryConfig, StreamId, TransportConfig,
};
use rustix::rand::{GetRandomFlags, getrandom};
use serde::de::DeserializeOwned;
use smpi_mpi_core::ProcessId;

use crate::Error;
use crate::stream::{Decoder, Item};

/// The largest packet of which a full batch still fits in one UDP send.
const LOOPBACK_MTU: u16 = 6500;
pub(crate) const MAX_BATCH: usize = 10;
const CONNECTION_ID_BYTES: usize = 8;

/// quinn's own generators use a thread-local that is gone by the time exit handlers run, and
/// programs call `MPI_Finalize` from those.
struct ConnectionIds;

impl ConnectionIdGenerator for ConnectionIds {
    fn generate_cid(&mut self) -> ConnectionId {
        random_connection_id()
    }

    fn cid_len(&self) -> usize {
        CONNECTION_ID_BYTES
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}

pub(crate) fn random_connection_id() -> ConnectionId {
    let mut id = [0; CONNECTION_ID_BYTES];
    getrandom(&mut id, GetRandomFlags::empty()).expect("the system provides random numbers");
    ConnectionId::new(&id)
}

pub(crate) fn endpoint_config() -> EndpointConfig {
    let mut config = EndpointConfig::default();
    config
        .max_udp_payload_size(LOOPBACK_MTU)
        .expect("the size is within QUIC's bounds");
    config.cid_generator(|| Box::new(ConnectionIds));
    config
}

pub(crate) fn transport_config(loopback: bool) -> Arc<TransportConfig> {
    let mut transport = TransportConfig::default();
    // A rank may compute for hours or sit in a debugger. The launcher notices one that dies.
    transport.max_idle_timeout(None);
    transport
        .max_concurrent_bidi_streams(0u32.into())
        .max_concurrent_uni_streams(1u32.into());
    transport.datagram_receive_buffer_size(None);
    // Waiting for a core counts as round-trip time, and with a small window the pacer then crawls.
    let mut cubic = CubicConfig::default();
    cubic.initial_window(1 << 20);
    transport.congestion_controller_factory(Arc::new(cubic));
    // An acknowledgement that rides on no reply costs as much as a message.
    let mut acknowledgements = AckFrequencyConfig::default();
    acknowledgements.ack_eliciting_threshold(16u32.into());
    transport.ack_frequency_config(Some(acknowledgements));
    if loopback {
        // A full socket buffer can look like a path that drops large packets, so the size recovers
        // soon. Raising the least size instead would pad every handshake to it.
        let mut discovery = MtuDiscoveryConfig::default();
        discovery
            .upper_bound(LOOPBACK_MTU)
            .black_hole_cooldown(Duration::from_millis(100));
        transport
            .initial_mtu(LOOPBACK_MTU)
            .mtu_discovery_config(Some(discovery));
    }
    Arc::new(transport)
}

pub(crate) struct Link<In> {
    pub connection: quinn_proto::Connection,
    /// Known from the start to the side that dials, and from the greeting to the other.
    pub peer: Option<ProcessId>,
    pub needs_driving: bool,
    outgoing: Option<StreamId>,
    incoming: Option<StreamId>,
    decoder: Decoder<In>,
}

impl<In: DeserializeOwned> Link<In> {
    pub fn new(connection: quinn_proto::Connection, peer: Option<ProcessId>) -> Self {
        Self {
            connection,
            peer,
            needs_driving: false,
            outgoing: None,
            incoming: None,
            decoder: Decoder::default(),
        }
    }

    /// Moves as much of the queue into the stream as flow control admits.
    pub fn write(&mut self, queue: &mut VecDeque<Bytes>) {
        self.outgoing = self
            .outgoing
            .or_else(|| self.connection.streams().open(Dir::Uni));
        let Some(stream) = self.outgoing else { return };
        while !queue.is_empty() {
            let Ok(written) = self
                .connection
                .send_stream(stream)
                .write_chunks(queue.as_mut_slices().0)
            else {
                return;
            };
            queue.drain(..written.chunks);
        }
    }

    pub fn read(&mut self, items: &mut Vec<Item<In>>) -> Result<(), Error> {
        self.incoming = self
            .incoming
            .or_else(|| self.connection.streams().accept(Dir::Uni));
        let Some(stream) = self.incoming else {
            return Ok(());
        };
        let mut stream = self.connection.recv_stream(stream);
        let Ok(mut chunks) = stream.read(true) else {
            return Ok(());
        };
        while let Ok(Some(mut chunk)) = chunks.next(usize::MAX) {
            while let Some(item) = self.decoder.next(&mut chunk.bytes)? {
                items.push(item);
            }
        }
        Ok(())
    }
}
