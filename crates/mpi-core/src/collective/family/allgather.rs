//! Allgathers, of equal blocks or not. Empty blocks are sent too, so every rank waits for all.

use super::direct::{self, Empty};
use super::{alltoall, bcast, gather};
use crate::collective::algorithms::{Allgather, Bcast};
use crate::collective::by_size;
use crate::collective::plan::{Blocks, Layout, Plan, offsets};
use crate::collective::schedule::Region;
use crate::collective::shapes::{Levels, Subgroup, Tree};

pub fn build(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: Allgather,
    layout: Layout,
    own: Region,
) -> Region {
    let fill = match algorithm {
        Allgather::RecursiveDoubling => recursive_doubling,
        Allgather::Bruck => bruck,
        Allgather::Ring => ring,
        Allgather::Pairwise => pairwise,
        Allgather::Linear => linear,
        Allgather::WideTree => return wide_tree(plan, subgroup, layout, own),
        Allgather::TwoLevel => return two_level(plan, subgroup, layout, own),
    };
    let blocks = plan.blocks(layout, subgroup.size);
    plan.copy(own, blocks.one(subgroup.me));
    fill(plan, subgroup, blocks);
    blocks.all
}

/// Partners 1, 2, 4... apart swap all they have. log P α + (P − 1) sβ. Unless P is a power of
/// two, Bruck's algorithm takes its place.
pub fn recursive_doubling(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) {
    if !subgroup.size.is_power_of_two() {
        return bruck(plan, subgroup, blocks);
    }
    for stride in subgroup.strides(2) {
        let held_by = |position: usize| {
            let first = position - position % stride;
            blocks.run(first..first + stride)
        };
        let partner = subgroup.me ^ stride;
        plan.send(subgroup.rank(partner), held_by(subgroup.me));
        plan.receive_and_wait(subgroup.rank(partner), held_by(partner));
    }
}

/// Each rank takes all that the one 1, 2, 4... places ahead has. ⌈log P⌉ α + (P − 1) sβ.
fn bruck(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) {
    let size = subgroup.size;
    for stride in subgroup.strides(2) {
        let held_by = |first: usize| {
            let end = first + stride.min(size - stride);
            [first..end.min(size), 0..end.saturating_sub(size)].map(|run| blocks.layout.range(run))
        };
        let source = subgroup.ahead(stride);
        plan.send_pieces(
            subgroup.rank(subgroup.behind(stride)),
            blocks.all,
            held_by(subgroup.me),
        );
        plan.receive_pieces(subgroup.rank(source), blocks.all, held_by(source));
        plan.wait();
    }
}

/// Each block travels round the ring. (P − 1) (α + sβ).
pub fn ring(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) {
    let (next, previous) = (
        subgroup.rank(subgroup.ahead(1)),
        subgroup.rank(subgroup.behind(1)),
    );
    for step in 1..subgroup.size {
        plan.send(next, blocks.one(subgroup.behind(step - 1)));
        plan.receive_and_wait(previous, blocks.one(subgroup.behind(step)));
    }
}

/// One other rank in each round. (P − 1) (α + sβ).
fn pairwise(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) {
    for (to, from) in alltoall::pairings(subgroup, true) {
        plan.send(subgroup.rank(to), blocks.one(subgroup.me));
        plan.receive_and_wait(subgroup.rank(from), blocks.one(from));
    }
}

/// All pairs at once. α + (P − 1) sβ.
fn linear(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) {
    let others = || (0..subgroup.size).filter(|&other| other != subgroup.me);
    let sends = others().map(|other| (subgroup.rank(other), blocks.one(subgroup.me)));
    let receives = others().map(|other| (subgroup.rank(other), blocks.one(other)));
    direct::exchange(plan, sends, receives, Empty::Sent);
}

/// Up a wide tree and down again: 2 (P − 1) messages in all, the fewest possible.
fn wide_tree(plan: &mut Plan, subgroup: Subgroup, layout: Layout, own: Region) -> Region {
    let tree = Tree::new(subgroup, Tree::WIDE);
    let held = gather::tree(plan, tree, layout, own);
    let all = if subgroup.me == 0 {
        held
    } else {
        plan.buffer(layout.start(subgroup.size))
    };
    bcast::tree(plan, tree, all);
    all
}

/// A gather on each host, an allgather among the leaders, and a broadcast on each host.
fn two_level(plan: &mut Plan, subgroup: Subgroup, layout: Layout, own: Region) -> Region {
    let hierarchy = (plan.place.hierarchy)();
    let levels = Levels::new(&hierarchy, subgroup.me, 0);
    let block = |&rank: &u32| layout.range(rank as usize..rank as usize + 1);
    let sizes_on = |host| {
        hierarchy
            .ranks_on(host)
            .iter()
            .map(block)
            .map(|at| at.end - at.start)
    };
    let hosts = 0..hierarchy.leaders().len();
    let total = layout.start(subgroup.size);

    let here = offsets(sizes_on(hierarchy.host_and_index(subgroup.me).0));
    let held = gather::tree(plan, Tree::new(levels.host, 2), Layout::At(&here), own);
    let mut all = plan.buffer(total);
    if let Some(leaders) = levels.leaders {
        let by_host = offsets(hosts.clone().map(|host| sizes_on(host).sum()));
        let algorithm = by_size::allgather(leaders.size, total);
        let in_host_order = build(plan, leaders, algorithm, Layout::At(&by_host), held);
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
