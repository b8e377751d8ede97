//! Broadcasts.

use super::{allgather, scatter};
use crate::collective::algorithms::Bcast;
use crate::collective::by_size;
use crate::collective::plan::{Blocks, Cut, Plan};
use crate::collective::schedule::Region;
use crate::collective::shapes::{Circle, Levels, Tree};

pub fn build(plan: &mut Plan, circle: Circle, algorithm: Bcast, root: usize, data: Region) {
    let rooted = circle.starting_at(root);
    match algorithm {
        Bcast::Binomial => tree(plan, Tree::new(rooted, 2), data),
        Bcast::Linear => tree(plan, Tree::new(rooted, rooted.size), data),
        Bcast::ScatterDoubling => {
            scatter_then(plan, rooted, data, allgather::recursive_doubling);
        }
        Bcast::ScatterRing => scatter_then(plan, rooted, data, allgather::ring),
        Bcast::TwoLevel => two_level(plan, circle, root, data),
    }
}

/// The algorithm that suits the size, without regard to hosts.
pub fn flat(plan: &mut Plan, circle: Circle, root: usize, data: Region) {
    build(
        plan,
        circle,
        by_size::bcast(circle.size, data.len),
        root,
        data,
    );
}

/// Down a tree, the farthest children first. Binomial: ⌈log P⌉ (α + nβ). Star: α + (P − 1) nβ.
pub fn tree(plan: &mut Plan, tree: Tree, data: Region) {
    if let Some(parent) = tree.parent() {
        plan.receive_alone(parent, data);
    }
    for generation in tree.generations().rev() {
        generation.for_each(|(child, _)| plan.send(child, data));
        plan.wait();
    }
}

/// A binomial scatter, ⌈log P⌉ α + nβ, and then an allgather.
fn scatter_then(
    plan: &mut Plan,
    circle: Circle,
    data: Region,
    allgather: fn(&mut Plan, Circle, Blocks),
) {
    let cut = Cut::Shares {
        count: data.len,
        element: 1,
        parts: circle.size as u64,
    };
    let blocks = Blocks { all: data, cut };
    let tree = Tree::new(circle, 2);
    scatter::tree(plan, tree, cut, blocks.run(tree.subtree()));
    allgather(plan, circle, blocks);
}

/// A broadcast among the hosts' leaders, and then one on each host.
fn two_level(plan: &mut Plan, circle: Circle, root: usize, data: Region) {
    let hierarchy = (plan.place.hierarchy)();
    let levels = Levels::new(&hierarchy, circle.me, root);
    if let Some(leaders) = levels.leaders {
        flat(plan, leaders, levels.root, data);
    }
    build(plan, levels.host, Bcast::Binomial, levels.leader, data);
}
