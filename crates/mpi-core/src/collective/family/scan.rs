//! Prefix reductions. A rank waits for lower ranks only.

use super::reduce::{self, Pace};
use crate::collective::algorithms::Scan;
use crate::collective::plan::{Plan, Side};
use crate::collective::schedule::Region;
use crate::collective::shapes::Circle;

/// Whether a rank's own vector is part of its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Own {
    Included,
    Excluded,
}

pub fn build(plan: &mut Plan, circle: Circle, algorithm: Scan, own: Own, data: Region) -> Region {
    let count = circle.me + usize::from(own == Own::Included);
    let result = match algorithm {
        Scan::RecursiveDoubling => recursive_doubling(plan, circle, own, data),
        Scan::Linear => linear(plan, circle, count, data),
    };
    if count == 0 { Region::EMPTY } else { result }
}

/// Each rank passes its running result 1, 2, 4... places up. ⌈log P⌉ (α + nβ).
fn recursive_doubling(plan: &mut Plan, circle: Circle, own: Own, data: Region) -> Region {
    let (before, arrived) = (plan.buffer(data.len), plan.buffer(data.len));
    for stride in circle.strides(2) {
        if circle.me + stride < circle.size {
            plan.send(circle.rank(circle.me + stride), data);
        }
        match circle.me.checked_sub(stride).map(|from| circle.rank(from)) {
            None => {}
            Some(from) if own == Own::Included => plan.merge(from, Side::Left, data),
            Some(from) if stride == 1 => {
                plan.receive(from, before);
                plan.combine(before, data);
            }
            Some(from) => {
                plan.receive(from, arrived);
                plan.combine(arrived, before);
                plan.combine(arrived, data);
            }
        }
        plan.wait();
    }
    if own == Own::Included { data } else { before }
}

/// Each rank sends to all higher ones at once. α + (P − 1) nβ.
fn linear(plan: &mut Plan, circle: Circle, count: usize, data: Region) -> Region {
    (circle.me + 1..circle.size).for_each(|to| plan.send(circle.rank(to), data));
    if count > 0 {
        reduce::fold_all(plan, circle, count, Pace::AtOnce, data);
    }
    data
}
