//! A QUIC transport that is set up only when it is first needed. Until then it is a bare socket.
//!
//! Setting one up takes a tenth of a rank's start, and shared memory may leave it with nothing to do.

use std::net::{SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::net::{RecvFlags, recv};
use serde::de::DeserializeOwned;
use smpi_mpi_core::ProcessId;

use super::{Credentials, QuicTransport, Role, socket};
use crate::Error;

pub struct OnDemand<In> {
    /// One of the two has the socket.
    bare: Option<UdpSocket>,
    transport: Option<QuicTransport<In>>,
    address: SocketAddr,
    identity: (Credentials, ProcessId, Role),
}

impl<In: DeserializeOwned> OnDemand<In> {
    pub fn new(
        socket: UdpSocket,
        credentials: &Credentials,
        name: ProcessId,
        role: Role,
    ) -> Result<Self, Error> {
        Ok(Self {
            address: socket.local_addr()?,
            bare: Some(socket),
            transport: None,
            identity: (credentials.clone(), name, role),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn get(&self) -> Option<&QuicTransport<In>> {
        self.transport.as_ref()
    }

    pub fn get_mut(&mut self) -> Option<&mut QuicTransport<In>> {
        self.transport.as_mut()
    }

    /// After an error, it is of no more use.
    pub fn set_up(&mut self) -> Result<(), Error> {
        if let Some(socket) = self.bare.take() {
            let (credentials, name, role) = &self.identity;
            self.transport = Some(QuicTransport::new(socket, credentials, *name, *role)?);
        }
        Ok(())
    }

    /// Wakes whoever waits for the socket at that address.
    pub fn knock(&self, address: SocketAddr) {
        socket::knock(self.as_fd(), address);
    }

    /// Empties the socket while it is bare.
    pub fn discard_knocks(&self) {
        if let Some(socket) = &self.bare {
            while recv(socket, &mut [0], RecvFlags::DONTWAIT).is_ok() {}
        }
    }
}

impl<In> AsFd for OnDemand<In> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        let bare = self.bare.as_ref().map(AsFd::as_fd);
        (bare.or(self.transport.as_ref().map(AsFd::as_fd))).expect("a failed set-up ends the job")
    }
}
