//! A non-blocking UDP socket that sends and receives in batches.

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, BorrowedFd};

use bytes::BytesMut;
use quinn::udp::{self, RecvMeta, UdpSocketState};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{SendFlags, sendto};

/// Linux quietly caps this at `net.core.rmem_max`.
const BUFFER_BYTES: usize = 4 << 20;
/// The kernel merges datagrams from one sender up to this size.
const SLOT_BYTES: usize = 64 << 10;
const SLOTS: usize = 8;
const WAIT_FOR_ROOM: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 10_000_000,
};

/// Binds a free port, in the range if there is one.
pub fn bind_udp(ip: IpAddr, ports: Option<RangeInclusive<u16>>) -> io::Result<UdpSocket> {
    let Some(ports) = ports else {
        return UdpSocket::bind((ip, 0));
    };
    for port in ports.clone() {
        match UdpSocket::bind((ip, port)) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            bound => return bound,
        }
    }
    let cause = format!(
        "no UDP port from {} to {} is free on {ip}",
        ports.start(),
        ports.end()
    );
    Err(io::Error::new(ErrorKind::AddrInUse, cause))
}

/// Sends a byte that is no QUIC packet, and only makes the other socket readable.
pub(super) fn knock(from: BorrowedFd, to: SocketAddr) {
    // Nothing sends it again, so it must not be lost to a full buffer.
    while sendto(from, &[0], SendFlags::DONTWAIT, &to) == Err(Errno::AGAIN) {
        wait_for_room(from);
    }
}

fn wait_for_room(socket: BorrowedFd) {
    let socket = PollFd::from_borrowed_fd(socket, PollFlags::OUT);
    _ = poll(&mut [socket], Some(&WAIT_FOR_ROOM));
}

pub(crate) struct Socket {
    socket: UdpSocket,
    state: UdpSocketState,
    slots: Vec<u8>,
}

impl Socket {
    pub fn new(socket: UdpSocket) -> io::Result<Self> {
        let state = UdpSocketState::new((&socket).into())?;
        state.set_recv_buffer_size((&socket).into(), BUFFER_BYTES)?;
        state.set_send_buffer_size((&socket).into(), BUFFER_BYTES)?;
        Ok(Self {
            socket,
            state,
            slots: vec![0; SLOTS * SLOT_BYTES],
        })
    }

    pub fn max_segments(&self) -> usize {
        self.state.max_gso_segments()
    }

    /// A datagram that cannot be sent counts as lost, and QUIC sends it again.
    pub fn send(&self, transmit: &quinn::Transmit, buffer: &[u8]) {
        let datagrams = udp::Transmit {
            destination: transmit.destination,
            ecn: None,
            contents: &buffer[..transmit.size],
            segment_size: transmit.segment_size,
            src_ip: None,
        };
        let send = || self.state.try_send((&self.socket).into(), &datagrams);
        let sent = send().or_else(|error| match error.kind() {
            ErrorKind::WouldBlock => {
                wait_for_room(self.as_fd());
                send()
            }
            _ => Err(error),
        });
        if let Err(error) = sent {
            tracing::debug!(
                "a datagram to {} was not sent: {error}",
                transmit.destination
            );
        }
    }

    /// Appends one batch of datagrams. True if more may be waiting.
    pub fn receive(&mut self, datagrams: &mut Vec<(SocketAddr, BytesMut)>) -> bool {
        let mut chunks = self.slots.chunks_mut(SLOT_BYTES);
        let mut slots: [IoSliceMut; SLOTS] =
            std::array::from_fn(|_| IoSliceMut::new(chunks.next().unwrap_or_default()));
        let mut metas = [RecvMeta::default(); SLOTS];
        let filled = self
            .state
            .recv((&self.socket).into(), &mut slots, &mut metas)
            .unwrap_or(0);
        for (meta, slot) in metas.iter().zip(&slots).take(filled) {
            if meta.len == 1 {
                continue;
            }
            let mut merged = BytesMut::from(&slot[..meta.len]);
            while merged.len() > meta.stride.max(1) {
                datagrams.push((meta.addr, merged.split_to(meta.stride.max(1))));
            }
            datagrams.push((meta.addr, merged));
        }
        filled == SLOTS
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
