//! Allgathers, of equal blocks or not. Empty blocks are sent too, so every rank waits for all.

use super::direct::{self, Empty};
use super::{alltoall, bcast, by_node, gather};
use crate::collective::algorithms::{Allgather, Bcast};
use crate::collective::by_size;
use crate::collective::plan::{Blocks, Layout, Plan, offsets};
use crate::collective::schedule::Region;
use crate::collective::segments::Segmented;
use crate::collective::select::Selector;
use crate::collective::shapes::{Levels, Subgroup, Tree};

pub fn build(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: Allgather,
    selector: &Selector,
    layout: Layout,
    own: Region,
) -> Region {
    match algorithm {
        Allgather::WideTree => {
            let tree = Tree::new(subgroup, Tree::WIDE);
            let all = gather_at_first(plan, tree, layout, own);
            bcast::tree(plan, tree, all);
            all
        }
        Allgather::GatherBcast => {
            let all = gather_at_first(plan, Tree::new(subgroup, subgroup.size), layout, own);
            bcast::build(plan, subgroup, selector.bcast(all.len), 0, all);
            all
        }
        Allgather::TwoLevel => {
            two_level(plan, subgroup, layout, own, by_size::allgather, |_, _| {
                Bcast::Binomial.into()
            })
        }
        Allgather::Han => by_node::han_allgather(plan, subgroup, layout, own),
        _ => among_peers(plan, subgroup, algorithm, layout, own),
    }
}

/// The algorithms in which all ranks play the same part.
fn among_peers(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: Allgather,
    layout: Layout,
    own: Region,
) -> Region {
    let blocks = plan.blocks(layout, subgroup.size);
    plan.copy_own(own, blocks.one(subgroup.me));
    match algorithm {
        Allgather::RecursiveDoubling if subgroup.size.is_power_of_two() => {
            recursive_doubling(plan, subgroup, blocks)
        }
        Allgather::RecursiveDoubling | Allgather::Bruck => {
            bruck(plan, subgroup, blocks);
            // A library collects the blocks with its own first, and rotates them at the end.
            plan.count_copy(if subgroup.me > 0 { blocks.all.len } else { 0 });
        }
        Allgather::NeighborExchange if subgroup.size.is_multiple_of(2) => {
            neighbor_exchange(plan, subgroup, blocks)
        }
        Allgather::NeighborExchange | Allgather::Ring => ring(plan, subgroup, blocks),
        Allgather::Pairwise => pairwise(plan, subgroup, blocks),
        Allgather::Linear => linear(plan, subgroup, blocks),
        Allgather::WideTree | Allgather::GatherBcast | Allgather::TwoLevel | Allgather::Han => {
            unreachable!("{algorithm:?} has leaders")
        }
    }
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

/// Ranks swap blocks in pairs. Then each swaps the latest two with its two neighbours in turn.
/// P α / 2 + (P − 1) sβ, for an even P.
fn neighbor_exchange(plan: &mut Plan, subgroup: Subgroup, blocks: Blocks) {
    let Subgroup { me, size, .. } = subgroup;
    plan.send(subgroup.rank(me ^ 1), blocks.one(me));
    plan.receive_and_wait(subgroup.rank(me ^ 1), blocks.one(me ^ 1));
    let pair_at = |position: usize| blocks.run(position & !1..(position | 1) + 1);
    let mut latest = pair_at(me);
    for step in 1..size / 2 {
        let towards = if (me + step).is_multiple_of(2) {
            Subgroup::ahead
        } else {
            Subgroup::behind
        };
        let neighbor = subgroup.rank(towards(&subgroup, 1));
        plan.send(neighbor, latest);
        latest = pair_at(towards(&subgroup, step.next_multiple_of(2)));
        plan.receive_and_wait(neighbor, latest);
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
    let sends = subgroup
        .others()
        .map(|other| (subgroup.rank(other), blocks.one(subgroup.me)));
    let receives = subgroup
        .others()
        .map(|other| (subgroup.rank(other), blocks.one(other)));
    direct::exchange(plan, sends, receives, Empty::Sent);
}

/// Gives a buffer for all blocks, which is full at the tree's root. With a broadcast, that makes
/// 2 (P − 1) messages in all, the fewest possible.
fn gather_at_first(plan: &mut Plan, tree: Tree, layout: Layout, own: Region) -> Region {
    let held = gather::tree(plan, tree, layout, own);
    if tree.subgroup.me == 0 {
        held
    } else {
        plan.buffer(layout.start(tree.subgroup.size))
    }
}

/// A gather on each host, an allgather among the leaders, and a broadcast on each host. `between`
/// and `within` choose the last two from the number of ranks and the total size.
pub fn two_level(
    plan: &mut Plan,
    subgroup: Subgroup,
    layout: Layout,
    own: Region,
    between: impl Fn(usize, u64) -> Allgather,
    within: impl Fn(usize, u64) -> Segmented<Bcast>,
) -> Region {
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
        let algorithm = between(leaders.size, total);
        let in_host_order = among_peers(plan, leaders, algorithm, Layout::At(&by_host), held);
        if hierarchy.is_contiguous() {
            all = in_host_order;
        } else {
            let places = hosts.flat_map(|host| hierarchy.ranks_on(host)).map(block);
            plan.count_copy(total);
            plan.spread(in_host_order, places, all);
        }
    }
    bcast::build(plan, levels.host, within(levels.host.size, total), 0, all);
    all
}
