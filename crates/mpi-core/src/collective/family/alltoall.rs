//! All-to-all exchanges.

use std::ops::Range;

use super::direct::{self, Empty};
use crate::collective::algorithms::{Alltoall, Alltoallv};
use crate::collective::data_plane;
use crate::collective::plan::{Blocks, Layout, Plan, total};
use crate::collective::schedule::Region;
use crate::collective::shapes::Subgroup;

/// How many ranks MPICH exchanges with at a time. A rank counts itself among the first.
const SCATTERED_PEERS: usize = 32;

/// The libraries move Bruck's blocks one by one through their datatype engines, so a smaller block
/// costs as much as copying this many bytes.
const LEAST_BLOCK_COST: u64 = 512;

pub fn build(plan: &mut Plan, subgroup: Subgroup, algorithm: Alltoall, bytes: u64) -> Region {
    let layout = Layout::Equal(bytes);
    let outgoing = plan.input_blocks(layout, subgroup.size);
    let direct = match algorithm {
        Alltoall::Bruck => return bruck(plan, subgroup, 2, outgoing),
        Alltoall::WideBruck => {
            return bruck(
                plan,
                subgroup,
                data_plane::bruck_radix(subgroup.size, bytes),
                outgoing,
            );
        }
        Alltoall::Linear => Alltoallv::Linear,
        Alltoall::Pairwise => Alltoallv::Pairwise,
        Alltoall::Ring => Alltoallv::Ring,
        Alltoall::Scattered => Alltoallv::Scattered,
    };
    build_direct(plan, subgroup, direct, outgoing, layout, Empty::Sent)
}

/// Every block is a message. All at once: α + (P − 1) sβ. Else (P − 1) (α + sβ).
pub fn build_direct(
    plan: &mut Plan,
    subgroup: Subgroup,
    algorithm: Alltoallv,
    outgoing: Blocks,
    incoming: Layout,
    empty: Empty,
) -> Region {
    let incoming = plan.blocks(incoming, subgroup.size);
    plan.copy_own(outgoing.one(subgroup.me), incoming.one(subgroup.me));
    let send = |to| (subgroup.rank(to), outgoing.one(to));
    let receive = |from| (subgroup.rank(from), incoming.one(from));
    let mut exchange_at = |distances: Range<usize>| {
        let sends = distances
            .clone()
            .map(|distance| send(subgroup.ahead(distance)));
        let receives = distances.map(|distance| receive(subgroup.behind(distance)));
        direct::exchange(plan, sends, receives, empty);
    };
    match algorithm {
        Alltoallv::Linear => exchange_at(1..subgroup.size),
        Alltoallv::Scattered => {
            for first in (0..subgroup.size).step_by(SCATTERED_PEERS) {
                exchange_at(first.max(1)..subgroup.size.min(first + SCATTERED_PEERS));
            }
        }
        Alltoallv::Pairwise | Alltoallv::Ring => {
            for (to, from) in pairings(subgroup, algorithm == Alltoallv::Pairwise) {
                direct::exchange(plan, [send(to)], [receive(from)], empty);
            }
        }
    }
    incoming.all
}

/// For each of P − 1 rounds, the position to send to and the one to receive from. They are the
/// same if `mutual` and P is a power of two.
pub fn pairings(subgroup: Subgroup, mutual: bool) -> impl Iterator<Item = (usize, usize)> + Clone {
    (1..subgroup.size).map(move |step| {
        if mutual && subgroup.size.is_power_of_two() {
            (subgroup.me ^ step, subgroup.me ^ step)
        } else {
            (subgroup.ahead(step), subgroup.behind(step))
        }
    })
}

/// A block covers its distance one digit at a time, together with all others that have that
/// digit. With radix 2: ⌈log P⌉ (α + P sβ / 2).
fn bruck(plan: &mut Plan, subgroup: Subgroup, radix: usize, outgoing: Blocks) -> Region {
    let (size, layout) = (subgroup.size, outgoing.layout);
    let by_distance = [
        layout.range(subgroup.me..size),
        layout.range(0..subgroup.me),
    ];
    let travelling = plan.rearrange(outgoing.all, by_distance);
    let block = layout.range(0..1).end.max(1);
    let handling = |bytes: u64| bytes / block * block.max(LEAST_BLOCK_COST);
    plan.count_copy(handling(travelling.len));
    for stride in subgroup.strides(radix) {
        let hops = || (stride..size.min(stride * radix)).step_by(stride);
        let taking = |hop: usize| {
            let runs = (hop..size).step_by(stride * radix);
            runs.map(move |first| layout.range(first..size.min(first + stride)))
        };
        let packed = handling(hops().map(|hop| total(&taking(hop))).sum());
        plan.count_copy(packed);
        for hop in hops() {
            plan.send_pieces(subgroup.rank(subgroup.ahead(hop)), travelling, taking(hop));
        }
        for hop in hops() {
            plan.receive_pieces(subgroup.rank(subgroup.behind(hop)), travelling, taking(hop));
        }
        plan.wait();
        plan.count_copy(packed);
    }
    plan.count_copy(handling(travelling.len));
    let by_source = (0..size).map(|source| subgroup.behind(source));
    plan.rearrange(travelling, by_source.map(|at| layout.range(at..at + 1)))
}
