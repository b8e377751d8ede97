//! The coordinator's end of every rank's connection.

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use smpi_mpi_core::journal::{Answer, Notice, Outcome};
use smpi_mpi_core::registry::Ruling;
use smpi_mpi_core::{Group, ProcessId};
use smpi_proto::frames::{Listing, ToCoordinator, ToRank, Welcome};
use smpi_proto::{Endpoint, Event};
use tokio::sync::mpsc::UnboundedSender;

use super::clockwork::Clockwork;
use super::{ServiceConfig, ServiceEvent, Shared};

const PUBLISH_INTERVAL: Duration = Duration::from_millis(50);

struct Member {
    app_number: u32,
    address: Option<SocketAddr>,
}

pub(super) struct Server {
    endpoint: Endpoint<ToCoordinator>,
    events: UnboundedSender<ServiceEvent>,
    shared: Arc<Shared>,
    members: Vec<Member>,
    joined: usize,
    clockwork: Clockwork,
    failed: bool,
}

impl Server {
    pub fn new(
        config: ServiceConfig,
        endpoint: Endpoint<ToCoordinator>,
        events: UnboundedSender<ServiceEvent>,
        shared: Arc<Shared>,
    ) -> Self {
        let members: Vec<Member> = config
            .app_numbers
            .iter()
            .map(|&app_number| Member {
                app_number,
                address: None,
            })
            .collect();
        let clockwork = Clockwork::new(config.scenario, config.pacing, members.len());
        Self {
            endpoint,
            events,
            shared,
            members,
            joined: 0,
            clockwork,
            failed: false,
        }
    }

    pub fn run(mut self) {
        if catch_unwind(AssertUnwindSafe(|| self.serve())).is_err() {
            self.report(ServiceEvent::Failed(
                "the coordinator has crashed, which is a bug in smpi".to_owned(),
            ));
        }
        self.shared.publish(self.clockwork.totals());
    }

    fn serve(&mut self) {
        let mut published = Instant::now();
        while self.wait() {
            let now = Instant::now();
            self.endpoint.receive(now);
            self.endpoint.handle_timeouts(now);
            while let Some(event) = self.endpoint.poll_event() {
                self.handle(event);
            }
            if self.joined == self.members.len() && !self.failed {
                self.advance();
            }
            self.endpoint.flush(Instant::now());
            if now - published > PUBLISH_INTERVAL {
                published = now;
                self.shared.publish(self.clockwork.totals());
            }
        }
    }

    /// False when the service is to stop.
    fn wait(&self) -> bool {
        let deadline = self
            .endpoint
            .deadline()
            .into_iter()
            .chain(self.clockwork.deadline().filter(|_| !self.failed))
            .min();
        let timeout =
            deadline.and_then(|deadline| Timespec::try_from(deadline - Instant::now()).ok());
        let mut sources = [
            PollFd::new(&self.shared.stop, PollFlags::IN),
            PollFd::new(&self.endpoint, PollFlags::IN),
        ];
        poll(&mut sources, timeout.as_ref()).is_err() || sources[0].revents().is_empty()
    }

    fn handle(&mut self, event: Event<ToCoordinator>) {
        let (process, frame) = match event {
            Event::Frame { from, message, .. } if from.index() < self.members.len() => {
                (from, message)
            }
            Event::Frame { from, .. } => {
                return self.fail(format!(
                    "a process claims to be rank {from}, which this job does not have"
                ));
            }
            Event::Lost { peer, cause } => {
                return self.fail(format!("the connection to rank {peer} is lost: {cause}"));
            }
        };
        match frame {
            ToCoordinator::Join(address) => self.join(process, address),
            ToCoordinator::Journal {
                entries,
                forthcoming,
            } => self.clockwork.submit(process, entries, forthcoming),
            ToCoordinator::Traffic { messages, bytes } => {
                self.clockwork.add_traffic(messages, bytes)
            }
            ToCoordinator::Abort { code, cause } => {
                self.report(ServiceEvent::Aborted {
                    process,
                    code,
                    cause,
                });
                self.send(process, &ToRank::AbortNoted);
            }
        }
    }

    fn join(&mut self, process: ProcessId, address: SocketAddr) {
        tracing::debug!("rank {process} has joined from {address}");
        self.joined += usize::from(
            self.members[process.index()]
                .address
                .replace(address)
                .is_none(),
        );
        self.report(ServiceEvent::Joined(process));
        if self.joined < self.members.len() {
            return;
        }
        let world = Group::consecutive(ProcessId(0), self.members.len());
        let listing = |process: ProcessId| {
            let address = self.members[process.index()].address?;
            Some(Listing {
                address,
                host: self.clockwork.host_of(process, address.ip()),
            })
        };
        let directory = ToRank::Directory(world.iter().filter_map(listing).collect());
        for process in world.iter() {
            let (host_name, settings) = self.clockwork.introduce(process);
            let welcome = Welcome {
                world: world.clone(),
                app_number: self.members[process.index()].app_number,
                host_name,
                settings,
            };
            self.send(process, &directory);
            self.send(process, &ToRank::Welcome(Box::new(welcome)));
        }
    }

    fn advance(&mut self) {
        if let Err(cause) = self.clockwork.advance() {
            self.fail(cause);
        }
        while let Some((process, notice)) = self.clockwork.poll_notice() {
            if matches!(
                notice,
                Notice::Answer(Answer {
                    outcome: Outcome::Ruling(Ruling::Finalized),
                    ..
                })
            ) {
                self.report(ServiceEvent::Finalized(process));
            }
            self.send(process, &ToRank::Notice(notice));
        }
    }

    fn send(&mut self, to: ProcessId, frame: &ToRank) {
        self.endpoint.send(to, None, frame, Bytes::new());
    }

    fn fail(&mut self, cause: String) {
        if !std::mem::replace(&mut self.failed, true) {
            self.report(ServiceEvent::Failed(cause));
        }
    }

    fn report(&self, event: ServiceEvent) {
        // The launcher stops listening once it has its verdict.
        let _ = self.events.send(event);
    }
}
