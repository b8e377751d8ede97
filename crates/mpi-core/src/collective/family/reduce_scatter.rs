//! Reductions that leave each rank one block. Empty blocks are sent too, so every rank waits
//! for all.

use super::direct::Empty;
use super::reduce::{self, Pace};
use super::{alltoall, scatter};
use crate::collective::algorithms::ReduceScatter;
use crate::collective::plan::{Blocks, Cut, Plan, Side, offsets};
use crate::collective::schedule::Region;
use crate::collective::shapes::{Circle, Cube};
use crate::collective::{Operands, simgrid};

pub fn build(
    plan: &mut Plan,
    circle: Circle,
    algorithm: ReduceScatter,
    operands: Operands,
    blocks: Blocks,
) -> Region {
    match algorithm {
        ReduceScatter::Pairwise if operands.commutative => pairwise(plan, circle, blocks),
        ReduceScatter::Ring if operands.commutative => ring(plan, circle, blocks),
        ReduceScatter::RecursiveHalving | ReduceScatter::Pairwise | ReduceScatter::Ring => {
            recursive_halving(plan, circle, blocks)
        }
        ReduceScatter::RecursiveDoubling => recursive_doubling(plan, circle, blocks),
        ReduceScatter::Linear => linear(plan, circle, blocks),
        ReduceScatter::ThroughRoot => {
            reduce::build(
                plan,
                circle,
                simgrid::reduce(operands),
                0,
                operands,
                blocks.all,
            );
            scatter_from_first(plan, circle, blocks)
        }
    }
}

/// A vector that a hypercube halves again and again. The nearest partners go first, so that a
/// partial result always covers consecutive ranks. Each corner ends with the block whose index
/// is its own with the bits reversed.
pub struct Halves<'a> {
    cube: &'a Cube<'a>,
    blocks: Blocks<'a>,
}

impl<'a> Halves<'a> {
    pub fn sharing(cube: &'a Cube<'a>, operands: Operands, all: Region) -> Self {
        let cut = Cut::shares(operands, cube.size);
        Self {
            cube,
            blocks: Blocks { all, cut },
        }
    }

    /// What `corner` keeps in its exchange across `mask`.
    pub fn kept(&self, corner: usize, mask: usize) -> Region {
        let first = reversed(corner % (2 * mask), self.cube);
        self.blocks.run(first..first + self.cube.size / (2 * mask))
    }

    pub fn reduce(&self, plan: &mut Plan, corner: usize) {
        for mask in self.cube.masks() {
            let partner = corner ^ mask;
            plan.send(self.cube.rank(partner), self.kept(partner, mask));
            plan.merge(
                self.cube.rank(partner),
                Side::of(partner, corner),
                self.kept(corner, mask),
            );
            plan.wait();
        }
    }
}

fn reversed(corner: usize, cube: &Cube) -> usize {
    corner
        .reverse_bits()
        .unbounded_shr(usize::BITS - cube.size.ilog2())
}

/// log P α + nβ, and 2α + nβ more unless P is a power of two.
fn recursive_halving(plan: &mut Plan, circle: Circle, blocks: Blocks) -> Region {
    let cube = Cube::new(circle, None);
    let Some(corner) = cube.fold(plan, blocks.all) else {
        let own = plan.buffer(blocks.one(circle.me).len);
        cube.unfold(plan, own);
        return own;
    };
    let shuffled = (0..cube.size).map(|at| blocks.cut.range(cube.positions(reversed(at, &cube))));
    let starts = offsets(shuffled.clone().map(|piece| piece.end - piece.start));
    let all = plan.rearrange(blocks.all, shuffled);
    let halves = Halves {
        cube: &cube,
        blocks: Blocks {
            all,
            cut: Cut::At(&starts),
        },
    };
    halves.reduce(plan, corner);

    // The later rank of a pair stands for both.
    let held = halves.blocks.one(reversed(corner, &cube));
    let boundary = held.len - blocks.one(circle.me).len;
    cube.unfold(plan, held.part(0..boundary));
    held.part(boundary..held.len)
}

/// Groups of 1, 2, 4... ranks swap all blocks but their own. About ⌈log P⌉ (α + nβ).
fn recursive_doubling(plan: &mut Plan, circle: Circle, blocks: Blocks) -> Region {
    let Circle { me, size, .. } = circle;
    let theirs = plan.buffer(blocks.all.len);
    for stride in circle.strides(2) {
        let first_of = |position: usize| position - position % stride;
        let all_but_group_of = |position: usize| {
            let first = first_of(position);
            [0..first, size.min(first + stride)..size].map(|run| blocks.cut.range(run))
        };
        let partner = me ^ stride;
        if first_of(partner) >= size {
            continue;
        }
        let wanted = all_but_group_of(partner);
        if partner < size {
            plan.send_pieces(circle.rank(partner), blocks.all, all_but_group_of(me));
            plan.receive_pieces(circle.rank(partner), theirs, wanted.clone());
            plan.wait();
        }
        // If the other group is short of ranks, those here that have a partner tell the rest.
        let served = size - first_of(partner);
        for step in (0..stride.ilog2()).rev().map(|bit| 1 << bit) {
            let is_served = |position: usize| position % (2 * step) < served;
            match (is_served(me), is_served(me ^ step)) {
                (true, false) => plan.send_pieces(circle.rank(me ^ step), theirs, wanted.clone()),
                (false, true) => {
                    plan.receive_pieces(circle.rank(me ^ step), theirs, wanted.clone())
                }
                _ => {}
            }
            plan.wait();
        }
        for piece in wanted {
            plan.absorb(
                theirs.part(piece.clone()),
                Side::of(partner, me),
                blocks.all.part(piece),
            );
        }
    }
    blocks.one(me)
}

/// One other rank in each round. (P − 1) (α + sβ). Commutative only.
fn pairwise(plan: &mut Plan, circle: Circle, blocks: Blocks) -> Region {
    let own = plan.duplicate(blocks.one(circle.me));
    for (to, from) in alltoall::pairings(circle, false) {
        plan.send(circle.rank(to), blocks.one(to));
        plan.merge(circle.rank(from), Side::Left, own);
        plan.wait();
    }
    own
}

/// Each block's partial result travels round the circle. (P − 1) (α + sβ). Commutative only.
pub fn ring(plan: &mut Plan, circle: Circle, blocks: Blocks) -> Region {
    let (next, previous) = (circle.rank(circle.ahead(1)), circle.rank(circle.behind(1)));
    for step in 1..circle.size {
        plan.send(next, blocks.one(circle.behind(step)));
        plan.merge(previous, Side::Left, blocks.one(circle.behind(step + 1)));
        plan.wait();
    }
    blocks.one(circle.me)
}

/// All pairs at once. α + (P − 1) sβ.
fn linear(plan: &mut Plan, circle: Circle, blocks: Blocks) -> Region {
    for (to, _) in alltoall::pairings(circle, false) {
        plan.send(circle.rank(to), blocks.one(to));
    }
    let own = plan.duplicate(blocks.one(circle.me));
    reduce::fold_all(plan, circle, circle.size, Pace::AtOnce, own);
    own
}

/// Position 0, which holds the result, hands out its blocks. The circle is of consecutive ranks.
pub fn scatter_from_first(plan: &mut Plan, circle: Circle, blocks: Blocks) -> Region {
    let first = circle.rank(0);
    if circle.me == 0 {
        return scatter::hand_out(plan, first..first + circle.size, blocks, Empty::Sent);
    }
    let own = plan.buffer(blocks.one(circle.me).len);
    plan.receive_alone(first, own);
    own
}
