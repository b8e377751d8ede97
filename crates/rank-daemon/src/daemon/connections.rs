//! A rank's ways to the coordinator and to its peers, and the choice between them.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::engine::{Outgoing, Payload};
use smpi_proto::frames::{COORDINATOR, Directory, PeerMessage, ToCoordinator, ToNeighbor, ToRank};
use smpi_proto::shm::{Segment, SharedEndpoint, Streams, Urgency};
use smpi_proto::{
    Error, Event, MessageTransport, OnDemand, Pass, Role, Ticket, Transport, bind_udp, clock,
};

use super::abort::give_up;
use super::loans::Loans;
use super::reactor::{Reactor, Ready, Source};
use crate::guest::other_process;

pub(crate) struct Connections {
    coordinator: SocketAddr,
    /// The coordinator has a socket to itself, so that the background thread can listen to it
    /// alone. It is also the doorbell of the shared memory.
    control: OnDemand<ToRank>,
    data: OnDemand<PeerMessage>,
    pub shared: Option<SharedEndpoint>,
    pub loans: Loans,
    shared_control: Streams<ToRank>,
    shared_data: Streams<ToNeighbor>,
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
        let mut control = OnDemand::new(open_socket()?, credentials, process, Role::Client)?;
        let mut data = OnDemand::new(open_socket()?, credentials, process, Role::Peer)?;
        let shared = open_segment(ticket)
            .map(|segment| SharedEndpoint::attach(Arc::new(segment), process, control.address()))
            .transpose()?;
        let reaches_coordinator =
            (shared.as_ref()).is_some_and(|shared| shared.reaches(COORDINATOR));
        if !reaches_coordinator {
            control.set_up()?;
        }
        if shared.is_some() && ticket.transport == MessageTransport::SharedMemory {
            other_process::let_siblings_read();
        } else {
            data.set_up()?;
        }
        reactor.add(&control, Source::Control)?;
        reactor.bell = shared.as_ref().map(|shared| shared.bell().clone());
        Ok(Self {
            coordinator: ticket.coordinator,
            uses_sockets: !reaches_coordinator,
            // A log needs the bytes as they arrive.
            loans: Loans::new(!matches!(ticket.pass, Some(Pass::Logging { .. }))),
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
        let mut newcomers = std::mem::replace(&mut self.known, directory.len())..directory.len();
        if newcomers.any(|index| !self.shares_with(ProcessId(index as u32))) {
            self.set_up_data();
        }
        if let Some(control) = self.control.get_mut() {
            control.adapt_to(directory);
        }
        if let Some(data) = self.data.get_mut() {
            data.adapt_to(directory);
        }
        for outgoing in std::mem::take(&mut self.unlisted) {
            self.send(outgoing, Urgency::Awaited, directory);
        }
    }

    pub fn tell_coordinator(&mut self, frame: &ToCoordinator) {
        match (self.shared.as_mut()).filter(|shared| shared.reaches(COORDINATOR)) {
            Some(shared) => shared.send(COORDINATOR, frame, Bytes::new(), Urgency::Urgent),
            None => (self.control.get_mut().into_iter()).for_each(|quic| {
                quic.send(COORDINATOR, Some(self.coordinator), frame, Bytes::new())
            }),
        }
    }

    pub fn send(&mut self, outgoing: Outgoing, urgency: Urgency, directory: &Directory) {
        let Some(listing) = directory.get(outgoing.to.index()) else {
            return self.unlisted.push(outgoing);
        };
        match (
            self.shares_with(outgoing.to),
            &mut self.shared,
            self.data.get_mut(),
        ) {
            (true, Some(shared), _) => self.loans.send(outgoing, urgency, shared),
            (.., Some(quic)) => quic.send(
                outgoing.to,
                Some(listing.address),
                &outgoing.message,
                outgoing.payload,
            ),
            _ => unreachable!("QUIC is set up once a peer is listed that needs it"),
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

    pub fn poll_peers(&mut self) -> Option<(ProcessId, PeerMessage, Payload)> {
        while let Some((event, shared)) = self.shared_data.poll_event().zip(self.shared.as_mut()) {
            let frame @ (from, ..) = frame_of(event);
            if let Some((message, payload)) = self.loans.receive(frame, shared) {
                return Some((from, message, payload));
            }
        }
        let (from, message, payload) = frame_of(self.data.get_mut()?.poll_event()?);
        Some((from, message, Payload::Here(payload)))
    }

    pub fn poll_coordinator(&mut self) -> Option<Event<ToRank>> {
        (self.shared_control.poll_event()).or_else(|| self.control.get_mut()?.poll_event())
    }

    /// True if the deadline may have moved.
    pub fn flush(&mut self) -> bool {
        if let Some(shared) = self.shared.as_mut().filter(|shared| shared.needs_flush()) {
            shared.flush(|address| self.control.knock(address));
        }
        flush(self.data.get_mut()) | flush(self.control.get_mut()) | self.loans.deadline().is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        let deadlines = [
            self.control.get().and_then(Transport::deadline),
            self.data.get().and_then(Transport::deadline),
            self.loans.deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn read_sockets(&mut self, ready: Ready, now: Instant) {
        if ready.has(Source::Control) {
            self.control.discard_knocks();
        }
        // A spawned process may be heard from before it is listed.
        if ready.has(Source::Data) {
            self.set_up_data();
        }
        if let Some(control) = self.control.get_mut() {
            while ready.has(Source::Control) && control.receive(now) {}
            ready
                .has(Source::Timer)
                .then(|| control.handle_timeouts(now));
        }
        if let Some(data) = self.data.get_mut() {
            while ready.has(Source::Data) && data.receive(now) {
                data.flush(now);
            }
            ready.has(Source::Timer).then(|| data.handle_timeouts(now));
        }
        if let Some(shared) = &mut self.shared {
            self.loans.return_overdue(now, shared);
        }
    }

    fn set_up_data(&mut self) {
        self.uses_sockets = true;
        self.data.set_up().unwrap_or_else(|cause| give_up(cause));
    }

    fn set_doorbell(&self) {
        let least = match self.is_napping {
            true => Urgency::Urgent,
            false => Urgency::Ordinary,
        };
        if let Some(shared) = &self.shared {
            shared.bell().set_doorbell(least);
        }
    }

    fn shares_with(&self, peer: ProcessId) -> bool {
        self.transport == MessageTransport::SharedMemory
            && (self.shared.as_ref()).is_some_and(|shared| shared.reaches(peer))
    }
}

/// False if there was nothing to send.
fn flush(transport: Option<&mut impl Transport>) -> bool {
    let transport = transport.filter(|transport| transport.needs_flush());
    transport
        .map(|transport| transport.flush(clock::now()))
        .is_some()
}

fn frame_of<In>(event: Event<In>) -> (ProcessId, In, Bytes) {
    match event {
        Event::Frame {
            from,
            message,
            payload,
        } => (from, message, payload),
        Event::Lost { peer, cause } => give_up(format_args!(
            "the connection to rank {peer} is lost: {cause}"
        )),
    }
}
