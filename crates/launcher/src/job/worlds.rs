//! The command and the variables of each process, in the first `MPI_COMM_WORLD` and in spawned ones.

use std::collections::HashMap;

use smpi_coordinator::network::{Folding, Scenario};
use smpi_mpi_core::group::ProcessId;
use smpi_rank_daemon::folding;

use super::rendezvous::Addresses;
use crate::agent::protocol::Program;
use crate::options::{App, Options};
use crate::service;

// Our own names, then those of Hydra and Open MPI. Scripts and libraries read them to learn that
// they run in parallel. The variables that lead to a PMI server are left out, since there is none.
const RANK: &[&str] = &["SMPI_RANK", "PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK"];
const SIZE: &[&str] = &["SMPI_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"];
const LOCAL_RANK: &[&str] = &["MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK"];
const LOCAL_SIZE: &[&str] = &["MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"];
/// Like the local rank, but it also counts the processes of earlier worlds.
const NODE_RANK: &[&str] = &["OMPI_COMM_WORLD_NODE_RANK"];
/// Open MPI's `mpirun` refuses to run where this is set, so it is set only for a given size.
const UNIVERSE_SIZE: &[&str] = &["OMPI_UNIVERSE_SIZE"];

pub struct Worlds<'a> {
    options: &'a Options,
    addresses: &'a Addresses,
    /// For each process, the program on the command line that it runs or was spawned from.
    apps: Vec<&'a App>,
    /// How many processes have been started on each host.
    started: HashMap<String, usize>,
    /// The value of [`folding::VARIABLE`], if it has one.
    folding: Option<String>,
}

impl<'a> Worlds<'a> {
    pub fn new(options: &'a Options, addresses: &'a Addresses) -> Self {
        let ranks_of = |app: &'a App| std::iter::repeat_n(app, app.ranks);
        Self {
            options,
            addresses,
            apps: options.apps.iter().flat_map(ranks_of).collect(),
            started: HashMap::new(),
            folding: None,
        }
    }

    /// The processes that the command line asks for.
    pub fn first(&mut self, scenario: Option<&Scenario>) -> Vec<(ProcessId, Program)> {
        self.folding = scenario.and_then(|scenario| match scenario.folding {
            Folding::Never => Some(folding::NEVER.into()),
            Folding::WhereAsked => None,
            Folding::From(bytes) => Some(bytes.to_string()),
        });
        let programs: Vec<_> = self.apps.iter().map(|app| app.program.clone()).collect();
        let host = |rank| {
            let network = &scenario?.network;
            Some(network.host_name(network.host_of(ProcessId(rank))))
        };
        let hosts = (0..programs.len() as u32).map(host).collect();
        self.number(ProcessId(0), programs, hosts)
    }

    /// The children get their parent's variables and wrapper.
    pub fn spawn(
        &mut self,
        parent: ProcessId,
        first: ProcessId,
        requests: Vec<service::Program>,
        simulated_hosts: Vec<Option<String>>,
    ) -> Vec<(ProcessId, Program)> {
        let app = self.apps[parent.index()];
        let copies = |request: service::Program| {
            let mut words = [&app.wrapper[..], &[request.command], &request.arguments].concat();
            let mut program = Program {
                path: words.remove(0),
                arguments: words,
                directory: request.directory.clone(),
                ..app.program.clone()
            };
            program.variables.push(("PWD".into(), request.directory));
            program.variables.extend(request.variables);
            std::iter::repeat_n(program, request.count as usize)
        };
        let programs: Vec<_> = requests.into_iter().flat_map(copies).collect();
        self.apps.resize(first.index() + programs.len(), app);
        self.number(first, programs, simulated_hosts)
    }

    /// Numbers the processes of one world, and gives each the variables that state its place.
    fn number(
        &mut self,
        first: ProcessId,
        programs: Vec<Program>,
        simulated_hosts: Vec<Option<String>>,
    ) -> Vec<(ProcessId, Program)> {
        let mut world: Vec<_> = (first.0..).map(ProcessId).zip(programs).collect();
        let mut ranks_by_host = HashMap::<_, Vec<_>>::new();
        for (rank, host) in simulated_hosts.into_iter().enumerate() {
            // Without a simulation the real machine counts, as it does for `MPI_COMM_TYPE_SHARED`.
            let machine = self.options.placement.machine_of(world[rank].0);
            let host = host.unwrap_or_else(|| self.addresses.machines[machine].to_string());
            ranks_by_host.entry(host).or_default().push(rank);
        }
        let size = world.len();
        let universe = (self.options.universe_size).map(|size| (UNIVERSE_SIZE, size as usize));
        for (host, ranks) in ranks_by_host {
            let started = self.started.entry(host).or_default();
            for (local_rank, &rank) in ranks.iter().enumerate() {
                let place = [
                    (RANK, rank),
                    (SIZE, size),
                    (LOCAL_RANK, local_rank),
                    (LOCAL_SIZE, ranks.len()),
                    (NODE_RANK, *started + local_rank),
                ];
                let folding = self
                    .folding
                    .iter()
                    .map(|value| (folding::VARIABLE.into(), value.into()));
                world[rank].1.variables.extend(folding);
                for (names, value) in place.into_iter().chain(universe) {
                    let variable = |name: &&str| (name.into(), value.to_string().into());
                    world[rank].1.variables.extend(names.iter().map(variable));
                }
            }
            *started += ranks.len();
        }
        world
    }
}
