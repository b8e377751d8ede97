//! Allgathers, of equal blocks or not. Empty blocks are sent too, so every rank waits for all.

use super::direct::{self, Empty};
use super::{alltoall, bcast, gather};
use crate::collective::algorithms::{Allgather, Bcast};
use crate::collective::by_size;
use crate::collective::plan::{Blocks, Cut, Plan, offsets};
use crate::collective::schedule::Region;
use crate::collective::shapes::{Circle, Levels, Tree};

pub fn build(
    plan: &mut Plan,
    circle: Circle,
    algorithm: Allgather,
    cut: Cut,
    own: Region,
) -> Region {
    let fill = match algorithm {
        Allgather::RecursiveDoubling => recursive_doubling,
        Allgather::Bruck => bruck,
        Allgather::Ring => ring,
        Allgather::Pairwise => pairwise,
        Allgather::Linear => linear,
        Allgather::WideTree => return wide_tree(plan, circle, cut, own),
        Allgather::TwoLevel => return two_level(plan, circle, cut, own),
    };
    let blocks = plan.blocks(cut, circle.size);
    plan.copy(own, blocks.one(circle.me));
    fill(plan, circle, blocks);
    blocks.all
}

/// Partners 1, 2, 4... apart swap all they have. log P α + (P − 1) sβ. Unless P is a power of
/// two, Bruck's algorithm takes its place.
pub fn recursive_doubling(plan: &mut Plan, circle: Circle, blocks: Blocks) {
    if !circle.size.is_power_of_two() {
        return bruck(plan, circle, blocks);
    }
    for stride in circle.strides(2) {
        let held_by = |position: usize| {
            let first = position - position % stride;
            blocks.run(first..first + stride)
        };
        let partner = circle.me ^ stride;
        plan.send(circle.rank(partner), held_by(circle.me));
        plan.receive_alone(circle.rank(partner), held_by(partner));
    }
}

/// Each rank takes all that the one 1, 2, 4... places ahead has. ⌈log P⌉ α + (P − 1) sβ.
fn bruck(plan: &mut Plan, circle: Circle, blocks: Blocks) {
    let size = circle.size;
    for stride in circle.strides(2) {
        let held_by = |first: usize| {
            let end = first + stride.min(size - stride);
            [first..end.min(size), 0..end.saturating_sub(size)].map(|run| blocks.cut.range(run))
        };
        let source = circle.ahead(stride);
        plan.send_pieces(
            circle.rank(circle.behind(stride)),
            blocks.all,
            held_by(circle.me),
        );
        plan.receive_pieces(circle.rank(source), blocks.all, held_by(source));
        plan.wait();
    }
}

/// Each block travels round the circle. (P − 1) (α + sβ).
pub fn ring(plan: &mut Plan, circle: Circle, blocks: Blocks) {
    let (next, previous) = (circle.rank(circle.ahead(1)), circle.rank(circle.behind(1)));
    for step in 1..circle.size {
        plan.send(next, blocks.one(circle.behind(step - 1)));
        plan.receive_alone(previous, blocks.one(circle.behind(step)));
    }
}

/// One other rank in each round. (P − 1) (α + sβ).
fn pairwise(plan: &mut Plan, circle: Circle, blocks: Blocks) {
    for (to, from) in alltoall::pairings(circle, true) {
        plan.send(circle.rank(to), blocks.one(circle.me));
        plan.receive_alone(circle.rank(from), blocks.one(from));
    }
}

/// All pairs at once. α + (P − 1) sβ.
fn linear(plan: &mut Plan, circle: Circle, blocks: Blocks) {
    let others = || (0..circle.size).filter(|&other| other != circle.me);
    let sends = others().map(|other| (circle.rank(other), blocks.one(circle.me)));
    let receives = others().map(|other| (circle.rank(other), blocks.one(other)));
    direct::exchange(plan, sends, receives, Empty::Sent);
}

/// Up a wide tree and down again: 2 (P − 1) messages in all, the fewest possible.
fn wide_tree(plan: &mut Plan, circle: Circle, cut: Cut, own: Region) -> Region {
    let tree = Tree::new(circle, Tree::WIDE);
    let held = gather::tree(plan, tree, cut, own);
    let all = if circle.me == 0 {
        held
    } else {
        plan.buffer(cut.start(circle.size))
    };
    bcast::tree(plan, tree, all);
    all
}

/// A gather on each host, an allgather among the leaders, and a broadcast on each host.
fn two_level(plan: &mut Plan, circle: Circle, cut: Cut, own: Region) -> Region {
    let hierarchy = (plan.place.hierarchy)();
    let levels = Levels::new(&hierarchy, circle.me, 0);
    let block = |&rank: &u32| cut.range(rank as usize..rank as usize + 1);
    let sizes_on = |host| {
        hierarchy
            .ranks_on(host)
            .iter()
            .map(block)
            .map(|at| at.end - at.start)
    };
    let hosts = 0..hierarchy.leaders().len();
    let total = cut.start(circle.size);

    let here = offsets(sizes_on(hierarchy.seat(circle.me).0));
    let held = gather::tree(plan, Tree::new(levels.host, 2), Cut::At(&here), own);
    let mut all = plan.buffer(total);
    if let Some(leaders) = levels.leaders {
        let by_host = offsets(hosts.clone().map(|host| sizes_on(host).sum()));
        let algorithm = by_size::allgather(leaders.size, total);
        let in_host_order = build(plan, leaders, algorithm, Cut::At(&by_host), held);
        if hierarchy.is_contiguous() {
            all = in_host_order;
        } else {
            let places = hosts.flat_map(|host| hierarchy.ranks_on(host)).map(block);
            plan.spread(in_host_order, places, all);
        }
    }
    bcast::build(plan, levels.host, Bcast::Binomial, 0, all);
    all
}
