//! Reductions to a root. Each leaves its result in `data`, and overwrites `data` on other ranks.

use super::by_node::{self, Scheme};
use super::reduce_scatter::Halves;
use crate::collective::algorithms::Reduce;
use crate::collective::plan::{Medium, Plan, Side};
use crate::collective::schedule::Region;
use crate::collective::segments::Segmented;
use crate::collective::shapes::{Hypercube, Levels, Subgroup, Tree};
use crate::collective::tree_node::TreeNode;
use crate::collective::{Operands, by_size};

pub fn build(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: impl Into<Segmented<Reduce>>,
    root: usize,
    operands: Operands,
    data: Region,
) {
    let Segmented(algorithm, segment) = algorithm.into();
    let rooted = subgroup.starting_at(root);
    let mut up = |node| in_segments(plan, &node, segment, operands, data);
    match algorithm {
        Reduce::SegmentedBinomial if operands.commutative => {
            let mut node = TreeNode::k_nomial(rooted, 2);
            node.children.reverse();
            up(node);
        }
        Reduce::Binary if operands.commutative => up(TreeNode::binary(rooted)),
        Reduce::Chain if operands.commutative => up(TreeNode::chains(rooted, TreeNode::FAN_OUT)),
        Reduce::Pipeline if operands.commutative => up(TreeNode::chains(rooted, 1)),
        Reduce::InOrderBinary
        | Reduce::SegmentedBinomial
        | Reduce::Binary
        | Reduce::Chain
        | Reduce::Pipeline => {
            up(TreeNode::in_order(subgroup));
            pass_to_root(plan, subgroup, subgroup.size - 1, root, data);
        }
        Reduce::Smp | Reduce::SharedMemory | Reduce::Han if !operands.commutative => {
            binomial(plan, subgroup, root, operands, data);
        }
        Reduce::Smp => by_node::reduce(plan, Scheme::Smp, root, operands, data),
        Reduce::SharedMemory => by_node::reduce(plan, Scheme::SharedMemory, root, operands, data),
        Reduce::Han => by_node::reduce(plan, Scheme::Han, root, operands, data),
        Reduce::Binomial => binomial(plan, subgroup, root, operands, data),
        Reduce::Rabenseifner => rabenseifner(plan, subgroup, root, operands, data),
        Reduce::Linear | Reduce::Sequential if subgroup.me != root => {
            plan.send_and_wait(subgroup.rank(root), data);
        }
        Reduce::Linear => fold_all(plan, subgroup, subgroup.size, Pace::AtOnce, data),
        Reduce::Sequential => fold_all(plan, subgroup, subgroup.size, Pace::InTurn, data),
        Reduce::TwoLevel => two_level(plan, subgroup, root, operands, data),
    }
}

/// The algorithm that suits the size, without regard to hosts.
pub fn flat(plan: &mut Plan, subgroup: Subgroup, root: usize, operands: Operands, data: Region) {
    build(
        plan,
        subgroup,
        by_size::reduce(subgroup.size, operands),
        root,
        operands,
        data,
    );
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// α + (P − 1) nβ.
    AtOnce,
    /// (P − 1) (α + nβ).
    InTurn,
}

/// Receives the vectors of the first `count` positions, last first, and reduces them in order.
/// `data` holds this rank's own, and then the result.
pub fn fold_all(plan: &mut Plan, subgroup: Subgroup, count: usize, pace: Pace, data: Region) {
    let result = plan.buffer(data.len);
    for position in (0..count).rev() {
        match (position == subgroup.me, position + 1 == count) {
            (true, true) => plan.copy(data, result),
            (true, false) => plan.combine(data, result),
            (false, true) => plan.receive(subgroup.rank(position), result),
            (false, false) => plan.receive_and_combine(subgroup.rank(position), Side::Left, result),
        }
        if pace == Pace::InTurn {
            plan.wait();
        }
    }
    plan.copy(result, data);
    plan.wait();
}

/// Up a tree, in the order of its positions.
pub fn tree(plan: &mut Plan, tree: Tree, data: Region) {
    plan.count_input_copy(data);
    for generation in tree.children_by_height() {
        generation.for_each(|(child, _)| plan.receive_and_combine(child, Side::Right, data));
        plan.wait();
    }
    if let Some(parent) = tree.parent() {
        plan.send_and_wait(parent, data);
    }
}

/// Up a tree. A rank sends a segment to its parent while it receives the next. The first operand is
/// received where the result goes, so the input is not copied.
fn in_segments(plan: &mut Plan, node: &TreeNode, segment: u64, operands: Operands, data: Region) {
    for segment in plan.segments(data, segment, operands.element).iter() {
        from_children(plan, Medium::Message, node, segment);
        plan.wait();
        if let Some(parent) = node.parent {
            plan.send(parent, segment);
        }
    }
    plan.wait();
}

/// Each child's operand in turn goes to the left of `data`.
pub fn from_children(plan: &mut Plan, medium: Medium, node: &TreeNode, data: Region) {
    for &child in &node.children {
        plan.receive_and_combine_by(medium, child, Side::Left, data);
        plan.wait();
    }
}

/// ⌈log P⌉ (α + nβ). To keep their order, non-commutative operands go by way of position 0.
fn binomial(plan: &mut Plan, subgroup: Subgroup, root: usize, operands: Operands, data: Region) {
    let top = if operands.commutative { root } else { 0 };
    tree(plan, Tree::new(subgroup.starting_at(top), 2), data);
    pass_to_root(plan, subgroup, top, root, data);
}

fn pass_to_root(plan: &mut Plan, subgroup: Subgroup, top: usize, root: usize, data: Region) {
    if top != root && subgroup.me == top {
        plan.send_and_wait(subgroup.rank(root), data);
    } else if top != root && subgroup.me == root {
        plan.receive_and_wait(subgroup.rank(top), data);
    }
}

/// Recursive halving, and a gather that retraces it. 2 log P α + 2nβ, and α + nβ more unless P
/// is a power of two.
fn rabenseifner(
    plan: &mut Plan,
    subgroup: Subgroup,
    root: usize,
    operands: Operands,
    data: Region,
) {
    plan.count_input_copy(data);
    let cube = Hypercube::new(subgroup, Some(root));
    let Some(vertex) = cube.fold(plan, data) else {
        return;
    };
    let halves = Halves::sharing(&cube, operands, data);
    halves.reduce(plan, vertex);
    for mask in cube.masks().rev() {
        let partner = vertex ^ mask;
        if (vertex ^ cube.vertex_of(root)) & mask != 0 {
            return plan.send_and_wait(cube.rank(partner), halves.kept(vertex, mask));
        }
        plan.receive_and_wait(cube.rank(partner), halves.kept(partner, mask));
    }
}

/// A reduction on each host, and then one among the hosts' leaders.
fn two_level(plan: &mut Plan, subgroup: Subgroup, root: usize, operands: Operands, data: Region) {
    let hierarchy = (plan.place.hierarchy)();
    if !operands.commutative && !hierarchy.is_contiguous() {
        return flat(plan, subgroup, root, operands, data);
    }
    let levels = Levels::new(&hierarchy, subgroup.me, root);
    binomial(plan, levels.host, levels.leader, operands, data);
    if let Some(leaders) = levels.leaders {
        flat(plan, leaders, levels.root, operands, data);
    }
}
