//! Scatters.

use std::ops::Range;

use super::by_node;
use super::direct::{self, Empty};
use crate::collective::algorithms::Scatter;
use crate::collective::plan::{Blocks, Layout, Plan};
use crate::collective::schedule::Region;
use crate::collective::shapes::{Subgroup, Tree};

pub fn build(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: Scatter,
    root: usize,
    bytes: u64,
) -> Region {
    match algorithm {
        Scatter::Binomial => binomial(plan, subgroup, root, bytes),
        Scatter::Sequential if subgroup.me == root => sequential(plan, subgroup, bytes),
        Scatter::Linear | Scatter::Sequential => linear(
            plan,
            root,
            0..subgroup.size,
            Layout::Equal(bytes),
            Empty::Sent,
        ),
        Scatter::Han => by_node::han_scatter(plan, root, bytes),
    }
}

/// The root sends to one rank after another. Up to (P − 1) (α + sβ).
fn sequential(plan: &mut Plan, subgroup: Subgroup, bytes: u64) -> Region {
    let blocks = plan.input_blocks(Layout::Equal(bytes), subgroup.size);
    for receiver in subgroup.others() {
        plan.send_and_wait(subgroup.rank(receiver), blocks.one(receiver));
    }
    plan.count_copy(bytes);
    blocks.one(subgroup.me)
}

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
    let own = own.unwrap_or(Region::EMPTY);
    plan.count_copy(own.len);
    own
}

/// ⌈log P⌉ α + (P − 1) sβ.
fn binomial(plan: &mut Plan, subgroup: Subgroup, root: usize, bytes: u64) -> Region {
    let shape = Tree::new(subgroup.starting_at(root), 2);
    let len = shape.subtree().len() as u64 * bytes;
    let held = match subgroup.me {
        me if me != root => plan.buffer(len),
        0 => plan.input(len),
        _ => {
            let (all, first) = (plan.input(len), root as u64 * bytes);
            plan.count_copy(len);
            plan.rearrange(all, [first..len, 0..first])
        }
    };
    tree(plan, shape, Layout::Equal(bytes), held);
    own_block(plan, held, bytes)
}

/// The first of a subtree's blocks. A leaf has received it in place, and others copy it out.
pub fn own_block(plan: &mut Plan, held: Region, bytes: u64) -> Region {
    if held.len > bytes {
        plan.count_copy(bytes);
    }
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
