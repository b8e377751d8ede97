//! Barriers. Most are an allreduce of zero bytes.

use super::allreduce;
use super::by_node::{self, Scheme};
use crate::collective::algorithms::Barrier;
use crate::collective::plan::Plan;
use crate::collective::schedule::Region;
use crate::collective::shapes::{Levels, Subgroup, Tree};

const NOTHING: Region = Region::EMPTY;

pub fn build(plan: &mut Plan, subgroup: Subgroup, algorithm: Barrier) {
    match algorithm {
        Barrier::Dissemination => dissemination(plan, subgroup),
        Barrier::RecursiveDoubling => allreduce::recursive_doubling(plan, subgroup, NOTHING),
        Barrier::Linear => allreduce::tree(plan, Tree::new(subgroup, subgroup.size), NOTHING),
        Barrier::Binomial => allreduce::tree(plan, Tree::new(subgroup, 2), NOTHING),
        Barrier::WideTree => allreduce::tree(plan, Tree::new(subgroup, Tree::WIDE), NOTHING),
        Barrier::SharedMemory => by_node::barrier(plan, Scheme::SharedMemory),
        Barrier::Han => by_node::barrier(plan, Scheme::Han),
        Barrier::TwoLevel => {
            let hierarchy = (plan.place.hierarchy)();
            let levels = Levels::new(&hierarchy, subgroup.me, 0);
            allreduce::around_leaders(plan, &levels, NOTHING, dissemination);
        }
    }
}

/// Each rank signals the one 1, 2, 4... places ahead. ⌈log P⌉ α.
fn dissemination(plan: &mut Plan, subgroup: Subgroup) {
    for stride in subgroup.strides(2) {
        plan.send(subgroup.rank(subgroup.ahead(stride)), NOTHING);
        plan.receive_and_wait(subgroup.rank(subgroup.behind(stride)), NOTHING);
    }
}
