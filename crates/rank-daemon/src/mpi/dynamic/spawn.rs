//! Starting more processes, which form a world of their own.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::{Access, access};
use smpi_mpi_core::comm::Membership;
use smpi_mpi_core::registry::{Party, Program, RegistryReply, RegistryRequest, Spawn};
use smpi_mpi_core::{ErrorClass, Group, ProcessId, Result, ensure};

use crate::Daemon;
use crate::mpi::lifecycle::{daemon, enter};
use crate::mpi::{Caching, Comm, Errhandler, Info, lock};

/// For one call: as many as the launcher starts at first.
const MAX_CHILDREN: usize = 100_000;

/// A program to start.
pub struct Command {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// How many processes run it.
    pub count: u32,
    pub hints: Info,
}

enum Parent {
    NotAskedFor,
    Connected(Comm),
    Freed,
}

static PARENT: Mutex<Parent> = Mutex::new(Parent::NotAskedFor);

impl Comm {
    /// Collective: starts processes, and gives the intercommunicator to them. `commands` is called
    /// only at the root.
    pub fn spawn(
        &self,
        root: usize,
        commands: impl FnOnce() -> Result<Vec<Command>>,
    ) -> Result<Self> {
        let _call = enter("MPI_Comm_spawn")?;
        self.link(root, |parents| {
            let commands = commands()?;
            let count = commands.iter().map(|command| command.count as usize).sum();
            ensure!(
                (1..=MAX_CHILDREN).contains(&count),
                Arg,
                "maxprocs is {count} in all, but must be from 1 to {MAX_CHILDREN}"
            );
            let programs = commands.into_iter().map(locate).collect::<Result<_>>()?;
            start(self.daemon(), Spawn { parents, programs }, count)
        })
    }

    /// The intercommunicator to those who spawned this process. `None` if nobody did, or if it has
    /// been freed or disconnected.
    pub fn parent() -> Result<Option<Self>> {
        let _call = enter("MPI_Comm_get_parent")?;
        let (daemon, mut parent) = (daemon()?, lock(&PARENT));
        let identity = daemon.identity();
        if let (Parent::NotAskedFor, Some(parents)) = (&*parent, &identity.parents) {
            let world = Membership::intra(identity.world.clone(), identity.process);
            let world = world.expect("a process is in its own world");
            let membership = world.with_remote(parents.group.clone())?;
            let comm = Self::new(daemon, parents.context, membership, Errhandler::Fatal);
            comm.set_name("MPI_COMM_PARENT");
            *parent = Parent::Connected(comm);
        }
        Ok(match &*parent {
            Parent::Connected(comm) => Some(comm.clone()),
            Parent::NotAskedFor | Parent::Freed => None,
        })
    }
}

pub fn forget_if_parent(freed: &Comm) {
    let mut parent = lock(&PARENT);
    if matches!(&*parent, Parent::Connected(comm) if comm == freed) {
        *parent = Parent::Freed;
    }
}

fn start(daemon: &Daemon, spawn: Spawn, count: usize) -> Result<Party> {
    ensure!(
        daemon.identity().job.is_some(),
        Spawn,
        "only a program that smpi-launch has started can spawn"
    );
    let context = spawn.parents.context;
    let group = match daemon.ask_registry(RegistryRequest::Spawn(spawn)) {
        RegistryReply::Number(first) => Group::consecutive(ProcessId(first as u32), count),
        RegistryReply::Refused(cause) => return Err(ErrorClass::Spawn.because(cause)),
        other => unreachable!("the reply to a spawn is a number, not {other:?}"),
    };
    // A round trip to each child accounts for the order to start and its confirmation.
    let round_trip = |child| daemon.access(child, context, (&[], Vec::new()), 0, false, false);
    let requests: Vec<_> = group.iter().map(round_trip).collect();
    daemon.wait_all(&requests);
    requests.into_iter().for_each(|id| daemon.abandon(id));
    Ok(Party { group, context })
}

/// Looks in the folders of the `path` hint, on `PATH`, in the children's directory, then in ours.
fn locate(command: Command) -> Result<Program> {
    let Command {
        program: command,
        arguments,
        count,
        hints,
    } = command;
    let here = env::current_dir().map_err(|cause| {
        ErrorClass::Spawn.because(format!("cannot find the working directory: {cause}"))
    })?;
    let directory = clean(&here.join(hints.get("wdir").unwrap_or_default()));
    ensure!(
        directory.is_dir(),
        Spawn,
        "wdir is {}, which is no directory",
        directory.display()
    );
    let bare = !command.as_bytes().contains(&b'/');
    let search_path = env::var_os("PATH").filter(|_| bare);
    let lists = [hints.get("path").map(OsStr::new), search_path.as_deref()];
    let listed = lists.into_iter().flatten().flat_map(env::split_paths);
    let file = (listed.chain([directory.clone(), here.clone()]))
        .map(|folder| clean(&here.join(folder).join(&command)))
        .find(|file| file.is_file() && access(file, Access::EXEC_OK).is_ok());
    let missing = || ErrorClass::Spawn.because(format!("there is no program {command:?} to run"));
    Ok(Program {
        count,
        command: file.ok_or_else(missing)?.into(),
        arguments,
        directory: directory.into(),
        variables: variables(&hints)?,
    })
}

/// Reads Open MPI's hint `env`, or its newer name: one `NAME=VALUE` on each line. A bare name
/// passes on the root's value.
fn variables(hints: &Info) -> Result<Vec<(OsString, OsString)>> {
    let lists = ["env", "PMIX_ENVAR"].map(|key| hints.get(key).unwrap_or_default());
    let mut variables = Vec::new();
    for line in lists.iter().flat_map(|list| list.lines()) {
        match line.split_once('=') {
            Some(("", _)) => {
                let cause = format!("the hint env has the line {line:?}, which names no variable");
                return Err(ErrorClass::Spawn.because(cause));
            }
            Some((name, value)) => variables.push((name.trim().into(), value.into())),
            None => {
                variables.extend(env::var_os(line.trim()).map(|value| (line.trim().into(), value)))
            }
        }
    }
    Ok(variables)
}

fn clean(path: &Path) -> PathBuf {
    path.components().collect()
}
