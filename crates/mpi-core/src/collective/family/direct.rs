//! Every block straight to its destination, in one round.

use smallvec::SmallVec;

use crate::collective::plan::{Blocks, Plan};
use crate::collective::schedule::Region;

/// Whether an empty block is sent. It must be in any collective that no rank may finish before
/// all have started it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Empty {
    Sent,
    Skipped,
}

impl Empty {
    pub fn carries(self, block: Region) -> bool {
        self == Self::Sent || block.len > 0
    }
}

/// A rank's blocks for itself are copied, in order. They must match in number and size.
pub fn exchange(
    plan: &mut Plan,
    sends: impl IntoIterator<Item = (usize, Region)>,
    receives: impl IntoIterator<Item = (usize, Region)>,
    empty: Empty,
) {
    let me = plan.place.rank;
    let mut own = SmallVec::<[Region; 2]>::new();
    for (peer, block) in sends {
        if peer == me {
            own.push(block);
        } else if empty.carries(block) {
            plan.send(peer, block);
        }
    }
    let mut own = own.into_iter();
    for (peer, block) in receives {
        if peer == me {
            plan.copy_own(own.next().expect("the call was checked"), block);
        } else if empty.carries(block) {
            plan.receive(peer, block);
        }
    }
    plan.wait();
}

/// Pairs each of `ranks` with a block, in order.
pub fn each<'a>(
    ranks: impl IntoIterator<Item = usize>,
    blocks: Blocks<'a>,
) -> impl Iterator<Item = (usize, Region)> {
    (ranks.into_iter().enumerate()).map(move |(block, rank)| (rank, blocks.one(block)))
}
