//! Broadcasts.

use super::by_node::{self, Scheme};
use super::{allgather, scatter};
use crate::collective::algorithms::Bcast;
use crate::collective::by_size;
use crate::collective::plan::{Blocks, Layout, Plan};
use crate::collective::schedule::Region;
use crate::collective::segments::Segmented;
use crate::collective::shapes::{Levels, Subgroup, Tree};
use crate::collective::tree_node::TreeNode;

pub fn build(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: impl Into<Segmented<Bcast>>,
    root: usize,
    data: Region,
) {
    let rooted = subgroup.starting_at(root);
    let Segmented(algorithm, segment) = algorithm.into();
    let mut down = |node| in_segments(plan, &node, segment, data);
    match algorithm {
        Bcast::BinomialNearFirst => down(TreeNode::binomial_near_first(rooted)),
        Bcast::Knomial => down(TreeNode::k_nomial(rooted, TreeNode::FAN_OUT)),
        Bcast::Binary => down(TreeNode::binary(rooted)),
        Bcast::Chain => down(TreeNode::chains(rooted, TreeNode::FAN_OUT)),
        Bcast::Pipeline => down(TreeNode::chains(rooted, 1)),
        Bcast::SplitBinary => split_binary(plan, rooted, segment, data),
        Bcast::Binomial => tree(plan, Tree::new(rooted, 2), data),
        Bcast::Linear => tree(plan, Tree::new(rooted, rooted.size), data),
        Bcast::ScatterDoubling => {
            scatter_then(plan, rooted, data, allgather::recursive_doubling);
        }
        Bcast::ScatterRing => scatter_then(plan, rooted, data, allgather::ring),
        Bcast::TwoLevel => two_level(plan, subgroup, root, data),
        Bcast::Smp => by_node::bcast(plan, Scheme::Smp, root, data),
        Bcast::SharedMemory => by_node::bcast(plan, Scheme::SharedMemory, root, data),
        Bcast::Han => by_node::bcast(plan, Scheme::Han, root, data),
    }
}

/// The algorithm that suits the size, without regard to hosts.
pub fn flat(plan: &mut Plan, subgroup: Subgroup, root: usize, data: Region) {
    build(
        plan,
        subgroup,
        by_size::bcast(subgroup.size, data.len),
        root,
        data,
    );
}

/// Down a tree, the farthest children first. Binomial: ⌈log P⌉ (α + nβ). Star: α + (P − 1) nβ.
pub fn tree(plan: &mut Plan, tree: Tree, data: Region) {
    if let Some(parent) = tree.parent() {
        plan.receive_and_wait(parent, data);
    }
    for generation in tree.children_by_height().rev() {
        generation.for_each(|(child, _)| plan.send(child, data));
        plan.wait();
    }
}

/// Down a tree. A rank sends a segment to all its children while it receives the next. A pipeline
/// of S segments takes (P + S − 2) (α + nβ / S).
fn in_segments(plan: &mut Plan, node: &TreeNode, segment: u64, data: Region) {
    for segment in plan.segments(data, segment, 1).iter() {
        if let Some(parent) = node.parent {
            plan.receive(parent, segment);
        }
        plan.wait();
        node.children
            .iter()
            .for_each(|&child| plan.send(child, segment));
    }
    plan.wait();
}

/// Each of the root's two subtrees gets half of the data, and then their ranks swap halves in pairs.
fn split_binary(plan: &mut Plan, subgroup: Subgroup, segment: u64, data: Region) {
    let Subgroup { me, size, .. } = subgroup;
    let middle = data.len.div_ceil(2);
    let halves = [data.part(0..middle), data.part(middle..data.len)];
    let node = TreeNode::binary(subgroup);
    if me > 0 {
        let (own, other) = (halves[1 - me % 2], halves[me % 2]);
        in_segments(plan, &node, segment, own);
        let partner = if me % 2 == 1 {
            subgroup.ahead(1)
        } else {
            me - 1
        };
        if partner > 0 {
            plan.send(subgroup.rank(partner), own);
        }
        return plan.receive_and_wait(subgroup.rank(partner), other);
    }
    let segments = halves.map(|half| plan.segments(half, segment, 1));
    for index in 0..segments[0].count().max(segments[1].count()) {
        for (&child, half) in node.children.iter().zip(segments) {
            if let Some(segment) = half.get(index) {
                plan.send_and_wait(child, segment);
            }
        }
    }
    // The last position has no partner.
    if size.is_multiple_of(2) {
        plan.send_and_wait(subgroup.rank(size - 1), halves[1]);
    }
}

/// A binomial scatter, ⌈log P⌉ α + nβ, and then an allgather.
fn scatter_then(
    plan: &mut Plan,
    subgroup: Subgroup,
    data: Region,
    allgather: fn(&mut Plan, Subgroup, Blocks),
) {
    let layout = Layout::Shares {
        count: data.len,
        element: 1,
        parts: subgroup.size as u64,
    };
    let blocks = Blocks { all: data, layout };
    let tree = Tree::new(subgroup, 2);
    scatter::tree(plan, tree, layout, blocks.run(tree.subtree()));
    allgather(plan, subgroup, blocks);
}

/// A broadcast among the hosts' leaders, and then one on each host.
fn two_level(plan: &mut Plan, subgroup: Subgroup, root: usize, data: Region) {
    let hierarchy = (plan.place.hierarchy)();
    let levels = Levels::new(&hierarchy, subgroup.me, root);
    if let Some(leaders) = levels.leaders {
        flat(plan, leaders, levels.root, data);
    }
    build(plan, levels.host, Bcast::Binomial, levels.leader, data);
}
