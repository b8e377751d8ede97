//! The trees along which libraries pass segments. A subtree need not be a run of positions.

use std::iter::successors;

use smallvec::SmallVec;

use super::shapes::{Subgroup, Tree};

/// A rank's neighbours in a tree, as ranks of the team. The root is at position 0.
pub struct TreeNode {
    pub parent: Option<usize>,
    /// In the order in which they are served.
    pub children: SmallVec<[usize; 8]>,
}

impl TreeNode {
    /// How many chains Open MPI hangs from the root, and the radix of its k-nomial tree.
    pub const FAN_OUT: usize = 4;

    /// `children` are positions in rising order, and end at the subgroup's size.
    fn new(
        subgroup: Subgroup,
        parent: impl FnOnce() -> usize,
        children: impl Iterator<Item = usize>,
    ) -> Self {
        let children = children.take_while(|&child| child < subgroup.size);
        Self {
            parent: (subgroup.me > 0).then(|| subgroup.rank(parent())),
            children: children.map(|child| subgroup.rank(child)).collect(),
        }
    }

    /// The children of position p are `radix` × p + 1 and the next ones.
    pub fn k_ary(subgroup: Subgroup, radix: usize) -> Self {
        let me = subgroup.me;
        Self::new(
            subgroup,
            || (me - 1) / radix,
            radix * me + 1..=radix * (me + 1),
        )
    }

    /// Open MPI's binary tree. Odd positions form one of the root's subtrees, and even ones the other.
    pub fn binary(subgroup: Subgroup) -> Self {
        let me = subgroup.me;
        let width = 1 << (me + 1).ilog2();
        let is_first_child = me + 1 < width + width / 2;
        let parent = || me - if is_first_child { width / 2 } else { width };
        Self::new(subgroup, parent, [me + width, me + 2 * width].into_iter())
    }

    /// The binomial tree of Open MPI's broadcast, whose longest edges lead to the leaves.
    pub fn binomial_near_first(subgroup: Subgroup) -> Self {
        let me = subgroup.me;
        let distances = successors(Some((me + 1).next_power_of_two()), |distance| {
            Some(2 * distance)
        });
        Self::new(
            subgroup,
            || me - (1 << me.ilog2()),
            distances.map(|distance| me + distance),
        )
    }

    /// The other positions hang from the root in `count` runs, which differ by one at most.
    pub fn chains(subgroup: Subgroup, count: usize) -> Self {
        let (me, others) = (subgroup.me, subgroup.size - 1);
        let heads = (0..count).map(|chain| 1 + others / count * chain + chain.min(others % count));
        let is_head = |position| heads.clone().any(|head| head == position);
        let parent = || if is_head(me) { 0 } else { me - 1 };
        match me {
            0 => Self::new(subgroup, parent, heads.clone()),
            _ => Self::new(
                subgroup,
                parent,
                (!is_head(me + 1)).then_some(me + 1).into_iter(),
            ),
        }
    }

    /// With the children that have the largest subtrees first.
    pub fn k_nomial(subgroup: Subgroup, radix: usize) -> Self {
        let tree = Tree::new(subgroup, radix);
        let children = tree.children_by_height().rev().flatten();
        Self {
            parent: tree.parent(),
            children: children.map(|(child, _)| child).collect(),
        }
    }

    /// A binary tree whose root is the last position. Every subtree is a run that ends at its root,
    /// and the later child comes first, so that a reduction can keep the order of the ranks.
    pub fn in_order(subgroup: Subgroup) -> Self {
        let (mut run, mut parent) = (0..subgroup.size, None);
        loop {
            let (top, middle) = (run.end - 1, run.start + run.len() / 2);
            let halves = [middle..top, run.start..middle];
            match halves.iter().find(|half| half.contains(&subgroup.me)) {
                Some(half) => (run, parent) = (half.clone(), Some(subgroup.rank(top))),
                None => {
                    let halves = halves.iter().filter(|half| !half.is_empty());
                    let children = halves.map(|half| subgroup.rank(half.end - 1)).collect();
                    return Self { parent, children };
                }
            }
        }
    }
}
