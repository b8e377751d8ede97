//! Prefix reductions. A rank waits for lower ranks only.

use super::reduce::{self, Pace};
use crate::collective::algorithms::Scan;
use crate::collective::plan::{Plan, Side};
use crate::collective::schedule::Region;
use crate::collective::shapes::Subgroup;

/// Whether a rank's own vector is part of its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Own {
    Included,
    Excluded,
}

pub fn build(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: Scan,
    own: Own,
    data: Region,
) -> Region {
    let count = subgroup.me + usize::from(own == Own::Included);
    plan.count_input_copy(data);
    let result = match algorithm {
        Scan::RecursiveDoubling => recursive_doubling(plan, subgroup, own, data),
        Scan::Linear => linear(plan, subgroup, count, data),
        Scan::Chain => chain(plan, subgroup, own, data),
    };
    if count == 0 { Region::EMPTY } else { result }
}

/// Each rank passes its running result 1, 2, 4... places up. ⌈log P⌉ (α + nβ).
fn recursive_doubling(plan: &mut Plan, subgroup: Subgroup, own: Own, data: Region) -> Region {
    let (before, arrived) = (plan.buffer(data.len), plan.buffer(data.len));
    for stride in subgroup.strides(2) {
        if subgroup.me + stride < subgroup.size {
            plan.send(subgroup.rank(subgroup.me + stride), data);
        }
        match subgroup
            .me
            .checked_sub(stride)
            .map(|from| subgroup.rank(from))
        {
            None => {}
            Some(from) if own == Own::Included => plan.receive_and_combine(from, Side::Left, data),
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
fn linear(plan: &mut Plan, subgroup: Subgroup, count: usize, data: Region) -> Region {
    (subgroup.me + 1..subgroup.size).for_each(|to| plan.send(subgroup.rank(to), data));
    if count > 0 {
        reduce::fold_all(plan, subgroup, count, Pace::AtOnce, data);
    }
    data
}

/// The running result passes from each rank to the next. (P − 1) (α + nβ).
fn chain(plan: &mut Plan, subgroup: Subgroup, own: Own, data: Region) -> Region {
    let (before, is_last) = (plan.buffer(data.len), subgroup.me + 1 == subgroup.size);
    if subgroup.me > 0 {
        plan.receive_and_wait(subgroup.rank(subgroup.me - 1), before);
        if own == Own::Included || !is_last {
            plan.combine(before, data);
        }
    }
    if !is_last {
        plan.send_and_wait(subgroup.rank(subgroup.me + 1), data);
    }
    if own == Own::Included { data } else { before }
}
