//! The library's own collectives, through which the members of a communicator agree on something.

use std::sync::Arc;

use smpi_mpi_core::collective::{Collective, Operands};
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::reducer::Reducer;
use smpi_mpi_core::{Result, ensure};

use super::{Comm, MAX_COMMUNICATORS, is_below_limit};
use crate::mpi::check;
use crate::{Completion, Daemon, Lane, RequestId, Team};

/// Proposed in place of a context by a process that can hold no more communicators.
pub(super) const AT_LIMIT: u64 = u64::MAX;

impl Comm {
    /// The next collective among all members. Both groups of an intercommunicator count as one.
    pub(super) fn internal(&self) -> InternalCollective<'_> {
        let daemon = self.daemon();
        let whole = || daemon.team(self.context(), self.team().members().clone(), None);
        let team = match self.is_inter() {
            true => self.0.whole_team.get_or_init(whole),
            false => self.team(),
        };
        if check::is_on() {
            check::describe_collective(self, None);
        }
        let lane = self.team().next_lane();
        InternalCollective { daemon, team, lane }
    }

    /// Equal blocks from every member, of both groups, in the team's order.
    pub(in crate::mpi) fn allgather_bytes(&self, block: Vec<u8>) -> Result<Vec<u8>> {
        let bytes = block.len() as u64;
        self.internal().run(Collective::Allgather { bytes }, block)
    }

    /// Gives every member the `data` of the team's rank `root`, who alone need know its length.
    pub(in crate::mpi) fn broadcast_bytes(&self, root: usize, data: Vec<u8>) -> Result<Vec<u8>> {
        let internal = self.internal();
        let fixed = |bytes, data: Vec<u8>| {
            let call = Collective::Bcast { root, bytes };
            match internal.team.rank() == root {
                true => internal.run(call, data.clone()).map(|_| data),
                false => internal.run(call, Vec::new()),
            }
        };
        let length = fixed(8, encode(&[data.len() as u64]))?;
        fixed(decode(&length)[0], data)
    }

    /// Runs any collective that needs no operator, on packed data.
    pub(in crate::mpi) fn run_internal(&self, call: Collective, input: Vec<u8>) -> Result<Vec<u8>> {
        self.internal().run(call, input)
    }
}

/// One collective of a team that is a single group. Ranks are the team's.
#[derive(Clone, Copy)]
pub(super) struct InternalCollective<'team> {
    pub daemon: &'static Daemon,
    pub team: &'team Team,
    pub lane: Lane,
}

impl InternalCollective<'_> {
    fn run(self, call: Collective, input: Vec<u8>) -> Result<Vec<u8>> {
        let request = self
            .daemon
            .collective(self.team, self.lane, call, true, input, None)?;
        output_of(self.daemon.complete(request))
    }

    /// Starts to agree on a context that the first member makes. [`agreed_context`] reads it.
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
        let input = encode(&[proposal(self.daemon, self.team.rank() == 0)]);
        self.daemon
            .collective(self.team, self.lane, call, blocking, input, Some(largest))
    }

    pub fn agree_on_context(self) -> Result<ContextId> {
        agreed_context(self.daemon.complete(self.propose_context(true)?))
    }
}

/// An unused context if this process may become a leader, or [`AT_LIMIT`].
pub(super) fn proposal(daemon: &Daemon, may_lead: bool) -> u64 {
    match (is_below_limit(), may_lead) {
        (false, _) => AT_LIMIT,
        (true, true) => daemon.mint_context().0,
        (true, false) => 0,
    }
}

pub(super) fn accept(proposal: u64) -> Result<ContextId> {
    ensure!(
        proposal != AT_LIMIT,
        Other,
        "a member already holds {MAX_COMMUNICATORS} communicators, which is the limit"
    );
    Ok(ContextId(proposal))
}

pub(super) fn agreed_context(completion: Completion) -> Result<ContextId> {
    accept(decode(&output_of(completion)?)[0])
}

pub fn output_of(completion: Completion) -> Result<Vec<u8>> {
    match completion {
        Completion::Collective(output) => output,
        _ => unreachable!("a collective cannot be cancelled"),
    }
}

pub(super) fn encode(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub(super) fn decode(bytes: &[u8]) -> Vec<u64> {
    let (words, _) = bytes.as_chunks();
    words.iter().copied().map(u64::from_le_bytes).collect()
}
