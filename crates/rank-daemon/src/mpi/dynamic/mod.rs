//! Dynamic processes: spawning, and connecting groups that share no communicator.

mod join;
mod names;
mod port;
mod spawn;

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smpi_mpi_core::one_sided::{close_reply, open_reply};
use smpi_mpi_core::registry::Party;
use smpi_mpi_core::{ErrorClass, Result, ensure};
use smpi_proto::codec;

pub use self::names::{lookup_name, publish_name, unpublish_name};
pub use self::port::{close_port, open_port};
pub use self::spawn::Command;
pub(super) use self::spawn::forget_if_parent;
use super::Comm;
use crate::Daemon;

impl Comm {
    /// Collective: makes an intercommunicator. Only the root runs `find`, which is given this group
    /// with an unused context, and returns the other group with the context that both will use. All
    /// ranks get its error.
    fn link(&self, root: usize, find: impl FnOnce(Party) -> Result<Party>) -> Result<Self> {
        self.membership().ensure_intra()?;
        let size = self.size();
        ensure!(
            root < size,
            Root,
            "root is {root}, but must be less than {size}"
        );
        let ours = Party {
            group: self.group().clone(),
            context: self.private_copy()?.context(),
        };
        let found = (self.rank() == root).then(|| encode_party(find(ours)));
        let Party { group, context } =
            decode_party(&self.broadcast_bytes(root, found.unwrap_or_default())?)?;
        Ok(self.child(context, self.membership().with_remote(group)?))
    }
}

fn encode_party(party: Result<Party>) -> Vec<u8> {
    close_reply(party.map(|party| {
        let mut bytes = Vec::new();
        codec::encode(&party, &mut bytes);
        bytes
    }))
}

fn decode_party(bytes: &[u8]) -> Result<Party> {
    codec::decode_exactly(open_reply(bytes)?)
        .map_err(|cause| ErrorClass::Intern.because(cause.to_string()))
}

/// Tells this job from others. Its width is fixed, so that port names have the same length in
/// every run.
fn job_id(daemon: &Daemon) -> u64 {
    let alone = daemon.identity().job.is_none().then(std::process::id);
    FxBuildHasher.hash_one((daemon.identity().job, alone))
}
