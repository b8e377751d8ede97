//! Gathers.

use std::ops::Range;

use super::direct::{self, Empty};
use crate::collective::plan::{Layout, Plan};
use crate::collective::schedule::Region;
use crate::collective::shapes::{Subgroup, Tree};

/// All `senders` send at once. α + (P − 1) sβ. Away from the root, only the first block of
/// `layout` counts.
pub fn linear(
    plan: &mut Plan,
    root: usize,
    senders: Range<usize>,
    layout: Layout,
    empty: Empty,
) -> Region {
    let me = plan.place.rank;
    if me != root {
        let own = plan.input(layout.start(1));
        direct::exchange(plan, [(root, own)], [], empty);
        return Region::EMPTY;
    }
    let blocks = plan.blocks(layout, senders.len());
    let own = (senders.contains(&me)).then(|| (me, plan.input(blocks.one(me - senders.start).len)));
    direct::exchange(plan, own, direct::each(senders, blocks), empty);
    blocks.all
}

/// ⌈log P⌉ α + (P − 1) sβ.
pub fn binomial(plan: &mut Plan, subgroup: Subgroup, root: usize, bytes: u64) -> Region {
    let own = plan.input(bytes);
    let turned = tree(
        plan,
        Tree::new(subgroup.starting_at(root), 2),
        Layout::Equal(bytes),
        own,
    );
    let first = (subgroup.size - root) as u64 * bytes;
    match subgroup.me {
        me if me != root => Region::EMPTY,
        0 => turned,
        _ => plan.rearrange(turned, [first..turned.len, 0..first]),
    }
}

/// Up a tree. Gives the blocks of this rank's subtree.
pub fn tree(plan: &mut Plan, tree: Tree, layout: Layout, own: Region) -> Region {
    let held = plan.buffer(layout.len(tree.subtree()));
    plan.copy(own, held.part(0..own.len));
    let base = layout.start(tree.subgroup.me);
    for generation in tree.children_by_height() {
        for (child, subtree) in generation {
            let range = layout.range(subtree);
            plan.receive(child, held.part(range.start - base..range.end - base));
        }
        plan.wait();
    }
    if let Some(parent) = tree.parent() {
        plan.send_and_wait(parent, held);
    }
    held
}
