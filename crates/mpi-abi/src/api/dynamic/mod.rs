//! Dynamic processes: spawning, and connecting groups that share no communicator.

mod join;
mod names;
mod port;
mod spawn;

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smpi_mpi_core::one_sided::{close_reply, open_reply};
use smpi_mpi_core::registry::Party;
use smpi_proto::codec;

pub use self::join::comm_join;
pub use self::names::*;
pub use self::port::*;
pub use self::spawn::*;
use crate::prelude::*;

/// The `root` and `comm` arguments: one side of the intercommunicator to come.
pub struct Side {
    root: usize,
    comm: Comm,
}

impl Param for Side {
    const WIDTH: usize = 2;

    fn from_args(args: Args) -> Result<Self> {
        let (root, comm): (usize, Comm) = (args.get(0)?, args.get(1)?);
        comm.membership().ensure_intra()?;
        let size = comm.size();
        ensure!(
            root < size,
            Root,
            "root is {root}, but must be less than {size}"
        );
        Ok(Self { root, comm })
    }
}

impl Side {
    /// Collective. Only the root runs `find`, which is given this side with a fresh context, and
    /// returns the other side with the context that both will use. All get its error.
    fn link(&self, find: impl FnOnce(Party) -> Result<Party>) -> Result<Comm> {
        let Self { root, comm } = self;
        let ours = Party {
            group: comm.group().clone(),
            context: comm.private_copy()?.context(),
        };
        let found = (comm.rank() == *root).then(|| encode_verdict(find(ours)));
        let verdict = comm.broadcast(*root, found.unwrap_or_default())?;
        facing(comm, decode_verdict(&verdict)?)
    }
}

fn facing(local: &Comm, Party { group, context }: Party) -> Result<Comm> {
    let membership = local.membership().facing(group)?;
    let errhandler = local.blame().errhandler();
    Ok(Comm::new(local.daemon(), context, membership, errhandler))
}

fn encode_verdict(verdict: Result<Party>) -> Vec<u8> {
    close_reply(verdict.map(|party| {
        let mut bytes = Vec::new();
        codec::encode(&party, &mut bytes);
        bytes
    }))
}

fn decode_verdict(bytes: &[u8]) -> Result<Party> {
    codec::decode_exactly(open_reply(bytes)?)
        .map_err(|cause| ErrorClass::Intern.because(cause.to_string()))
}

/// Tells this job from others. Its width is fixed, so that port names have the same length in
/// every run.
fn job_mark(daemon: &Daemon) -> u64 {
    let alone = daemon.identity().job.is_none().then(std::process::id);
    FxBuildHasher.hash_one((daemon.identity().job, alone))
}
