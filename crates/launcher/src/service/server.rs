//! The coordinator's end of every rank's connection.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, UNIX_EPOCH};

use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use smpi_coordinator::timeline::Timeline;
use smpi_mpi_core::journal::{Answer, Notice, Outcome};
use smpi_mpi_core::registry::{Party, RegistryReply, SpawnedWorld};
use smpi_mpi_core::{Group, ProcessId};
use smpi_proto::frames::{Directory, Listing, ToCoordinator, ToRank, Welcome};
use smpi_proto::{Event, Spinner, Transport};
use tokio::sync::mpsc::UnboundedSender;

use super::doubts::Doubts;
use super::driver::Driver;
use super::{ServiceConfig, ServiceEvent, Shared};

const PUBLISH_INTERVAL: Duration = Duration::from_millis(50);

struct Member {
    app_number: u32,
    address: Option<SocketAddr>,
}

pub(super) struct Server<T> {
    transport: T,
    events: UnboundedSender<ServiceEvent>,
    shared: Arc<Shared>,
    members: Vec<Member>,
    universe_size: Option<u32>,
    /// The processes of the worlds that have been welcomed.
    directory: Directory,
    /// The worlds after those, each with its parents and the number of ranks that have not joined.
    starting: VecDeque<(Group, Option<Party>, usize)>,
    driver: Driver,
    doubts: Doubts,
    epoch: Option<Duration>,
    spinner: Spinner,
    failed: bool,
}

impl<T: Transport<Incoming = ToCoordinator>> Server<T> {
    pub fn new(
        config: ServiceConfig,
        transport: T,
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
        let mut driver = Driver::new(config.scenario, config.pacing, members.len());
        if let Some(outputs) = config.outputs {
            driver.observe(outputs);
        }
        let world = Group::consecutive(ProcessId(0), members.len());
        Self {
            starting: [(world, None, members.len())].into(),
            transport,
            events,
            shared,
            members,
            universe_size: config.universe_size,
            directory: Directory::default(),
            driver,
            doubts: Doubts::default(),
            epoch: None,
            spinner: Spinner::default(),
            failed: false,
        }
    }

    /// Returns the timeline, if it is observed and the thread has not panicked.
    pub fn run(mut self) -> Option<Box<Timeline>> {
        let crashed = catch_unwind(AssertUnwindSafe(|| self.serve())).is_err();
        if crashed {
            self.report(ServiceEvent::Failed(
                "the coordinator has crashed, which is a bug in smpi".to_owned(),
            ));
        }
        self.shared
            .publish(self.doubts.qualify(self.driver.totals()));
        self.driver.into_observed().filter(|_| !crashed)
    }

    fn serve(&mut self) {
        let mut published = Instant::now();
        while self.wait() {
            let now = Instant::now();
            self.transport.receive(now);
            self.transport.handle_timeouts(now);
            while let Some(event) = self.transport.poll_event() {
                self.handle(event);
            }
            if !self.directory.is_empty() && !self.failed {
                self.advance();
            }
            self.transport.flush(Instant::now());
            if now - published > PUBLISH_INTERVAL {
                published = now;
                self.shared.publish(self.driver.totals());
            }
        }
    }

    /// False when the service is to stop.
    fn wait(&mut self) -> bool {
        let deadline = self
            .transport
            .deadline()
            .into_iter()
            .chain(self.driver.deadline().filter(|_| !self.failed))
            .min();
        let mut sources = [
            PollFd::new(&self.shared.stop, PollFlags::IN),
            PollFd::new(&self.transport, PollFlags::IN),
        ];
        self.spinner.wait(|may_block| {
            let left = deadline.map(|deadline| deadline - Instant::now());
            let timeout = if may_block {
                left
            } else {
                Some(Duration::ZERO)
            };
            let ready = poll(
                &mut sources,
                timeout
                    .and_then(|timeout| Timespec::try_from(timeout).ok())
                    .as_ref(),
            );
            (ready != Ok(0) || left == Some(Duration::ZERO)).then_some(())
        });
        sources[0].revents().is_empty()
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
                unprompted,
                outside,
            } => self.driver.submit(process, entries, unprompted, outside),
            ToCoordinator::Tally(tally) => self.driver.add_tally(tally),
            ToCoordinator::OwnSockets(sockets) => self.doubts.add_sockets(process, sockets),
            ToCoordinator::Nondeterminism(cause) => self.doubts.add(process, cause),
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
        let is_new = self.members[process.index()]
            .address
            .replace(address)
            .is_none();
        self.report(ServiceEvent::Joined(process));
        if let Some((.., missing)) = self
            .starting
            .iter_mut()
            .find(|(world, ..)| world.contains(process))
        {
            *missing -= usize::from(is_new);
        }
        while let Some((world, parents, _)) =
            self.starting.pop_front_if(|(.., missing)| *missing == 0)
        {
            self.welcome(&world, parents);
        }
    }

    fn welcome(&mut self, world: &Group, parents: Option<Party>) {
        let epoch = *self
            .epoch
            .get_or_insert_with(|| UNIX_EPOCH.elapsed().unwrap_or_default());
        let known = self.directory.len();
        let mut newcomers = Directory::default();
        for process in world.iter() {
            if let Some(address) = self.members[process.index()].address {
                let host = self.driver.host_of(process, address.ip());
                let name = self.driver.host_name(process);
                newcomers.push(Listing { address, host }, name.as_deref());
            }
        }
        self.directory.append(newcomers.clone());
        self.transport.adapt_to(&self.directory);
        let (news, whole) = (
            ToRank::Directory(newcomers),
            ToRank::Directory(self.directory.clone()),
        );
        Group::consecutive(ProcessId(0), known)
            .iter()
            .for_each(|process| self.send(process, &news));
        for process in world.iter() {
            let settings = self.driver.introduce(process);
            let app_number = self.members[process.index()].app_number;
            let welcome = Welcome {
                world: world.clone(),
                parents: parents.clone(),
                epoch,
                app_number,
                universe_size: self.universe_size,
                host_name: self.driver.host_name(process),
                settings,
            };
            self.send(process, &whole);
            self.send(process, &ToRank::Welcome(Box::new(welcome)));
        }
    }

    fn spawn(&mut self, SpawnedWorld { world, spawn }: SpawnedWorld) {
        for (app_number, program) in (0..).zip(&spawn.programs) {
            self.members.extend((0..program.count).map(|_| Member {
                app_number,
                address: None,
            }));
        }
        let leaders = spawn.parents.group.iter().zip(world.iter()).next();
        if let Some((parent, first)) = leaders {
            self.report(ServiceEvent::Spawn {
                parent,
                first,
                programs: spawn.programs,
                hosts: world
                    .iter()
                    .map(|child| self.driver.host_name(child))
                    .collect(),
            });
            self.starting
                .push_back((world.clone(), Some(spawn.parents), world.size()));
        }
    }

    fn advance(&mut self) {
        let go_on = || !self.shared.stopping.load(Ordering::Relaxed);
        if let Err(cause) = self.driver.advance(go_on) {
            self.fail(cause);
        }
        while let Some(spawned) = self.driver.poll_spawned_world() {
            self.spawn(spawned);
        }
        while let Some((process, notice)) = self.driver.poll_notice() {
            if matches!(
                notice,
                Notice::Answer(Answer {
                    outcome: Outcome::RegistryReply(RegistryReply::Finalized),
                    ..
                })
            ) {
                self.report(ServiceEvent::Finalized(process));
            }
            self.send(process, &ToRank::Notice(notice));
        }
    }

    fn send(&mut self, to: ProcessId, frame: &ToRank) {
        self.transport.send(to, None, frame, Bytes::new());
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
