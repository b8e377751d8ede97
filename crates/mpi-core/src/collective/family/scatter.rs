//! Scatters.

use std::ops::Range;

use super::direct::{self, Empty};
use crate::collective::plan::{Blocks, Cut, Plan};
use crate::collective::schedule::Region;
use crate::collective::shapes::{Circle, Tree};

/// The root sends to all `receivers` at once. α + (P − 1) sβ. Away from the root, only the first
/// block of `cut` counts.
pub fn linear(
    plan: &mut Plan,
    root: usize,
    receivers: Range<usize>,
    cut: Cut,
    empty: Empty,
) -> Region {
    if plan.place.rank == root {
        let blocks = plan.input_blocks(cut, receivers.len());
        return hand_out(plan, receivers, blocks, empty);
    }
    let own = plan.buffer(cut.start(1));
    direct::exchange(plan, [], [(root, own)], empty);
    own
}

/// Sends each of `receivers` its block, and gives this rank's own.
pub fn hand_out(plan: &mut Plan, receivers: Range<usize>, blocks: Blocks, empty: Empty) -> Region {
    let me = plan.place.rank;
    let own = (receivers.contains(&me)).then(|| blocks.one(me - receivers.start));
    let others = direct::each(receivers, blocks).filter(|&(rank, _)| rank != me);
    direct::exchange(plan, others, [], empty);
    own.unwrap_or(Region::EMPTY)
}

/// ⌈log P⌉ α + (P − 1) sβ.
pub fn binomial(plan: &mut Plan, circle: Circle, root: usize, bytes: u64) -> Region {
    let shape = Tree::new(circle.starting_at(root), 2);
    let len = shape.subtree().len() as u64 * bytes;
    let held = match circle.me {
        me if me != root => plan.buffer(len),
        0 => plan.input(len),
        _ => {
            let (all, first) = (plan.input(len), root as u64 * bytes);
            plan.rearrange(all, [first..len, 0..first])
        }
    };
    tree(plan, shape, Cut::Equal(bytes), held);
    held.part(0..bytes)
}

/// Down a tree. `held` is for the blocks of this rank's subtree.
pub fn tree(plan: &mut Plan, tree: Tree, cut: Cut, held: Region) {
    if let Some(parent) = tree.parent() {
        plan.receive_alone(parent, held);
    }
    let base = cut.start(tree.circle.me);
    for generation in tree.generations().rev() {
        for (child, subtree) in generation {
            let range = cut.range(subtree);
            plan.send(child, held.part(range.start - base..range.end - base));
        }
        plan.wait();
    }
}
