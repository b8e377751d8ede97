//! Dynamic processes.

use std::ffi::OsString;
use std::iter;
use std::os::fd::BorrowedFd;

use smpi_rank_daemon::mpi::Command;

use super::prelude::*;

pub fn open_port(_: Info, name: TextOut) -> Result<()> {
    name.set(&mpi::open_port()?).map(drop)
}

pub fn close_port(port: String) -> Result<()> {
    mpi::close_port(&port)
}

pub fn publish_name(name: String, _: Info, port: String) -> Result<()> {
    mpi::publish_name(&name, &port)
}

pub fn unpublish_name(name: String, _: Info, port: String) -> Result<()> {
    mpi::unpublish_name(&name, &port)
}

pub fn lookup_name(name: String, _: Info, port: TextOut) -> Result<()> {
    port.set(&mpi::lookup_name(&name)?).map(drop)
}

pub fn comm_accept(
    port: Result<String>,
    _: Ignored,
    root: usize,
    comm: Comm,
    result: Out<Comm>,
) -> Result<()> {
    result.set_null(HandleKind::Comm);
    result.set(comm.accept(root, || port)?);
    Ok(())
}

pub fn comm_connect(
    port: Result<String>,
    hints: Result<Info>,
    root: usize,
    comm: Comm,
    result: Out<Comm>,
) -> Result<()> {
    result.set_null(HandleKind::Comm);
    result.set(comm.connect(root, || Ok((port?, hints?)))?);
    Ok(())
}

pub fn comm_get_parent(result: Out<Option<Comm>>) -> Result<()> {
    result.set(Comm::parent()?);
    Ok(())
}

pub fn comm_join(fd: i32, result: Out<Option<Comm>>) -> Result<()> {
    ensure!(fd >= 0, Arg, "fd is {fd}, but must be a connected socket");
    // SAFETY: the standard obliges the caller to keep the socket open during the call.
    result.set(Comm::join(unsafe { BorrowedFd::borrow_raw(fd) })?);
    Ok(())
}

/// The arguments from `root` on, which both spawn calls share.
pub struct Spawning {
    root: usize,
    comm: Comm,
    result: Out<Option<Comm>>,
    codes: OpenArray<i32>,
}

impl Param for Spawning {
    const WIDTH: usize = 4;

    fn from_args(args: Args) -> Result<Self> {
        Ok(Self {
            root: args.get(0)?,
            comm: args.get(1)?,
            result: args.get(2)?,
            codes: args.get(3)?,
        })
    }
}

impl Spawning {
    /// `commands` decodes the arguments that count only at the root.
    fn run(self, commands: impl FnOnce() -> Result<Vec<Command>>) -> Result<()> {
        let mut asked = 0;
        let spawned = self.comm.spawn(self.root, || {
            commands().inspect(|all| asked = all.iter().map(|command| command.count as usize).sum())
        });
        let (code, count) = match &spawned {
            Ok(children) => (constants::SUCCESS, children.peers().size()),
            Err(error) if error.class == ErrorClass::Spawn => (error.class as i32, asked),
            Err(_) => (constants::SUCCESS, 0),
        };
        self.result.set(spawned.as_ref().ok().cloned());
        if !self.codes.is(constants::ERRCODES_IGNORE) {
            // SAFETY: there is a code for each process that was asked for.
            unsafe { self.codes.with_len(count) }.fill(iter::repeat(code))?;
        }
        spawned.map(drop)
    }
}

pub fn comm_spawn(
    program: Result<OsString>,
    arguments: TextArray,
    count: Result<u32>,
    hints: Result<Info>,
    spawning: Spawning,
) -> Result<()> {
    spawning.run(|| {
        Ok(vec![Command {
            program: program?,
            arguments: arguments.to_vec()?,
            count: count?,
            hints: hints?,
        }])
    })
}

pub fn comm_spawn_multiple(
    count: Result<usize>,
    programs: TextArray,
    arguments: TextArray,
    counts: Array<u32>,
    hints: Array<Info>,
    spawning: Spawning,
) -> Result<()> {
    let command = |(index, program)| {
        Ok(Command {
            program,
            arguments: arguments.of_program(index)?,
            count: counts.get(index)?,
            hints: hints.get(index)?,
        })
    };
    spawning.run(|| {
        count
            .and(programs.to_vec())?
            .into_iter()
            .enumerate()
            .map(command)
            .collect()
    })
}
