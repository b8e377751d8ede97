//! `MPI_Comm_join`: two processes of one job find each other through a socket of the program's.

use std::io;
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use smpi_mpi_core::ProcessId;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::object::Membership;

use super::job_mark;
use crate::prelude::*;

/// The job's mark, the process, and the context that it proposes.
type Greeting = [[u8; 8]; 3];

pub fn comm_join(daemon: &'static Daemon, fd: i32, result: Out<Option<Comm>>) -> Result<()> {
    ensure!(fd >= 0, Arg, "fd is {fd}, but must be a connected socket");
    // SAFETY: the standard obliges the caller to keep the socket open during the call.
    let socket = unsafe { BorrowedFd::borrow_raw(fd) };
    let me = daemon.identity().process;
    let ours = [job_mark(daemon), me.0.into(), daemon.mint_context().0];
    let theirs = daemon.step_outside(|| greet(socket, ours.map(u64::to_le_bytes)));
    let theirs = theirs.map_err(|cause| {
        ErrorClass::Other.because(format!("cannot talk over the socket {fd}: {cause}"))
    })?;
    let [job, peer, context] = theirs.map(u64::from_le_bytes);
    if job != ours[0] {
        // The standard's answer when the socket is intact but no communicator can be made.
        tracing::warn!("MPI_Comm_join gives MPI_COMM_NULL: the other end is in another job");
        result.set(None);
        return Ok(());
    }
    let alone = |process| Group::consecutive(process, 1);
    let membership = Membership::intra(alone(me), me).expect("a process is in its own group");
    let membership = membership.facing(alone(ProcessId(peer as u32)))?;
    let context = ContextId(context.max(ours[2]));
    let comm = Comm::new(daemon, context, membership, Blame::nobody().errhandler());
    // The socket's bytes took no simulated time.
    comm.allgather(vec![0])?;
    result.set(Some(comm));
    Ok(())
}

fn greet(socket: BorrowedFd, ours: Greeting) -> io::Result<Greeting> {
    let mut theirs = Greeting::default();
    let (outgoing, incoming) = (ours.as_flattened(), theirs.as_flattened_mut());
    move_all(socket, PollFlags::OUT, |done| {
        send(socket, &outgoing[done..], SendFlags::NOSIGNAL)
    })?;
    move_all(socket, PollFlags::IN, |done| {
        recv(socket, &mut incoming[done..], RecvFlags::empty()).map(|(bytes, _)| bytes)
    })?;
    Ok(theirs)
}

/// The program may have made its socket nonblocking.
fn move_all(
    socket: BorrowedFd,
    readiness: PollFlags,
    mut step: impl FnMut(usize) -> Result<usize, Errno>,
) -> io::Result<()> {
    let mut done = 0;
    while done < size_of::<Greeting>() {
        match step(done) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(bytes) => done += bytes,
            Err(Errno::AGAIN | Errno::INTR) => {
                // The next step reports whatever has gone wrong.
                poll(&mut [PollFd::new(&socket, readiness)], None).ok();
            }
            Err(cause) => return Err(cause.into()),
        }
    }
    Ok(())
}
