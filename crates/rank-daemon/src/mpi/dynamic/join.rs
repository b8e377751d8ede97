//! `MPI_Comm_join`: two processes of one job find each other through a socket of the program's.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use smpi_mpi_core::comm::Membership;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::{ErrorClass, Group, ProcessId, Result};

use super::job_id;
use crate::guest::observation;
use crate::mpi::lifecycle::{daemon, enter};
use crate::mpi::{Comm, ErrhandlerSlot};

/// The job's id, the process, and the context that it proposes.
type Handshake = [[u8; 8]; 3];

impl Comm {
    /// An intercommunicator with the process at the other end of a connected socket, or `None` if
    /// that is in another job.
    pub fn join(socket: BorrowedFd) -> Result<Option<Self>> {
        let _call = enter("MPI_Comm_join")?;
        let (daemon, fd) = (daemon()?, socket.as_raw_fd());
        observation::forget_socket(fd);
        let me = daemon.identity().process;
        let ours = [job_id(daemon), me.0.into(), daemon.mint_context().0];
        let theirs = daemon.step_outside(|| exchange(socket, ours.map(u64::to_le_bytes)));
        let theirs = theirs.map_err(|cause| {
            ErrorClass::Other.because(format!("cannot talk over the socket {fd}: {cause}"))
        })?;
        let [job, peer, context] = theirs.map(u64::from_le_bytes);
        if job != ours[0] {
            // The standard's answer when the socket is intact but no communicator can be made.
            tracing::warn!("MPI_Comm_join gives MPI_COMM_NULL: the other end is in another job");
            return Ok(None);
        }
        let alone = |process| Group::consecutive(process, 1);
        let membership = Membership::intra(alone(me), me).expect("a process is in its own group");
        let membership = membership.with_remote(alone(ProcessId(peer as u32)))?;
        let context = ContextId(context.max(ours[2]));
        let comm = Self::new(
            daemon,
            context,
            membership,
            ErrhandlerSlot::fallback().get(),
        );
        // The socket's bytes took no simulated time, so this makes each process wait for the other.
        comm.allgather_bytes(vec![0])?;
        Ok(Some(comm))
    }
}

fn exchange(socket: BorrowedFd, ours: Handshake) -> io::Result<Handshake> {
    let mut theirs = Handshake::default();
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
    while done < size_of::<Handshake>() {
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
