//! Broadcasts.

use super::{allgather, scatter};
use crate::collective::algorithms::Bcast;
use crate::collective::by_size;
use crate::collective::plan::{Blocks, Layout, Plan};
use crate::collective::schedule::Region;
use crate::collective::shapes::{Levels, Subgroup, Tree};

pub fn build(plan: &mut Plan, subgroup: Subgroup, algorithm: Bcast, root: usize, data: Region) {
    let rooted = subgroup.starting_at(root);
    match algorithm {
        Bcast::Binomial => tree(plan, Tree::new(rooted, 2), data),
        Bcast::Linear => tree(plan, Tree::new(rooted, rooted.size), data),
        Bcast::ScatterDoubling => {
            scatter_then(plan, rooted, data, allgather::recursive_doubling);
        }
        Bcast::ScatterRing => scatter_then(plan, rooted, data, allgather::ring),
        Bcast::TwoLevel => two_level(plan, subgroup, root, data),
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
