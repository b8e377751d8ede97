//! The coordinator's end of every rank's connection.

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use bytes::Bytes;
use smpi_coordinator::timeline::Timeline;
use smpi_mpi_core::journal::{Answer, Notice, Outcome};
use smpi_mpi_core::registry::{Party, RegistryReply, SpawnedWorld};
use smpi_mpi_core::{Group, ProcessId};
use smpi_proto::Event;
use smpi_proto::frames::{Directory, Listing, ToCoordinator, ToRank, Welcome};
use tokio::sync::mpsc::UnboundedSender;

use super::connections::Connections;
use super::doubts::Doubts;
use super::driver::Driver;
use super::{ServiceConfig, ServiceEvent, Shared};

const PUBLISH_INTERVAL: Duration = Duration::from_millis(50);

struct Member {
    app_number: u32,
    address: Option<SocketAddr>,
}

pub(super) struct Server {
    connections: Connections,
    events: UnboundedSender<ServiceEvent>,
    shared: Arc<Shared>,
    members: Vec<Member>,
    universe_size: Option<u32>,
    /// The processes of the worlds that have been welcomed.
    directory: Directory,
    /// The worlds after those, each with its parents and the number of ranks that have not joined.
    starting: VecDeque<(Group, Option<Party>, usize)>,
    /// How many ranks have joined on each machine. `None` where crowding does no harm.
    ranks_on: Option<BTreeMap<IpAddr, u32>>,
    driver: Driver,
    doubts: Doubts,
    epoch: Option<Duration>,
    failed: bool,
}

impl Server {
    pub fn new(
        config: ServiceConfig,
        connections: Connections,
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
        if let Some(polls) = config.polls_before_skip {
            driver.set_polls_before_skip(polls);
        }
        if let Some(outputs) = config.outputs {
            driver.observe(outputs);
        }
        let world = Group::consecutive(ProcessId(0), members.len());
        Self {
            starting: [(world, None, members.len())].into(),
            connections,
            events,
            shared,
            members,
            universe_size: config.universe_size,
            directory: Directory::default(),
            ranks_on: (!config.is_precise).then(BTreeMap::new),
            driver,
            doubts: Doubts::default(),
            epoch: None,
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
            .publish(self.doubts.qualify(self.driver.final_totals()));
        self.driver.into_observed().filter(|_| !crashed)
    }

    fn serve(&mut self) {
        let mut next_publication: Option<Instant> = None;
        while !self.shared.stop.is_requested() {
            let deadline = self.driver.deadline().filter(|_| !self.failed);
            let deadline = deadline.into_iter().chain(next_publication).min();
            (self.connections).exchange(deadline, !self.starting.is_empty());
            while let Some(event) = self.connections.poll_event() {
                self.handle(event);
            }
            if !self.directory.is_empty() && !self.failed {
                self.advance();
            }
            let now = Instant::now();
            if now >= *next_publication.get_or_insert(now + PUBLISH_INTERVAL) {
                next_publication = None;
                self.shared.publish(self.driver.totals());
            }
        }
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
            ToCoordinator::Join {
                address,
                cores,
                pid,
            } => {
                self.report(ServiceEvent::Joined(process, pid));
                self.note_cores(address.ip(), cores);
                self.join(process, address)
            }
            ToCoordinator::Journal {
                entries,
                unprompted,
                outside,
            } => self.driver.submit(process, entries, unprompted, outside),
            ToCoordinator::Tally(tally) => self.driver.add_tally(tally),
            ToCoordinator::OwnSockets(sockets) => self.doubts.add_sockets(process, sockets),
            ToCoordinator::Nondeterminism(cause) => self.doubts.add(process, cause),
            ToCoordinator::Mistake(mistake) => self.driver.add_mistake(process, mistake),
            ToCoordinator::Crash(callers) => {
                self.report(ServiceEvent::Crashed(process, callers));
                self.send(process, &ToRank::AbortNoted);
            }
            ToCoordinator::Abort { code, cause, site } => {
                self.report(ServiceEvent::Aborted {
                    process,
                    code,
                    cause,
                    site,
                });
                self.send(process, &ToRank::AbortNoted);
            }
        }
    }

    fn note_cores(&mut self, machine: IpAddr, cores: u32) {
        if let Some(ranks_on) = self.ranks_on.as_mut().filter(|_| self.directory.is_empty()) {
            let ranks = ranks_on.entry(machine).or_default();
            *ranks += 1;
            if *ranks > cores {
                self.driver.note_crowding();
            }
        }
    }

    fn join(&mut self, process: ProcessId, address: SocketAddr) {
        tracing::debug!("rank {process} has joined from {address}");
        let is_new = self.members[process.index()]
            .address
            .replace(address)
            .is_none();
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
        let news = newcomers.encode();
        self.directory.append(newcomers);
        self.connections.adapt_to(&self.directory);
        let whole = self.directory.encode();
        for process in Group::consecutive(ProcessId(0), known).iter() {
            (self.connections).send(process, &ToRank::Directory, news.clone());
        }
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
            (self.connections).send(process, &ToRank::Directory, whole.clone());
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
        let go_on = || !self.shared.stop.is_requested();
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
        self.connections.send(to, frame, Bytes::new());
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
