//! Reductions that leave each rank one block. Empty blocks are sent too, so every rank waits
//! for all.

use super::direct::Empty;
use super::reduce::{self, Pace};
use super::{alltoall, scatter};
use crate::collective::algorithms::{Reduce, ReduceScatter};
use crate::collective::plan::{Blocks, Layout, Plan, Side, offsets};
use crate::collective::schedule::Region;
use crate::collective::segments::Segmented;
use crate::collective::select::Selector;
use crate::collective::shapes::{Hypercube, Subgroup};
use crate::collective::{Operands, simgrid};

pub fn build(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: ReduceScatter,
    selector: &Selector,
    operands: Operands,
    blocks: Blocks,
) -> Region {
    let mut through_root = |up: Segmented<Reduce>| {
        reduce::build(plan, subgroup, up, 0, operands, blocks.all);
        scatter_from_first(plan, subgroup, blocks)
    };
    let in_place: fn(&mut Plan, Subgroup, Blocks) -> Region = match algorithm {
        ReduceScatter::ThroughRoot => return through_root(simgrid::reduce(operands).into()),
        ReduceScatter::Nonoverlapping => return through_root(selector.reduce(operands)),
        ReduceScatter::BinomialLinear => return through_root(Reduce::Binomial.into()),
        ReduceScatter::Linear => return linear(plan, subgroup, blocks),
        ReduceScatter::Pairwise if operands.commutative => return pairwise(plan, subgroup, blocks),
        ReduceScatter::Ring if operands.commutative => |plan, subgroup, blocks| {
            ring(plan, subgroup, |block| blocks.one(block));
            blocks.one(subgroup.me)
        },
        ReduceScatter::HalvingFarFirst if operands.commutative => {
            |plan, subgroup, blocks| on_hypercube(plan, subgroup, blocks, halve_far_first)
        }
        ReduceScatter::RecursiveHalving
        | ReduceScatter::HalvingFarFirst
        | ReduceScatter::Pairwise
        | ReduceScatter::Ring => {
            |plan, subgroup, blocks| on_hypercube(plan, subgroup, blocks, halve_near_first)
        }
        ReduceScatter::RecursiveDoubling => recursive_doubling,
    };
    // These reduce in a copy of the whole input, and copy the result out of it.
    plan.count_input_copy(blocks.all);
    let own = in_place(plan, subgroup, blocks);
    plan.count_copy(own.len);
    own
}

/// A vector that a hypercube halves again and again. The nearest partners go first, so that a
/// partial result always covers consecutive ranks. Each vertex ends with the block whose index
/// is its own with the bits reversed.
pub struct Halves<'a> {
    cube: &'a Hypercube<'a>,
    blocks: Blocks<'a>,
}

impl<'a> Halves<'a> {
    pub fn sharing(cube: &'a Hypercube<'a>, operands: Operands, all: Region) -> Self {
        let layout = Layout::shares(operands, cube.size);
        Self {
            cube,
            blocks: Blocks { all, layout },
        }
    }

    /// What `vertex` keeps in its exchange across `mask`.
    pub fn kept(&self, vertex: usize, mask: usize) -> Region {
        let first = reversed(vertex % (2 * mask), self.cube);
        self.blocks.run(first..first + self.cube.size / (2 * mask))
    }

    pub fn reduce(&self, plan: &mut Plan, vertex: usize) {
        for mask in self.cube.masks() {
            let partner = vertex ^ mask;
            plan.send(self.cube.rank(partner), self.kept(partner, mask));
            plan.receive_and_combine(
                self.cube.rank(partner),
                Side::of(partner, vertex),
                self.kept(vertex, mask),
            );
            plan.wait();
        }
    }
}

fn reversed(vertex: usize, cube: &Hypercube) -> usize {
    vertex
        .reverse_bits()
        .unbounded_shr(usize::BITS - cube.size.ilog2())
}

/// Runs `halve` on the largest hypercube. It gives the blocks for which the vertex stands.
fn on_hypercube(
    plan: &mut Plan,
    subgroup: Subgroup,
    blocks: Blocks,
    halve: fn(&mut Plan, &Hypercube, usize, Blocks) -> Region,
) -> Region {
    let cube = Hypercube::new(subgroup, None);
    let Some(vertex) = cube.fold(plan, blocks.all) else {
        let own = plan.buffer(blocks.one(subgroup.me).len);
        cube.unfold(plan, own);
        return own;
    };
    let held = halve(plan, &cube, vertex, blocks);

    // The later rank of a pair stands for both.
    let boundary = held.len - blocks.one(subgroup.me).len;
    cube.unfold(plan, held.part(0..boundary));
    held.part(boundary..held.len)
}

/// The farthest partners go first, and so swap the most. It costs what [`halve_near_first`] does
/// if all links are alike. Commutative only.
fn halve_far_first(plan: &mut Plan, cube: &Hypercube, vertex: usize, blocks: Blocks) -> Region {
    let kept = |vertex: usize, mask: usize| {
        let first = vertex - vertex % mask;
        blocks.run(cube.positions(first).start..cube.positions(first + mask - 1).end)
    };
    for mask in cube.masks().rev() {
        let partner = vertex ^ mask;
        plan.send(cube.rank(partner), kept(partner, mask));
        plan.receive_and_combine(cube.rank(partner), Side::Left, kept(vertex, mask));
        plan.wait();
    }
    kept(vertex, 1)
}

/// log P α + nβ, and 2α + nβ more unless P is a power of two.
fn halve_near_first(plan: &mut Plan, cube: &Hypercube, vertex: usize, blocks: Blocks) -> Region {
    let shuffled = (0..cube.size).map(|at| blocks.layout.range(cube.positions(reversed(at, cube))));
    let starts = offsets(shuffled.clone().map(|piece| piece.end - piece.start));
    let all = plan.rearrange(blocks.all, shuffled);
    let halves = Halves {
        cube,
        blocks: Blocks {
            all,
            layout: Layout::At(&starts),
        },
    };
    halves.reduce(plan, vertex);
    halves.blocks.one(reversed(vertex, cube))
}

/// Groups of 1, 2, 4... ranks swap all blocks but their own. About ⌈log P⌉ (α + nβ).
fn recursive_doubling(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) -> Region {
    let Subgroup { me, size, .. } = subgroup;
    let theirs = plan.buffer(blocks.all.len);
    for stride in subgroup.strides(2) {
        let first_of = |position: usize| position - position % stride;
        let all_but_group_of = |position: usize| {
            let first = first_of(position);
            [0..first, size.min(first + stride)..size].map(|run| blocks.layout.range(run))
        };
        let partner = me ^ stride;
        if first_of(partner) >= size {
            continue;
        }
        let wanted = all_but_group_of(partner);
        if partner < size {
            plan.send_pieces(subgroup.rank(partner), blocks.all, all_but_group_of(me));
            plan.receive_pieces(subgroup.rank(partner), theirs, wanted.clone());
            plan.wait();
        }
        // If the other group is short of ranks, those here that have a partner tell the rest.
        let served = size - first_of(partner);
        for step in (0..stride.ilog2()).rev().map(|bit| 1 << bit) {
            let is_served = |position: usize| position % (2 * step) < served;
            match (is_served(me), is_served(me ^ step)) {
                (true, false) => plan.send_pieces(subgroup.rank(me ^ step), theirs, wanted.clone()),
                (false, true) => {
                    plan.receive_pieces(subgroup.rank(me ^ step), theirs, wanted.clone())
                }
                _ => {}
            }
            plan.wait();
        }
        for piece in wanted {
            plan.combine_on_side(
                theirs.part(piece.clone()),
                Side::of(partner, me),
                blocks.all.part(piece),
            );
        }
    }
    blocks.one(me)
}

/// One other rank in each round. (P − 1) (α + sβ). Commutative only.
fn pairwise(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) -> Region {
    let own = plan.duplicate(blocks.one(subgroup.me));
    plan.count_copy(own.len);
    for (to, from) in alltoall::pairings(subgroup, false) {
        plan.send(subgroup.rank(to), blocks.one(to));
        plan.receive_and_combine(subgroup.rank(from), Side::Left, own);
        plan.wait();
    }
    own
}

/// Each block's partial result travels round the ring. (P − 1) (α + sβ). Commutative only.
pub fn ring(plan: &mut Plan, subgroup: Subgroup, block: impl Fn(usize) -> Region) {
    let (next, previous) = (
        subgroup.rank(subgroup.ahead(1)),
        subgroup.rank(subgroup.behind(1)),
    );
    for step in 1..subgroup.size {
        plan.send(next, block(subgroup.behind(step)));
        plan.receive_and_combine(previous, Side::Left, block(subgroup.behind(step + 1)));
        plan.wait();
    }
}

/// All pairs at once. α + (P − 1) sβ.
fn linear(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) -> Region {
    for (to, _) in alltoall::pairings(subgroup, false) {
        plan.send(subgroup.rank(to), blocks.one(to));
    }
    let own = plan.duplicate(blocks.one(subgroup.me));
    reduce::fold_all(plan, subgroup, subgroup.size, Pace::AtOnce, own);
    own
}

/// Position 0, which holds the result, scatters its blocks. The subgroup is of consecutive ranks.
pub fn scatter_from_first(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) -> Region {
    let first = subgroup.rank(0);
    if subgroup.me == 0 {
        return scatter::send_blocks(plan, first..first + subgroup.size, blocks, Empty::Sent);
    }
    let own = plan.buffer(blocks.one(subgroup.me).len);
    plan.receive_and_wait(first, own);
    own
}
