//! The coordinator's ways to the ranks: shared memory on its own machine, and QUIC to the others.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytes::Bytes;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use smpi_mpi_core::ProcessId;
use smpi_proto::frames::{COORDINATOR, Directory, ToCoordinator, ToRank};
use smpi_proto::shm::{Bell, SharedEndpoint, Streams, Urgency};
use smpi_proto::{Event, QuicTransport, Role, Spinner, Transport, bind_udp};

use super::ServiceConfig;

pub(super) struct Connections {
    quic: QuicTransport<ToCoordinator>,
    shared: Option<SharedEndpoint>,
    streams: Streams<ToCoordinator>,
    /// A rank has spoken over QUIC.
    has_remote_ranks: bool,
    spinner: Spinner,
    stop: Arc<Stop>,
}

/// Ends the coordinator's wait for good, from another thread.
pub(super) struct Stop {
    is_requested: AtomicBool,
    event: OwnedFd,
    bell: Option<Bell>,
}

impl Stop {
    pub fn request(&self) {
        self.is_requested.store(true, Ordering::SeqCst);
        // Writing to an eventfd fails only when its count overflows.
        _ = rustix::io::write(&self.event, &1u64.to_ne_bytes());
        _ = self.bell.as_ref().map(Bell::ring);
    }

    pub fn is_requested(&self) -> bool {
        self.is_requested.load(Ordering::SeqCst)
    }
}

impl Connections {
    pub fn open(config: &ServiceConfig) -> Result<Self> {
        let socket = bind_udp(config.bind, config.ports.clone())
            .context("cannot open the coordinator's socket")?;
        let quic = QuicTransport::new(socket, &config.credentials, COORDINATOR, Role::Server)?;
        let shared = (config.segment.clone())
            .map(|segment| SharedEndpoint::attach(segment, COORDINATOR, quic.address()))
            .transpose()?;
        let stop = Stop {
            is_requested: AtomicBool::new(false),
            event: eventfd(0, EventfdFlags::CLOEXEC)?,
            bell: shared.as_ref().map(|shared| shared.bell().clone()),
        };
        Ok(Self {
            quic,
            shared,
            streams: Streams::default(),
            has_remote_ranks: false,
            spinner: Spinner::default(),
            stop: Arc::new(stop),
        })
    }

    pub fn address(&self) -> std::net::SocketAddr {
        self.quic.address()
    }

    pub fn stop(&self) -> Arc<Stop> {
        self.stop.clone()
    }

    pub fn adapt_to(&mut self, directory: &Directory) {
        self.quic.adapt_to(directory);
    }

    pub fn send(&mut self, to: ProcessId, frame: &ToRank, payload: Bytes) {
        match self.shared.as_mut().filter(|shared| shared.reaches(to)) {
            Some(shared) => shared.send(to, frame, payload, Urgency::Urgent),
            None => self.quic.send(to, None, frame, payload),
        }
    }

    pub fn poll_event(&mut self) -> Option<Event<ToCoordinator>> {
        self.streams.poll_event().or_else(|| {
            let event = self.quic.poll_event();
            self.has_remote_ranks |= event.is_some();
            event
        })
    }

    /// Sends what is queued, waits for input or the deadline, and reads. `is_joining`: some rank has
    /// not shown yet which way it takes.
    pub fn exchange(&mut self, deadline: Option<Instant>, is_joining: bool) {
        let uses_socket = is_joining || self.has_remote_ranks || self.shared.is_none();
        if let Some(shared) = &mut self.shared {
            shared.bell().watch(None);
            shared.flush(|address| self.quic.knock(address));
        }
        if uses_socket {
            self.quic.flush(Instant::now());
        }
        let of_quic = self.quic.deadline().filter(|_| uses_socket);
        if !self.stop.is_requested() {
            self.wait(deadline.into_iter().chain(of_quic).min(), uses_socket);
        }
        if uses_socket {
            let now = Instant::now();
            self.quic.receive(now);
            self.quic.handle_timeouts(now);
        }
        // The bell stays watched, since nothing need wake a coordinator that is busy.
        if let Some(shared) = &mut self.shared {
            shared.receive(|from, bytes| self.streams.feed(from, bytes));
        }
    }

    fn wait(&mut self, deadline: Option<Instant>, uses_socket: bool) {
        let bell = self.stop.bell.as_ref();
        let mut sources = [
            PollFd::new(&self.stop.event, PollFlags::IN),
            PollFd::new(&self.quic, PollFlags::IN),
        ];
        self.spinner.wait(|may_block| {
            let left = deadline.map(|deadline| deadline - Instant::now());
            if left == Some(Duration::ZERO) || bell.is_some_and(Bell::has_rung) {
                return Some(());
            }
            match bell {
                Some(bell) if !uses_socket => return may_block.then(|| bell.sleep(left)),
                Some(bell) if may_block => {
                    bell.set_doorbell(Urgency::Ordinary);
                    if bell.stop_watching() {
                        return Some(());
                    }
                }
                _ => {}
            }
            let timeout = left
                .filter(|_| may_block)
                .or((!may_block).then_some(Duration::ZERO));
            let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
            (poll(&mut sources, timeout.as_ref()) != Ok(0)).then_some(())
        });
    }
}
