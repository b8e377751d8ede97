//! The library's own collectives, through which members agree on something.

use std::sync::Arc;

use smpi_mpi_core::collective::{Collective, Operands};
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::reducer::Reducer;
use smpi_mpi_core::{Result, ensure};
use smpi_rank_daemon::{Completion, Daemon, Lane, RequestId, Team};

use super::{MAX_COMMUNICATORS, has_room};
use crate::api::collective::output_of;

/// Offered in place of a context by a process that can hold no more communicators.
pub(super) const NO_ROOM: u64 = u64::MAX;

/// One turn of a team that is not split. Ranks are the team's.
#[derive(Clone, Copy)]
pub(super) struct Meeting<'team> {
    pub daemon: &'static Daemon,
    pub team: &'team Team,
    pub lane: Lane,
}

impl Meeting<'_> {
    fn run(self, call: Collective, input: Vec<u8>) -> Result<Vec<u8>> {
        let request = self
            .daemon
            .collective(self.team, self.lane, call, true, input, None)?;
        output_of(self.daemon.complete(request))
    }

    pub fn allgather(self, block: Vec<u8>) -> Result<Vec<u8>> {
        self.run(
            Collective::Allgather {
                bytes: block.len() as u64,
            },
            block,
        )
    }

    /// Only the root's `data` counts, and only the root need know its length.
    pub fn broadcast(self, root: usize, data: Vec<u8>) -> Result<Vec<u8>> {
        let fixed = |bytes, data: Vec<u8>| {
            let call = Collective::Bcast { root, bytes };
            match self.team.rank() == root {
                true => self.run(call, data.clone()).map(|_| data),
                false => self.run(call, Vec::new()),
            }
        };
        let length = fixed(8, encode(&[data.len() as u64]))?;
        fixed(decode(&length)[0], data)
    }

    /// Starts to agree on a context that the first member mints. [`agreed_context`] reads it.
    pub fn propose_context(self, blocking: bool) -> Result<RequestId> {
        let largest = Reducer {
            combine: Arc::new(|theirs, ours| {
                if decode(theirs) > decode(ours) {
                    ours.copy_from_slice(theirs);
                }
            }),
            commutative: true,
            calls_user: false,
        };
        let call = Collective::Allreduce {
            operands: Operands::plain(1, 8),
        };
        let input = encode(&[offer(self.daemon, self.team.rank() == 0)]);
        self.daemon
            .collective(self.team, self.lane, call, blocking, input, Some(largest))
    }

    pub fn agree_on_context(self) -> Result<ContextId> {
        agreed_context(self.daemon.complete(self.propose_context(true)?))
    }
}

/// A fresh context if this process may come to lead, or a refusal that must reach every member.
pub(super) fn offer(daemon: &Daemon, may_lead: bool) -> u64 {
    match (has_room(), may_lead) {
        (false, _) => NO_ROOM,
        (true, true) => daemon.mint_context().0,
        (true, false) => 0,
    }
}

pub(super) fn accept(offer: u64) -> Result<ContextId> {
    ensure!(
        offer != NO_ROOM,
        Other,
        "a member already holds {MAX_COMMUNICATORS} communicators, which is the limit"
    );
    Ok(ContextId(offer))
}

pub(super) fn agreed_context(completion: Completion) -> Result<ContextId> {
    accept(decode(&output_of(completion)?)[0])
}

pub(super) fn encode(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub(super) fn decode(bytes: &[u8]) -> Vec<u64> {
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u64::from_le_bytes)
        .collect()
}
