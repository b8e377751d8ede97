//! A rank's ways to the coordinator and to its peers, and the choice between them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::Outgoing;
use smpi_proto::frames::{COORDINATOR, Directory, PeerMessage, ToCoordinator, ToRank};
use smpi_proto::shm::{Segment, SharedEndpoint, Streams, Urgency};
use smpi_proto::{
    Error, Event, MessageTransport, QuicTransport, Role, Ticket, Transport, bind_udp, clock,
};

use super::reactor::{Reactor, Ready, Source};

pub(crate) struct Connections {
    coordinator: SocketAddr,
    /// The coordinator has a socket to itself, so that the background thread can listen to it
    /// alone. It is also the doorbell of the shared memory.
    control: QuicTransport<ToRank>,
    data: QuicTransport<PeerMessage>,
    shared: Option<SharedEndpoint>,
    shared_control: Streams<ToRank>,
    shared_data: Streams<PeerMessage>,
    transport: MessageTransport,
    /// How many processes [`Self::adapt_to`] has seen, and whether QUIC leads to any of them.
    known: usize,
    uses_sockets: bool,
    /// For spawned processes, until it is known how to reach them.
    unlisted: Vec<Outgoing>,
    is_napping: bool,
}

/// Where it cannot be opened, as in a container of the rank's own, QUIC does the same work.
fn open_segment(ticket: &Ticket) -> Option<Segment> {
    let path = std::env::var_os(Segment::VARIABLE)?;
    let segment = Segment::open(path.as_ref(), ticket.segment)
        .inspect_err(|cause| tracing::info!("there is no shared memory: {cause}"));
    (segment.ok()).filter(|segment| segment.has_room_for(ticket.process))
}

impl Connections {
    pub fn open(ticket: &Ticket, reactor: &mut Reactor) -> Result<Self, Error> {
        let open_socket = || bind_udp(ticket.bind, ticket.ports.clone());
        let (credentials, process) = (&ticket.credentials, ticket.process);
        let control = QuicTransport::new(open_socket()?, credentials, process, Role::Client)?;
        let data = QuicTransport::new(open_socket()?, credentials, process, Role::Peer)?;
        let shared = open_segment(ticket)
            .map(|segment| SharedEndpoint::attach(Arc::new(segment), process, control.address()))
            .transpose()?;
        reactor.add(&control, Source::Control)?;
        reactor.bell = shared.as_ref().map(|shared| shared.bell().clone());
        Ok(Self {
            coordinator: ticket.coordinator,
            uses_sockets: !(shared.as_ref()).is_some_and(|shared| shared.reaches(COORDINATOR)),
            control,
            data,
            shared,
            shared_control: Streams::default(),
            shared_data: Streams::default(),
            transport: ticket.transport,
            known: 0,
            unlisted: Vec::new(),
            is_napping: false,
        })
    }

    pub fn data_address(&self) -> SocketAddr {
        self.data.address()
    }

    pub fn watch_peers(&self, reactor: &Reactor) -> io::Result<()> {
        reactor.add(&self.data, Source::Data)
    }

    /// While the background thread naps, a peer's message does not wake it.
    pub fn set_napping(&mut self, is_napping: bool, reactor: &Reactor) -> io::Result<()> {
        self.is_napping = is_napping;
        self.set_doorbell();
        match is_napping {
            true => reactor.remove_from_background(&self.data),
            false => reactor.add_to_background(&self.data, Source::Data),
        }
    }

    /// Whether a caller that waits must watch more than the shared memory.
    pub fn uses_sockets(&self) -> bool {
        self.uses_sockets
    }

    pub fn adapt_to(&mut self, directory: &Directory) {
        self.control.adapt_to(directory);
        self.data.adapt_to(directory);
        let mut newcomers = std::mem::replace(&mut self.known, directory.len())..directory.len();
        self.uses_sockets |=
            newcomers.any(|index| self.shared_to(ProcessId(index as u32)).is_none());
        for outgoing in std::mem::take(&mut self.unlisted) {
            self.send(outgoing, directory);
        }
    }

    pub fn tell_coordinator(&mut self, frame: &ToCoordinator) {
        match (self.shared.as_mut()).filter(|shared| shared.reaches(COORDINATOR)) {
            Some(shared) => shared.send(COORDINATOR, frame, Bytes::new()),
            None => (self.control).send(COORDINATOR, Some(self.coordinator), frame, Bytes::new()),
        }
    }

    pub fn send(&mut self, outgoing: Outgoing, directory: &Directory) {
        let Some(listing) = directory.get(outgoing.to.index()) else {
            return self.unlisted.push(outgoing);
        };
        let Outgoing {
            to,
            message,
            payload,
        } = outgoing;
        match self.shared_to(to) {
            Some(shared) => shared.send(to, &message, payload),
            None => (self.data).send(to, Some(listing.address), &message, payload),
        }
    }

    pub fn has_shared_input(&self) -> bool {
        self.shared.as_ref().is_some_and(SharedEndpoint::has_input)
    }

    /// Reads the shared memory, and the sockets that are ready.
    pub fn receive(&mut self, ready: Ready) {
        if ready.has_any() {
            self.read_sockets(ready, clock::now());
        }
        self.set_doorbell();
        if let Some(shared) = &mut self.shared {
            shared.receive(|from, bytes| match from {
                COORDINATOR => self.shared_control.feed(from, bytes),
                _ => self.shared_data.feed(from, bytes),
            });
        }
    }

    pub fn poll_peers(&mut self) -> Option<Event<PeerMessage>> {
        (self.shared_data.poll_event()).or_else(|| self.data.poll_event())
    }

    pub fn poll_coordinator(&mut self) -> Option<Event<ToRank>> {
        (self.shared_control.poll_event()).or_else(|| self.control.poll_event())
    }

    /// True if that may have moved the deadline.
    pub fn flush(&mut self) -> bool {
        if let Some(shared) = self.shared.as_mut().filter(|shared| shared.needs_flush()) {
            shared.flush(|address| self.control.knock(address));
        }
        let has_packets = self.data.needs_flush() || self.control.needs_flush();
        if has_packets {
            let now = clock::now();
            self.data.flush(now);
            self.control.flush(now);
        }
        has_packets
    }

    pub fn deadline(&self) -> Option<Instant> {
        let deadlines = [self.control.deadline(), self.data.deadline()];
        deadlines.into_iter().flatten().min()
    }

    fn read_sockets(&mut self, ready: Ready, now: Instant) {
        while ready.has(Source::Control) && self.control.receive(now) {}
        while ready.has(Source::Data) && self.data.receive(now) {
            self.data.flush(now);
        }
        if ready.has(Source::Timer) {
            self.control.handle_timeouts(now);
            self.data.handle_timeouts(now);
        }
    }

    fn set_doorbell(&self) {
        let least = match self.is_napping {
            true => Urgency::Urgent,
            false => Urgency::Any,
        };
        if let Some(shared) = &self.shared {
            shared.bell().set_doorbell(least);
        }
    }

    fn shared_to(&mut self, peer: ProcessId) -> Option<&mut SharedEndpoint> {
        let is_wanted = self.transport == MessageTransport::SharedMemory;
        (self.shared.as_mut()).filter(|shared| is_wanted && shared.reaches(peer))
    }
}
