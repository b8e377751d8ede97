//! Scatters.

use std::ops::Range;

use super::direct::{self, Empty};
use crate::collective::plan::{Blocks, Layout, Plan};
use crate::collective::schedule::Region;
use crate::collective::shapes::{Subgroup, Tree};

/// The root sends to all `receivers` at once. α + (P − 1) sβ. Away from the root, only the first
/// block of `layout` counts.
pub fn linear(
    plan: &mut Plan,
    root: usize,
    receivers: Range<usize>,
    layout: Layout,
    empty: Empty,
) -> Region {
    if plan.place.rank == root {
        let blocks = plan.input_blocks(layout, receivers.len());
        return send_blocks(plan, receivers, blocks, empty);
    }
    let own = plan.buffer(layout.start(1));
    direct::exchange(plan, [], [(root, own)], empty);
    own
}

/// Sends each of `receivers` its block, and gives this rank's own.
pub fn send_blocks(
    plan: &mut Plan,
    receivers: Range<usize>,
    blocks: Blocks,
    empty: Empty,
) -> Region {
    let me = plan.place.rank;
    let own = (receivers.contains(&me)).then(|| blocks.one(me - receivers.start));
    let others = direct::each(receivers, blocks).filter(|&(rank, _)| rank != me);
    direct::exchange(plan, others, [], empty);
    own.unwrap_or(Region::EMPTY)
}

/// ⌈log P⌉ α + (P − 1) sβ.
pub fn binomial(plan: &mut Plan, subgroup: Subgroup, root: usize, bytes: u64) -> Region {
    let shape = Tree::new(subgroup.starting_at(root), 2);
    let len = shape.subtree().len() as u64 * bytes;
    let held = match subgroup.me {
        me if me != root => plan.buffer(len),
        0 => plan.input(len),
        _ => {
            let (all, first) = (plan.input(len), root as u64 * bytes);
            plan.rearrange(all, [first..len, 0..first])
        }
    };
    tree(plan, shape, Layout::Equal(bytes), held);
    held.part(0..bytes)
}

/// Down a tree. `held` is for the blocks of this rank's subtree.
pub fn tree(plan: &mut Plan, tree: Tree, layout: Layout, held: Region) {
    if let Some(parent) = tree.parent() {
        plan.receive_and_wait(parent, held);
    }
    let base = layout.start(tree.subgroup.me);
    for generation in tree.children_by_height().rev() {
        for (child, subtree) in generation {
            let range = layout.range(subtree);
            plan.send(child, held.part(range.start - base..range.end - base));
        }
        plan.wait();
    }
}
