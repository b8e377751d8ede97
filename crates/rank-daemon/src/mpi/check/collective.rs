//! Describes a collective call for the checker, which compares those of all ranks.

use std::cell::Cell;
use std::sync::Mutex;

use smpi_mpi_core::check::{Blocks, CollectiveCall, Fact, Signature};
use smpi_mpi_core::collective::Collective as Call;
use smpi_mpi_core::message::ContextId;
use smpi_mpi_core::topology::{DistributedGraph, Edge};

use super::{Class, Origin, is_on, report};
use crate::mpi::{Buffer, Comm, lock};

thread_local! {
    static ARGUMENT: Cell<Option<(String, String)>> = const { Cell::new(None) };
}

static TURNS: Mutex<Vec<(ContextId, Origin)>> = Mutex::new(Vec::new());

/// A thread is in a blocking collective on this communicator.
pub struct Turn(ContextId);

impl Turn {
    pub fn take(comm: &Comm) -> Option<Self> {
        let (context, own) = is_on().then(|| (comm.context(), Origin::of_this_call()))?;
        let mut turns = lock(&TURNS);
        let Some((_, other)) = turns.iter().find(|it| it.0 == context).cloned() else {
            turns.push((context, own));
            return Some(Self(context));
        };
        drop(turns);
        let text = || "two threads call collectives on one communicator at once".into();
        report(Class::ThreadLevel, text, &[(&other, ""), (&own, "")]);
        None
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&TURNS).retain(|it| it.0 != self.0);
    }
}

/// Call it directly before a collective, of whose ranks each must give the same value.
pub fn require_alike(name: &str, value: impl FnOnce() -> String) {
    if is_on() {
        ARGUMENT.set(Some((name.into(), value())));
    }
}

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

/// There is a buffer for each edge, or one for all.
fn per_edge(buffers: &[&Buffer], edges: &[(usize, u64)]) -> Blocks {
    let block = |(&(rank, size), buffer): (&(usize, u64), &&Buffer)| {
        (rank, Signature::of(buffer.layout(), size))
    };
    Blocks::PerEdge(
        edges
            .iter()
            .zip(buffers.iter().cycle())
            .map(block)
            .collect(),
    )
}

/// Each edge must be named at both of its ends.
pub fn describe_edges(comm: &Comm, graph: &DistributedGraph) {
    let blocks = |edges: &[Edge]| {
        Blocks::PerEdge(
            edges
                .iter()
                .map(|it| (it.rank, Signature::default()))
                .collect(),
        )
    };
    if is_on() {
        comm.daemon().add_fact(Fact::Collective(CollectiveCall {
            sends: blocks(&graph.destinations),
            receives: blocks(&graph.sources),
            ..without_data(comm)
        }));
    }
}

fn without_data(comm: &Comm) -> CollectiveCall {
    let team = comm.team();
    CollectiveCall {
        context: team.context(),
        rank: team.rank(),
        size: team.members().size(),
        split: team.split(),
        root: None,
        operator: None,
        argument: ARGUMENT.take(),
        sends: Blocks::None,
        receives: Blocks::None,
    }
}

/// Without a description, it is one that the library runs for the present call.
pub fn describe_collective(comm: &Comm, described: Option<Described>) {
    let (team, peers) = (comm.team(), comm.peers().size());
    let mut fact = without_data(comm);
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
            Call::Barrier | Call::Bystander => Default::default(),
            Call::Neighbors { send, receive, .. } => {
                (per_edge(input, send), per_edge(output, receive))
            }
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
        fact.argument = match call {
            Call::ReduceScatter { counts, .. } if team.split().is_none() => {
                Some(("counts".into(), format!("{counts:?}")))
            }
            // These are in place on all ranks or on none.
            Call::Allreduce { .. }
            | Call::Allgather { .. }
            | Call::Allgatherv { .. }
            | Call::Alltoall { .. }
            | Call::Alltoallv { .. } => input.first().filter(|it| it.size() > 0).map(|buffer| {
                let value = ["a buffer", "MPI_IN_PLACE"][usize::from(buffer.is_in_place())];
                ("kinds of sendbuf".into(), value.into())
            }),
            _ => None,
        };
    }
    comm.daemon().add_fact(Fact::Collective(fact));
}
