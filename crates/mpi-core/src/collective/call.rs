//! The arguments of one rank's collective call, without the data.

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::Place;
use crate::{Result, ensure};

/// The shape of the vector that a rank gives to a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operands {
    pub count: u64,
    /// The packed size of one element. Vectors are only ever split between elements.
    pub element: u64,
    pub commutative: bool,
    /// Whether the datatype is a derived one, for which SimGrid takes other algorithms.
    pub derived: bool,
}

impl Operands {
    /// `count` predefined elements of `element` bytes, under a commutative operator.
    pub fn plain(count: u64, element: u64) -> Self {
        Self {
            count,
            element,
            commutative: true,
            derived: false,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.count * self.element
    }
}

/// One rank's call. Ranks are indices into the team, and sizes are bytes.
///
/// `bytes` is the size of one block. A list of sizes has an entry for each rank of the team or,
/// on an intercommunicator, of the other group. There, a rank receives from the other group only.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Collective {
    Barrier,
    /// Only the root gives input, and it gets no output.
    Bcast {
        root: usize,
        bytes: u64,
    },
    Gather {
        root: usize,
        bytes: u64,
    },
    /// Away from the root, `sizes` holds the rank's own size alone.
    Gatherv {
        root: usize,
        sizes: Vec<u64>,
    },
    Scatter {
        root: usize,
        bytes: u64,
    },
    /// Away from the root, `sizes` holds the rank's own size alone.
    Scatterv {
        root: usize,
        sizes: Vec<u64>,
    },
    Allgather {
        bytes: u64,
    },
    Allgatherv {
        send: u64,
        receive: Vec<u64>,
    },
    Alltoall {
        bytes: u64,
    },
    /// Also `MPI_Alltoallw`, which is no different once packed.
    Alltoallv {
        send: Vec<u64>,
        receive: Vec<u64>,
    },
    Reduce {
        root: usize,
        operands: Operands,
    },
    Allreduce {
        operands: Operands,
    },
    /// `operands` is the whole vector, and `counts` its elements for each rank of one's own group.
    ReduceScatter {
        operands: Operands,
        counts: Vec<u64>,
    },
    /// `operands` is the whole vector, shared equally in one's own group.
    ReduceScatterBlock {
        operands: Operands,
    },
    Scan {
        operands: Operands,
    },
    /// Rank 0 gets no output.
    Exscan {
        operands: Operands,
    },
    /// Lists of (neighbour, size), in the order of the blocks. Two ranks' blocks match in that
    /// order. With `one_block`, the input is a single block that goes to every destination.
    Neighbors {
        send: Vec<(usize, u64)>,
        receive: Vec<(usize, u64)>,
        one_block: bool,
    },
    /// A rank that passes `MPI_PROC_NULL` as the root on an intercommunicator, and so does nothing.
    Bystander,
}

impl Collective {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Barrier => "barrier",
            Self::Bcast { .. } => "bcast",
            Self::Gather { .. } => "gather",
            Self::Gatherv { .. } => "gatherv",
            Self::Scatter { .. } => "scatter",
            Self::Scatterv { .. } => "scatterv",
            Self::Allgather { .. } => "allgather",
            Self::Allgatherv { .. } => "allgatherv",
            Self::Alltoall { .. } => "alltoall",
            Self::Alltoallv { .. } => "alltoallv",
            Self::Reduce { .. } => "reduce",
            Self::Allreduce { .. } => "allreduce",
            Self::ReduceScatter { .. } => "reduce_scatter",
            Self::ReduceScatterBlock { .. } => "reduce_scatter_block",
            Self::Scan { .. } => "scan",
            Self::Exscan { .. } => "exscan",
            Self::Neighbors {
                one_block: true, ..
            } => "neighbor_allgather",
            Self::Neighbors { .. } => "neighbor_alltoall",
            Self::Bystander => "bystander",
        }
    }

    pub fn root(&self) -> Option<usize> {
        match self {
            Self::Bcast { root, .. }
            | Self::Gather { root, .. }
            | Self::Gatherv { root, .. }
            | Self::Scatter { root, .. }
            | Self::Scatterv { root, .. }
            | Self::Reduce { root, .. } => Some(*root),
            _ => None,
        }
    }

    /// Refuses a root or sizes that do not fit the ranks, or that contradict each other.
    pub(super) fn check(&self, place: &Place) -> Result<()> {
        let me = place.rank;
        let (local, remote) = place.groups();
        if let Some(root) = self.root() {
            ensure!(
                root == me || remote.contains(&root),
                Root,
                "root {root} is not among the ranks {remote:?}"
            );
        }
        let fits = match self {
            Self::Gatherv { root, sizes } | Self::Scatterv { root, sizes } => {
                sizes.len() == if *root == me { remote.len() } else { 1 }
            }
            Self::Allgatherv { receive, .. } => receive.len() == remote.len(),
            Self::Alltoallv { send, receive } => [send.len(), receive.len()] == [remote.len(); 2],
            Self::ReduceScatter { operands, counts } => {
                counts.len() == local.len() && counts.iter().sum::<u64>() == operands.count
            }
            Self::Neighbors { send, receive, .. } => send
                .iter()
                .chain(receive)
                .all(|&(rank, _)| rank < place.size),
            _ => true,
        };
        ensure!(
            fits,
            Arg,
            "the sizes given to {} do not fit its {} ranks",
            self.name(),
            place.size
        );

        let own = |blocks: &[(usize, u64)]| -> SmallVec<[u64; 2]> {
            let own = blocks.iter().filter(|&&(rank, _)| rank == me);
            own.map(|&(_, bytes)| bytes).collect()
        };
        let (sent, received) = match self {
            Self::Alltoallv { send, receive } if place.split.is_none() => {
                (smallvec![send[me]], smallvec![receive[me]])
            }
            Self::Neighbors { send, receive, .. } => (own(send), own(receive)),
            _ => return Ok(()),
        };
        ensure!(
            sent == received,
            NotSame,
            "this rank sends itself blocks of {sent:?} bytes, but expects {received:?}"
        );
        Ok(())
    }
}
