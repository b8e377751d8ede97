//! Gathers.

use std::ops::Range;

use super::by_node;
use super::direct::{self, Empty};
use crate::collective::algorithms::Gather;
use crate::collective::plan::{Blocks, Layout, Plan};
use crate::collective::schedule::Region;
use crate::collective::segments::Segmented;
use crate::collective::shapes::{Subgroup, Tree};

pub fn build(
    plan: &mut Plan,
    subgroup: Subgroup,
    Segmented(algorithm, segment): Segmented<Gather>,
    root: usize,
    bytes: u64,
) -> Region {
    match algorithm {
        Gather::Binomial => binomial(plan, subgroup, root, bytes),
        Gather::Sequential if subgroup.me == root => sequential(plan, subgroup, bytes),
        Gather::Linear | Gather::Sequential => linear(
            plan,
            root,
            0..subgroup.size,
            Layout::Equal(bytes),
            Empty::Sent,
        ),
        Gather::LinearSync => linear_sync(plan, subgroup, root, bytes, segment.min(bytes)),
        Gather::Han => by_node::han_gather(plan, root, bytes),
    }
}

/// The root's buffer, with its own block in place.
fn blocks_at_root(plan: &mut Plan, subgroup: Subgroup, bytes: u64) -> Blocks<'static> {
    let (own, blocks) = (
        plan.input(bytes),
        plan.blocks(Layout::Equal(bytes), subgroup.size),
    );
    plan.copy_own(own, blocks.one(subgroup.me));
    blocks
}

/// The root receives from one rank after another. Up to (P − 1) (α + sβ).
fn sequential(plan: &mut Plan, subgroup: Subgroup, bytes: u64) -> Region {
    let blocks = blocks_at_root(plan, subgroup, bytes);
    for sender in subgroup.others() {
        plan.receive_and_wait(subgroup.rank(sender), blocks.one(sender));
    }
    blocks.all
}

/// The root asks each rank for its block, and asks the next as soon as the `first` bytes are in.
/// (P − 1) (2α + sβ).
fn linear_sync(plan: &mut Plan, subgroup: Subgroup, root: usize, bytes: u64, first: u64) -> Region {
    if subgroup.me != root {
        let (own, root) = (plan.input(bytes), subgroup.rank(root));
        plan.receive_and_wait(root, Region::EMPTY);
        plan.send_and_wait(root, own.part(0..first));
        plan.send_and_wait(root, own.part(first..bytes));
        return Region::EMPTY;
    }
    let blocks = blocks_at_root(plan, subgroup, bytes);
    let receive_rest = |plan: &mut Plan, sender: Option<usize>| {
        if let Some(sender) = sender {
            plan.receive(subgroup.rank(sender), blocks.one(sender).part(first..bytes));
        }
    };
    let mut previous = None;
    for sender in subgroup.others() {
        plan.send(subgroup.rank(sender), Region::EMPTY);
        receive_rest(plan, previous.replace(sender));
        plan.receive_and_wait(subgroup.rank(sender), blocks.one(sender).part(0..first));
    }
    receive_rest(plan, previous);
    blocks.all
}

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
fn binomial(plan: &mut Plan, subgroup: Subgroup, root: usize, bytes: u64) -> Region {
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
        _ => {
            plan.count_copy(turned.len);
            plan.rearrange(turned, [first..turned.len, 0..first])
        }
    }
}

/// Up a tree. Gives the blocks of this rank's subtree.
pub fn tree(plan: &mut Plan, tree: Tree, layout: Layout, own: Region) -> Region {
    let held = plan.buffer(layout.len(tree.subtree()));
    plan.copy(own, held.part(0..own.len));
    // A leaf sends its block from where it is.
    if tree.subtree().len() > 1 {
        plan.count_copy(own.len);
    }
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
