//! Ordered frames to and from any process of the job, over QUIC connections made on first use.
//!
//! This drives quinn's state machine directly, on the caller's thread, which costs half as much
//! per message as going through an async runtime.

mod connection;
mod credentials;
mod on_demand;
mod socket;
mod timers;

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Instant;

use bytes::{Bytes, BytesMut};
use quinn::{ConnectionError, Side};
use quinn_proto::{ConnectionHandle, DatagramEvent, Incoming};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde::de::DeserializeOwned;
use smpi_mpi_core::ProcessId;

use self::connection::Link;
pub use self::credentials::{Credentials, SERVER_NAME};
pub use self::on_demand::OnDemand;
use self::socket::Socket;
pub use self::socket::bind_udp;
pub use self::timers::TIMER_HORIZON;
use self::timers::Timers;
use crate::directory::Directory;
use crate::stream::{self, Item};
use crate::transport::{Event, Transport};
use crate::{Error, clock};

/// Connections have no idle timeout, so past this many that have not proved who they are, the
/// oldest is dropped.
const MAX_UNIDENTIFIED: usize = 4096;
/// Bounds one call's work, so that a flood of datagrams cannot keep the owner from its frames.
const MAX_BATCHES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Accepts one connection from each process.
    Server,
    /// Only dials.
    Client,
    /// Dials and accepts.
    Peer,
}

#[derive(Default)]
struct Peer {
    address: Option<SocketAddr>,
    dialled: Option<ConnectionHandle>,
    /// The first connection that came up. Keeping to it keeps the frames in order.
    chosen: Option<ConnectionHandle>,
    queue: VecDeque<Bytes>,
}

pub struct QuicTransport<In> {
    name: ProcessId,
    role: Role,
    address: SocketAddr,
    socket: Socket,
    quic: quinn_proto::Endpoint,
    client: Option<quinn::ClientConfig>,
    links: FxHashMap<ConnectionHandle, Box<Link<In>>>,
    peers: FxHashMap<ProcessId, Peer>,
    dialled: FxHashSet<SocketAddr>,
    unidentified: VecDeque<ConnectionHandle>,
    to_drive: Vec<ConnectionHandle>,
    timers: Timers,
    events: VecDeque<Event<In>>,
    datagrams: Vec<(SocketAddr, BytesMut)>,
    items: Vec<Item<In>>,
    packets: Vec<u8>,
}

impl<In: DeserializeOwned> QuicTransport<In> {
    pub fn new(
        socket: UdpSocket,
        credentials: &Credentials,
        name: ProcessId,
        role: Role,
    ) -> Result<Self, Error> {
        let address = socket.local_addr()?;
        let transport = connection::transport_config(address.ip().is_loopback());
        let mut server = (role != Role::Client)
            .then(|| credentials.server_config())
            .transpose()?;
        let mut client = (role != Role::Server)
            .then(|| credentials.client_config())
            .transpose()?;
        server
            .as_mut()
            .map(|server| server.transport_config(transport.clone()));
        client.as_mut().map(|client| {
            client
                .transport_config(transport)
                .initial_dst_cid_provider(Arc::new(connection::random_connection_id))
        });
        Ok(Self {
            name,
            role,
            address,
            socket: Socket::new(socket)?,
            quic: quinn_proto::Endpoint::new(
                Arc::new(connection::endpoint_config()),
                server.map(Arc::new),
                true,
                None,
            ),
            client,
            links: FxHashMap::default(),
            peers: FxHashMap::default(),
            dialled: FxHashSet::default(),
            unidentified: VecDeque::new(),
            to_drive: Vec::new(),
            timers: Timers::default(),
            events: VecDeque::new(),
            datagrams: Vec::new(),
            items: Vec::new(),
            packets: Vec::new(),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Wakes whoever waits for the transport at that address.
    pub fn knock(&self, address: SocketAddr) {
        socket::knock(self.as_fd(), address);
    }

    fn mark_for_driving(&mut self, handle: ConnectionHandle) {
        if self
            .links
            .get_mut(&handle)
            .is_some_and(|link| !std::mem::replace(&mut link.needs_driving, true))
        {
            self.to_drive.push(handle);
        }
    }

    fn add_link(&mut self, handle: ConnectionHandle, link: Link<In>) {
        self.links.insert(handle, Box::new(link));
        self.mark_for_driving(handle);
    }

    fn close_link(&mut self, now: Instant, handle: ConnectionHandle, reason: &str) {
        if let Some(link) = self.links.get_mut(&handle) {
            link.connection
                .close(now, 0u32.into(), reason.to_owned().into());
            self.mark_for_driving(handle);
        }
    }

    fn dial(&mut self, to: ProcessId) {
        let peer = self.peers.entry(to).or_default();
        let (Some(address), Some(client)) = (peer.address, &self.client) else {
            return;
        };
        tracing::debug!("dialling {address}");
        match self
            .quic
            .connect(clock::now(), client.clone(), address, SERVER_NAME)
        {
            Ok((handle, connection)) => {
                peer.dialled = Some(handle);
                self.dialled.insert(address);
                self.add_link(handle, Link::new(connection, Some(to)));
            }
            Err(error) => self.events.push_back(Event::Lost {
                peer: to,
                cause: error.to_string(),
            }),
        }
    }

    fn accept(&mut self, now: Instant, incoming: Incoming) {
        // When both sides dial at once, the connection from the lower address is kept, which saves a handshake.
        let remote = incoming.remote_address();
        if self.address < remote && self.dialled.contains(&remote) {
            return self.quic.ignore(incoming);
        }
        match self.quic.accept(incoming, now, &mut self.packets, None) {
            Ok((handle, connection)) => {
                self.add_link(handle, Link::new(connection, None));
                self.unidentified.push_back(handle);
                if self.unidentified.len() > MAX_UNIDENTIFIED
                    && let Some(oldest) = self.unidentified.pop_front()
                {
                    self.links.remove(&oldest);
                    self.timers.remove(oldest);
                    self.quic
                        .handle_event(oldest, quinn_proto::EndpointEvent::drained());
                }
            }
            Err(error) => error
                .response
                .iter()
                .for_each(|transmit| self.socket.send(transmit, &self.packets)),
        }
    }

    /// Turns what a connection has received into events.
    fn read_events(&mut self, now: Instant, handle: ConnectionHandle) {
        while let Some(event) = self
            .links
            .get_mut(&handle)
            .and_then(|link| link.connection.poll())
        {
            match event {
                quinn_proto::Event::Connected => self.handle_connected(now, handle),
                quinn_proto::Event::ConnectionLost { reason } => self.handle_lost(handle, &reason),
                _ => {}
            }
        }
        let Some(link) = self
            .links
            .get_mut(&handle)
            .filter(|link| !link.connection.is_handshaking())
        else {
            return;
        };
        let mut items = std::mem::take(&mut self.items);
        let (read, mut sender) = (link.read(&mut items), link.peer);
        for item in items.drain(..) {
            match (item, sender) {
                (Item::Greeting(name), None) => sender = self.handle_greeting(now, handle, name),
                (Item::Frame(message, payload), Some(from)) => {
                    self.events.push_back(Event::Frame {
                        from,
                        message,
                        payload,
                    })
                }
                _ => {}
            }
        }
        self.items = items;
        if let Err(error) = read {
            self.close_link(now, handle, &error.to_string());
            self.events.extend(sender.map(|peer| Event::Lost {
                peer,
                cause: error.to_string(),
            }));
        }
    }

    fn handle_connected(&mut self, now: Instant, handle: ConnectionHandle) {
        let link = &self.links[&handle];
        if let (Side::Client, Some(peer)) = (link.connection.side(), link.peer) {
            self.choose(now, peer, handle);
        }
    }

    fn handle_greeting(
        &mut self,
        now: Instant,
        handle: ConnectionHandle,
        name: ProcessId,
    ) -> Option<ProcessId> {
        if self.role == Role::Server
            && self
                .peers
                .get(&name)
                .is_some_and(|peer| peer.chosen.is_some())
        {
            self.close_link(now, handle, &Error::Joined(name).to_string());
            return None;
        }
        self.unidentified.retain(|other| *other != handle);
        self.links.get_mut(&handle)?.peer = Some(name);
        self.choose(now, name, handle);
        Some(name)
    }

    fn choose(&mut self, now: Instant, name: ProcessId, handle: ConnectionHandle) {
        let peer = self.peers.entry(name).or_default();
        if peer.chosen.is_none() {
            peer.chosen = Some(handle);
            peer.queue.push_front(stream::greeting(self.name));
            // No greeting has gone out on the connection that we dialled, so the peer cannot be relying on it.
            if let Some(dialled) = peer.dialled.take().filter(|dialled| *dialled != handle) {
                self.close_link(now, dialled, "connected already");
            }
        }
    }

    fn handle_lost(&mut self, handle: ConnectionHandle, reason: &ConnectionError) {
        tracing::debug!("a connection is lost: {reason}");
        let Some(name) = self.links[&handle].peer else {
            return;
        };
        if self
            .peers
            .get(&name)
            .is_some_and(|peer| peer.chosen.or(peer.dialled) == Some(handle))
        {
            let cause = match reason {
                ConnectionError::ApplicationClosed(close) => {
                    String::from_utf8_lossy(&close.reason).into_owned()
                }
                other => other.to_string(),
            };
            self.events.push_back(Event::Lost { peer: name, cause });
        }
    }

    fn drive(&mut self, now: Instant, handle: ConnectionHandle) {
        let Some(link) = self.links.get_mut(&handle) else {
            return;
        };
        link.needs_driving = false;
        if let Some(peer) = link
            .peer
            .and_then(|name| self.peers.get_mut(&name))
            .filter(|peer| peer.chosen == Some(handle))
        {
            link.write(&mut peer.queue);
        }
        while let Some(event) = link.connection.poll_endpoint_events() {
            if let Some(reply) = self.quic.handle_event(handle, event) {
                link.connection.handle_event(reply);
            }
        }
        if link.connection.is_drained() {
            self.links.remove(&handle);
            self.timers.remove(handle);
            return self.unidentified.retain(|other| *other != handle);
        }
        let batch = self.socket.max_segments().min(connection::MAX_BATCH);
        self.packets.clear();
        while let Some(transmit) = link.connection.poll_transmit(now, batch, &mut self.packets) {
            self.socket.send(&transmit, &self.packets);
            self.packets.clear();
        }
        self.timers.set(handle, link.connection.poll_timeout(), now);
    }
}

impl<In: DeserializeOwned> Transport for QuicTransport<In> {
    type Incoming = In;

    fn send(
        &mut self,
        to: ProcessId,
        address: Option<SocketAddr>,
        message: &impl Serialize,
        payload: Bytes,
    ) {
        let peer = self.peers.entry(to).or_default();
        stream::encode(message, payload, &mut peer.queue);
        peer.address = peer.address.or(address);
        match (peer.chosen, peer.dialled) {
            (Some(handle), _) => self.mark_for_driving(handle),
            (None, None) => self.dial(to),
            (None, Some(_)) => {}
        }
    }

    fn receive(&mut self, now: Instant) -> bool {
        let mut datagrams = std::mem::take(&mut self.datagrams);
        let drained = (0..MAX_BATCHES).any(|_| !self.socket.receive(&mut datagrams));
        for (remote, datagram) in datagrams.drain(..) {
            self.packets.clear();
            match self
                .quic
                .handle(now, remote, None, None, datagram, &mut self.packets)
            {
                Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                    if let Some(link) = self.links.get_mut(&handle) {
                        link.connection.handle_event(event);
                        self.mark_for_driving(handle);
                    }
                }
                Some(DatagramEvent::NewConnection(incoming)) => self.accept(now, incoming),
                Some(DatagramEvent::Response(transmit)) => {
                    self.socket.send(&transmit, &self.packets)
                }
                None => {}
            }
        }
        self.datagrams = datagrams;
        // Nothing is sent yet, so that acknowledgements can ride on the owner's replies.
        for index in 0..self.to_drive.len() {
            self.read_events(now, self.to_drive[index]);
        }
        !drained
    }

    fn poll_event(&mut self) -> Option<Event<In>> {
        self.events.pop_front()
    }

    fn adapt_to(&mut self, directory: &Directory) {
        self.timers.slack = timers::slack_for(directory);
    }

    fn deadline(&self) -> Option<Instant> {
        self.timers.deadline()
    }

    fn handle_timeouts(&mut self, now: Instant) {
        while let Some(handle) = self.timers.pop(now) {
            if let Some(link) = self.links.get_mut(&handle) {
                link.connection.handle_timeout(now);
                self.mark_for_driving(handle);
                self.read_events(now, handle);
            }
        }
    }

    fn needs_flush(&self) -> bool {
        !self.to_drive.is_empty()
    }

    fn flush(&mut self, now: Instant) {
        let mut handles = std::mem::take(&mut self.to_drive);
        handles.drain(..).for_each(|handle| self.drive(now, handle));
        self.to_drive = handles;
        self.timers.postpone(now);
    }
}

impl<In> AsFd for QuicTransport<In> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
