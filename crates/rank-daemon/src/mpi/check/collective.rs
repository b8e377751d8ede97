//! Describes a collective call for the checker, which compares those of all ranks.

use smpi_mpi_core::check::{Blocks, CollectiveCall, Fact, Signature};
use smpi_mpi_core::collective::Collective as Call;

use crate::mpi::{Buffer, Comm};

/// One of the program's collectives.
pub struct Described<'a, 'b> {
    pub call: &'a Call,
    pub operator: Option<&'static str>,
    pub input: Vec<&'a Buffer<'b>>,
    pub output: Vec<&'a Buffer<'b>>,
}

/// The one buffer, in so many equal blocks.
fn equal(buffers: &[&Buffer], blocks: usize) -> Blocks {
    let block =
        |buffer: &&Buffer| Signature::of(buffer.layout(), (buffer.size() / blocks.max(1)) as u64);
    buffers
        .first()
        .map(block)
        .map_or(Blocks::None, Blocks::Equal)
}

/// There is a buffer for each size but 0, unless one buffer holds equal blocks.
fn varied(buffers: &[&Buffer], sizes: &[u64]) -> Blocks {
    if buffers.len() != sizes.iter().filter(|size| **size > 0).count() {
        return equal(buffers, sizes.len());
    }
    let mut buffers = buffers.iter();
    let block =
        |size: &u64| (*size > 0).then(|| Some(Signature::of(buffers.next()?.layout(), *size)))?;
    Blocks::PerPeer(
        sizes
            .iter()
            .map(block)
            .map(Option::unwrap_or_default)
            .collect(),
    )
}

/// Without a description, it is one that the library runs for the present call.
pub fn describe_collective(comm: &Comm, described: Option<Described>) {
    let (team, peers) = (comm.team(), comm.peers().size());
    let mut fact = CollectiveCall {
        context: team.context(),
        rank: team.rank(),
        size: team.members().size(),
        split: team.split(),
        root: None,
        operator: None,
        counts: Vec::new(),
        sends: Blocks::None,
        receives: Blocks::None,
    };
    if let Some(Described {
        call,
        operator,
        input,
        output,
    }) = described
    {
        let (input, output, is_root) = (&input[..], &output[..], call.root() == Some(team.rank()));
        (fact.root, fact.operator) = (call.root(), operator.map(String::from));
        (fact.sends, fact.receives) = match call {
            Call::Barrier | Call::Bystander | Call::Neighbors { .. } => Default::default(),
            Call::Gatherv { sizes, .. } if is_root => (equal(input, 1), varied(output, sizes)),
            Call::Scatterv { sizes, .. } if is_root => (varied(input, sizes), equal(output, 1)),
            Call::Bcast { .. } | Call::Gatherv { .. } | Call::Scatterv { .. } => {
                (equal(input, 1), equal(output, 1))
            }
            Call::Gather { .. } | Call::Allgather { .. } => (equal(input, 1), equal(output, peers)),
            Call::Scatter { .. } => (equal(input, peers), equal(output, 1)),
            Call::Allgatherv { receive, .. } => (equal(input, 1), varied(output, receive)),
            Call::Alltoall { .. } => (equal(input, peers), equal(output, peers)),
            Call::Alltoallv { send, receive } => (varied(input, send), varied(output, receive)),
            // Every rank of a reduction has the same operands.
            _ => (
                equal(input, 1),
                equal(if input.is_empty() { output } else { input }, 1),
            ),
        };
        if let (Call::ReduceScatter { counts, .. }, None) = (call, team.split()) {
            fact.counts.clone_from(counts);
        }
    }
    comm.daemon().add_fact(Fact::Collective(fact));
}
