//! Starting more processes, which form a world of their own.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{Access, access};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::object::Membership;
use smpi_mpi_core::registry::{Party, Petition, Program, Ruling, Spawn};

use super::Side;
use crate::prelude::*;

/// For one call: as many as the launcher starts at first.
const MAX_CHILDREN: usize = 100_000;

pub fn comm_spawn(
    command: Result<OsString>,
    arguments: TextArray,
    count: Result<u32>,
    hints: Result<Info>,
    side: Side,
    result: Out<Option<Comm>>,
    codes: Array<i32>,
) -> Result<()> {
    let asked = || Ok(vec![(command?, arguments.all()?, count?, hints?)]);
    spawn(&side, asked, &result, &codes)
}

#[expect(clippy::too_many_arguments, reason = "the standard's arguments")]
pub fn comm_spawn_multiple(
    programs: Result<usize>,
    commands: TextArray,
    arguments: TextArray,
    counts: Array<u32>,
    hints: Array<Info>,
    side: Side,
    result: Out<Option<Comm>>,
    codes: Array<i32>,
) -> Result<()> {
    let one = |(index, command)| {
        let arguments = arguments.of_program(index)?;
        Ok((command, arguments, counts.get(index)?, hints.get(index)?))
    };
    let asked = || {
        let commands = commands.first(programs?)?;
        commands.into_iter().enumerate().map(one).collect()
    };
    spawn(&side, asked, &result, &codes)
}

/// A command, its arguments, how many processes run it, and its hints.
type Asked = (OsString, Vec<OsString>, u32, Info);

/// `asked` reads the arguments that count only at the root.
fn spawn(
    side: &Side,
    asked: impl FnOnce() -> Result<Vec<Asked>>,
    result: &Out<Option<Comm>>,
    codes: &Array<i32>,
) -> Result<()> {
    let mut count = 0;
    let linked = side.link(|parents| {
        let asked = asked()?;
        count = asked.iter().map(|(_, _, count, _)| *count as usize).sum();
        ensure!(
            (1..=MAX_CHILDREN).contains(&count),
            Arg,
            "maxprocs is {count} in all, but must be from 1 to {MAX_CHILDREN}"
        );
        let programs = asked.into_iter().map(locate).collect::<Result<_>>()?;
        start(side.comm.daemon(), Spawn { parents, programs }, count)
    });
    let (code, count) = match &linked {
        Ok(children) => (constants::SUCCESS, children.peers().size()),
        Err(error) if error.class == ErrorClass::Spawn => (error.class as i32, count),
        Err(_) => (constants::SUCCESS, 0),
    };
    result.set(linked.as_ref().ok().cloned());
    if !codes.is(constants::ERRCODES_IGNORE) {
        codes.fill(std::iter::repeat_n(code, count))?;
    }
    linked.map(drop)
}

fn start(daemon: &Daemon, spawn: Spawn, count: usize) -> Result<Party> {
    ensure!(
        daemon.identity().job.is_some(),
        Spawn,
        "only a program that smpi-launch has started can spawn"
    );
    let context = spawn.parents.context;
    let group = match daemon.petition(Petition::Spawn(spawn)) {
        Ruling::Number(first) => Group::consecutive(ProcessId(first as u32), count),
        Ruling::Refused(cause) => return Err(ErrorClass::Spawn.because(cause)),
        other => unreachable!("a spawn's ruling is a number, not {other:?}"),
    };
    // A round trip to each child stands for the order to start and the word that it has.
    let round_trip = |child| daemon.access(child, context, (&[], Vec::new()), 0, false);
    let requests: Vec<_> = group.iter().map(round_trip).collect();
    daemon.wait_all(&requests);
    requests.into_iter().for_each(|id| daemon.abandon(id));
    Ok(Party { group, context })
}

/// Looks in the folders of the `path` hint, on `PATH`, in the children's directory, then in ours.
fn locate((command, arguments, count, hints): Asked) -> Result<Program> {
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

pub fn comm_get_parent(daemon: &'static Daemon, result: Out<Handle<Comm>>) -> Result<()> {
    /// Its handle is stale once the program has freed or disconnected it. Another communicator may
    /// then come to have the same handle, but never the same context.
    static PARENT: OnceLock<Handle<Comm>> = OnceLock::new();
    let identity = daemon.identity();
    let Some(Party { group, context }) = identity.parents.clone() else {
        result.set(Handle::NULL);
        return Ok(());
    };
    let world = Membership::intra(identity.world.clone(), identity.process);
    let membership = world
        .expect("a process is in its own world")
        .facing(group)?;
    let handle = *PARENT.get_or_init(|| {
        let parent = Comm::new(daemon, context, membership, Errhandler::Fatal);
        parent.set_name("MPI_COMM_PARENT");
        Handle::new(parent)
    });
    let is_alive = handle.get().is_ok_and(|comm| comm.context() == context);
    result.set(if is_alive { handle } else { Handle::NULL });
    Ok(())
}
