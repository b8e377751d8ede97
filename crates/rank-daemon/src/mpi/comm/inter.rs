//! Making intercommunicators of two groups, and merging them again.

use std::iter;

use smpi_mpi_core::message::{self, ContextId, Pattern, SendMode};
use smpi_mpi_core::{ErrorClass, Group, ProcessId, Result};

use super::construct::{NO_PARENT, tag_of};
use super::{Comm, internal};
use crate::mpi::lifecycle::enter;
use crate::mpi::{Errhandler, Info, Tag};
use crate::{Completion, Daemon};

/// How a group's leader reaches the other group's.
pub struct Bridge {
    context: ContextId,
    remote_leader: ProcessId,
    tag: message::Tag,
}

impl Bridge {
    /// Through a communicator that holds both leaders.
    pub fn new(peer: &Comm, remote_leader: usize, tag: impl Into<Tag>) -> Result<Self> {
        Ok(Self {
            context: peer.context().private(),
            remote_leader: peer.peer(remote_leader)?,
            // Negative, so that it differs from the other tags of the private context.
            tag: message::Tag::MIN + tag.into().exact()?,
        })
    }

    fn exchange(&self, daemon: &Daemon, ours: &[u64]) -> Vec<u8> {
        let (context, peer, tag) = (self.context, self.remote_leader, self.tag);
        let payload = internal::encode(ours);
        let sent = daemon.send(peer, context, tag, SendMode::Standard, false, payload);
        let received = daemon.complete(daemon.receive(Pattern {
            context,
            source: Some(peer),
            tag: Some(tag),
        }));
        daemon.complete(sent);
        match received {
            Completion::Received { payload, .. } => daemon.bytes_of(payload).into(),
            _ => unreachable!("nobody else can cancel this receive"),
        }
    }
}

impl Comm {
    /// Makes an intercommunicator with another group that does the same. `bridge` is called only
    /// at our leader.
    pub fn create_intercomm(
        &self,
        leader: usize,
        bridge: impl FnOnce() -> Result<Bridge>,
    ) -> Result<Self> {
        let _call = enter("MPI_Intercomm_create")?;
        self.membership().ensure_intra()?;
        self.peer(leader)?;
        let agreed = self.internal().agree_on_context();
        let proposal = agreed.map_or(internal::AT_LIMIT, |context| context.0);
        let members = self.group().iter().map(|process| process.0.into());
        let ours: Vec<u64> = iter::once(proposal).chain(members).collect();

        // A leader that fails must still release its group, so it broadcasts an empty message.
        let heard = (self.rank() == leader).then(|| Ok(bridge()?.exchange(self.daemon(), &ours)));
        let heard: Result<Vec<u8>> = heard.unwrap_or(Ok(Vec::new()));
        let theirs = self.broadcast_bytes(leader, heard.clone().unwrap_or_default())?;
        let theirs = internal::decode(&theirs);
        heard?;
        let failed = || ErrorClass::Other.because("the local leader's arguments were refused");
        let (&their_proposal, remote) = theirs.split_first().ok_or_else(failed)?;

        let remote = remote.iter().map(|&process| ProcessId(process as u32));
        let membership = self.membership().with_remote(remote.collect())?;
        Ok(self.child(internal::accept(proposal.max(their_proposal))?, membership))
    }

    /// The same for groups that have no communicator, each given with the rank of its leader.
    /// `remote` counts only at our leader, so another rank's error in it is ignored.
    pub fn create_intercomm_from_groups(
        (local, leader): (&Group, usize),
        remote: Result<(Group, usize)>,
        name: &str,
        hints: &Info,
        errhandler: Errhandler,
    ) -> Result<Option<Self>> {
        let _call = enter("MPI_Intercomm_create_from_groups")?;
        if remote.as_ref().is_ok_and(|(remote, _)| remote.size() == 0) {
            return Ok(None);
        }
        let bridge = || {
            let (remote, leader) = remote?;
            Ok(Bridge {
                context: NO_PARENT,
                remote_leader: remote.checked_process(leader)?,
                tag: tag_of(name).into(),
            })
        };
        let side = Self::create_from_group(local, name, &Info::default(), errhandler)?;
        let both = side.map(|side| side.create_intercomm(leader, bridge));
        Ok(both.transpose()?.inspect(|both| both.add_hints(hints)))
    }

    /// Both groups as one. The group that passes `high` comes second.
    pub fn merge(&self, high: bool) -> Result<Self> {
        let _call = enter("MPI_Intercomm_merge")?;
        let remote_leader = self.remote_group()?.process(0);
        let answer_of = self.exchange_with_proposals(high.into())?;
        let is_high = |leader| answer_of(leader).1 != 0;
        let ours = is_high(self.group().process(0));
        let merged = self.membership().merge(ours, is_high(remote_leader))?;
        Ok(self.child(answer_of(merged.leader()).0, merged))
    }
}
