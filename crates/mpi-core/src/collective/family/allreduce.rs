//! Allreduces, in place. Every rank ends with the same bits: either one rank computes an element,
//! or several compute it from the same operands in the same order.

use super::reduce::Pace;
use super::reduce_scatter::{self, Halves};
use super::{allgather, bcast, reduce};
use crate::collective::algorithms::{Allreduce, Bcast};
use crate::collective::plan::{Blocks, Cut, Plan, Side};
use crate::collective::schedule::Region;
use crate::collective::select::Selector;
use crate::collective::shapes::{Circle, Cube, Levels, Tree};
use crate::collective::{Operands, by_size, simgrid};

pub fn build(
    plan: &mut Plan,
    circle: Circle,
    algorithm: Allreduce,
    selector: &Selector,
    operands: Operands,
    data: Region,
) {
    let mut through_root = |up, down| {
        reduce::build(plan, circle, up, 0, operands, data);
        bcast::build(plan, circle, down, 0, data);
    };
    match algorithm {
        Allreduce::ReduceBcast => through_root(selector.reduce(operands), selector.bcast(data.len)),
        Allreduce::RingAndRest => ring_and_rest(plan, circle, selector, operands, data),
        Allreduce::LinearBinomial => through_root(simgrid::reduce(operands), Bcast::Binomial),
        Allreduce::RecursiveDoubling => recursive_doubling(plan, circle, data),
        Allreduce::Ring if operands.commutative => ring(plan, circle, operands, data),
        Allreduce::Ring | Allreduce::Rabenseifner => rabenseifner(plan, circle, operands, data),
        Allreduce::Linear => linear(plan, circle, data),
        Allreduce::WideTree => tree(plan, Tree::new(circle, Tree::WIDE), data),
        Allreduce::TwoLevel => {
            let flat = |plan: &mut Plan, circle: Circle| {
                let algorithm = by_size::allreduce(circle.size, operands);
                build(plan, circle, algorithm, selector, operands, data);
            };
            let hierarchy = (plan.place.hierarchy)();
            if operands.commutative || hierarchy.is_contiguous() {
                around_leaders(plan, &Levels::new(&hierarchy, circle.me, 0), data, flat);
            } else {
                flat(plan, circle);
            }
        }
    }
}

/// Partners 1, 2, 4... apart swap their vectors. log P (α + nβ), and 2 (α + nβ) more unless P is
/// a power of two.
pub fn recursive_doubling(plan: &mut Plan, circle: Circle, data: Region) {
    let cube = Cube::new(circle, None);
    if let Some(corner) = cube.fold(plan, data) {
        for partner in cube.masks().map(|mask| corner ^ mask) {
            plan.send(cube.rank(partner), data);
            plan.merge(cube.rank(partner), Side::of(partner, corner), data);
            plan.wait();
        }
    }
    cube.unfold(plan, data);
}

/// Recursive halving, and an allgather that retraces it. 2 log P α + 2nβ, and 2 (α + nβ) more
/// unless P is a power of two.
fn rabenseifner(plan: &mut Plan, circle: Circle, operands: Operands, data: Region) {
    let cube = Cube::new(circle, None);
    if let Some(corner) = cube.fold(plan, data) {
        let halves = Halves::sharing(&cube, operands, data);
        halves.reduce(plan, corner);
        for mask in cube.masks().rev() {
            let partner = corner ^ mask;
            plan.send(cube.rank(partner), halves.kept(corner, mask));
            plan.receive_alone(cube.rank(partner), halves.kept(partner, mask));
        }
    }
    cube.unfold(plan, data);
}

/// Twice round the circle, to reduce and to gather. 2 (P − 1) (α + nβ / P). Commutative only.
fn ring(plan: &mut Plan, circle: Circle, operands: Operands, data: Region) {
    let blocks = Blocks {
        all: data,
        cut: Cut::shares(operands, circle.size),
    };
    reduce_scatter::ring(plan, circle, blocks);
    allgather::ring(plan, circle, blocks);
}

/// SimGrid's ring, which takes equal blocks only. What is left over is an allreduce of its own.
fn ring_and_rest(
    plan: &mut Plan,
    circle: Circle,
    selector: &Selector,
    operands: Operands,
    data: Region,
) {
    let rest = Operands {
        count: operands.count % circle.size as u64,
        ..operands
    };
    let even = Operands {
        count: operands.count - rest.count,
        ..operands
    };
    if even.count == 0 {
        return build(
            plan,
            circle,
            Allreduce::ReduceBcast,
            selector,
            operands,
            data,
        );
    }
    build(
        plan,
        circle,
        Allreduce::Ring,
        selector,
        even,
        data.part(0..even.bytes()),
    );
    if rest.count > 0 {
        let leftover = data.part(even.bytes()..data.len);
        build(
            plan,
            circle,
            selector.allreduce(rest),
            selector,
            rest,
            leftover,
        );
    }
}

/// All pairs at once. α + (P − 1) nβ.
fn linear(plan: &mut Plan, circle: Circle, data: Region) {
    (1..circle.size).for_each(|step| plan.send(circle.rank(circle.ahead(step)), data));
    reduce::fold_all(plan, circle, circle.size, Pace::AtOnce, data);
}

/// Up a tree and down again: 2 (P − 1) messages in all, the fewest possible.
pub fn tree(plan: &mut Plan, tree: Tree, data: Region) {
    reduce::tree(plan, tree, data);
    bcast::tree(plan, tree, data);
}

/// A reduction on each host, `among_leaders`, and a broadcast on each host.
pub fn around_leaders(
    plan: &mut Plan,
    levels: &Levels,
    data: Region,
    among_leaders: impl FnOnce(&mut Plan, Circle),
) {
    let host = Tree::new(levels.host, 2);
    reduce::tree(plan, host, data);
    if let Some(leaders) = levels.leaders {
        among_leaders(plan, leaders);
    }
    bcast::tree(plan, host, data);
}
