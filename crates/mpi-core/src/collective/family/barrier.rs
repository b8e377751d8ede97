//! Barriers. Most are an allreduce of nothing.

use super::allreduce;
use crate::collective::algorithms::Barrier;
use crate::collective::plan::Plan;
use crate::collective::schedule::Region;
use crate::collective::shapes::{Circle, Levels, Tree};

const NOTHING: Region = Region::EMPTY;

pub fn build(plan: &mut Plan, circle: Circle, algorithm: Barrier) {
    match algorithm {
        Barrier::Dissemination => dissemination(plan, circle),
        Barrier::RecursiveDoubling => allreduce::recursive_doubling(plan, circle, NOTHING),
        Barrier::Linear => allreduce::tree(plan, Tree::new(circle, circle.size), NOTHING),
        Barrier::Binomial => allreduce::tree(plan, Tree::new(circle, 2), NOTHING),
        Barrier::WideTree => allreduce::tree(plan, Tree::new(circle, Tree::WIDE), NOTHING),
        Barrier::TwoLevel => {
            let hierarchy = (plan.place.hierarchy)();
            let levels = Levels::new(&hierarchy, circle.me, 0);
            allreduce::around_leaders(plan, &levels, NOTHING, dissemination);
        }
    }
}

/// Each rank signals the one 1, 2, 4... places ahead. ⌈log P⌉ α.
fn dissemination(plan: &mut Plan, circle: Circle) {
    for stride in circle.strides(2) {
        plan.send(circle.rank(circle.ahead(stride)), NOTHING);
        plan.receive_alone(circle.rank(circle.behind(stride)), NOTHING);
    }
}
