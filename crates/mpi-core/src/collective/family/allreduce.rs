//! Allreduces, in place. Every rank ends with the same bits: either one rank computes an element,
//! or several compute it from the same operands in the same order.

use super::by_node::{self, Scheme};
use super::reduce::Pace;
use super::reduce_scatter::{self, Halves};
use super::{allgather, bcast, reduce};
use crate::collective::algorithms::{Allreduce, Bcast, Reduce};
use crate::collective::plan::{Blocks, Layout, Plan, Side};
use crate::collective::schedule::Region;
use crate::collective::segments::{MAX_SEGMENTS, Segmented};
use crate::collective::select::Selector;
use crate::collective::shapes::{Hypercube, Levels, Subgroup, Tree};
use crate::collective::{Operands, by_size, simgrid};

const RING_SEGMENT: u64 = 1 << 20;

pub fn build(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: Allreduce,
    selector: &Selector,
    operands: Operands,
    data: Region,
) {
    let mut through_root = |up: Segmented<Reduce>, down: Segmented<Bcast>| {
        reduce::build(plan, subgroup, up, 0, operands, data);
        bcast::build(plan, subgroup, down, 0, data);
    };
    match algorithm {
        Allreduce::ReduceBcast => through_root(selector.reduce(operands), selector.bcast(data.len)),
        Allreduce::RingAndRest => ring_and_rest(plan, subgroup, selector, operands, data),
        Allreduce::LinearBinomial => {
            through_root(simgrid::reduce(operands).into(), Bcast::Binomial.into())
        }
        Allreduce::Sequential => through_root(Reduce::Sequential.into(), Bcast::Linear.into()),
        Allreduce::Binomial => tree(plan, Tree::new(subgroup, 2), data),
        Allreduce::Smp | Allreduce::SharedMemory | Allreduce::Han if !operands.commutative => {
            recursive_doubling(plan, subgroup, data);
        }
        Allreduce::Smp => by_node::allreduce(plan, Scheme::Smp, selector, operands, data),
        Allreduce::SharedMemory => {
            by_node::allreduce(plan, Scheme::SharedMemory, selector, operands, data)
        }
        Allreduce::Han => by_node::allreduce(plan, Scheme::Han, selector, operands, data),
        Allreduce::RecursiveDoubling => recursive_doubling(plan, subgroup, data),
        Allreduce::Ring if operands.commutative => ring(plan, subgroup, 1, operands, data),
        Allreduce::SegmentedRing if operands.commutative => {
            let ranks = subgroup.size as u64;
            let segments = plan.segments(data, RING_SEGMENT, operands.element).count();
            let laps = (2 * segments + ranks - 1) / (2 * ranks);
            ring(
                plan,
                subgroup,
                laps.min(MAX_SEGMENTS / ranks).max(1),
                operands,
                data,
            );
        }
        Allreduce::SegmentedRing | Allreduce::Ring | Allreduce::Rabenseifner => {
            rabenseifner(plan, subgroup, operands, data)
        }
        Allreduce::Linear => linear(plan, subgroup, data),
        Allreduce::WideTree => tree(plan, Tree::new(subgroup, Tree::WIDE), data),
        Allreduce::TwoLevel => {
            let flat = |plan: &mut Plan, subgroup: Subgroup| {
                let algorithm = by_size::allreduce(subgroup.size, operands);
                build(plan, subgroup, algorithm, selector, operands, data);
            };
            let hierarchy = (plan.place.hierarchy)();
            if operands.commutative || hierarchy.is_contiguous() {
                around_leaders(plan, &Levels::new(&hierarchy, subgroup.me, 0), data, flat);
            } else {
                flat(plan, subgroup);
            }
        }
    }
}

/// Partners 1, 2, 4... apart swap their vectors. log P (α + nβ), and 2 (α + nβ) more unless P is
/// a power of two.
pub fn recursive_doubling(plan: &mut Plan, subgroup: Subgroup, data: Region) {
    plan.count_input_copy(data);
    let cube = Hypercube::new(subgroup, None);
    if let Some(vertex) = cube.fold(plan, data) {
        for partner in cube.masks().map(|mask| vertex ^ mask) {
            plan.send(cube.rank(partner), data);
            plan.receive_and_combine(cube.rank(partner), Side::of(partner, vertex), data);
            plan.wait();
        }
    }
    cube.unfold(plan, data);
}

/// Recursive halving, and an allgather that retraces it. 2 log P α + 2nβ, and 2 (α + nβ) more
/// unless P is a power of two.
fn rabenseifner(plan: &mut Plan, subgroup: Subgroup, operands: Operands, data: Region) {
    plan.count_input_copy(data);
    let cube = Hypercube::new(subgroup, None);
    if let Some(vertex) = cube.fold(plan, data) {
        let halves = Halves::sharing(&cube, operands, data);
        halves.reduce(plan, vertex);
        for mask in cube.masks().rev() {
            let partner = vertex ^ mask;
            plan.send(cube.rank(partner), halves.kept(vertex, mask));
            plan.receive_and_wait(cube.rank(partner), halves.kept(partner, mask));
        }
    }
    cube.unfold(plan, data);
}

/// `laps` times round the ring to reduce a part of each block, and once more to gather. With one
/// lap, 2 (P − 1) (α + nβ / P). Commutative only.
fn ring(plan: &mut Plan, subgroup: Subgroup, laps: u64, operands: Operands, data: Region) {
    let blocks = Blocks {
        all: data,
        layout: Layout::shares(operands, subgroup.size),
    };
    plan.count_input_copy(data);
    for lap in 0..laps as usize {
        reduce_scatter::ring(plan, subgroup, |block| {
            let block = blocks.one(block);
            let count = block.len / operands.element.max(1);
            block.part(
                Layout::shares(Operands { count, ..operands }, laps as usize).range(lap..lap + 1),
            )
        });
    }
    allgather::ring(plan, subgroup, blocks);
}

/// SimGrid's ring, which takes equal blocks only. What is left over is an allreduce of its own.
fn ring_and_rest(
    plan: &mut Plan,
    subgroup: Subgroup,
    selector: &Selector,
    operands: Operands,
    data: Region,
) {
    let rest = Operands {
        count: operands.count % subgroup.size as u64,
        ..operands
    };
    let even = Operands {
        count: operands.count - rest.count,
        ..operands
    };
    if even.count == 0 {
        return build(
            plan,
            subgroup,
            Allreduce::ReduceBcast,
            selector,
            operands,
            data,
        );
    }
    build(
        plan,
        subgroup,
        Allreduce::Ring,
        selector,
        even,
        data.part(0..even.bytes()),
    );
    if rest.count > 0 {
        let leftover = data.part(even.bytes()..data.len);
        build(
            plan,
            subgroup,
            selector.allreduce(rest),
            selector,
            rest,
            leftover,
        );
    }
}

/// All pairs at once. α + (P − 1) nβ.
fn linear(plan: &mut Plan, subgroup: Subgroup, data: Region) {
    (1..subgroup.size).for_each(|step| plan.send(subgroup.rank(subgroup.ahead(step)), data));
    reduce::fold_all(plan, subgroup, subgroup.size, Pace::AtOnce, data);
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
    among_leaders: impl FnOnce(&mut Plan, Subgroup),
) {
    let host = Tree::new(levels.host, 2);
    reduce::tree(plan, host, data);
    if let Some(leaders) = levels.leaders {
        among_leaders(plan, leaders);
    }
    bcast::tree(plan, host, data);
}
