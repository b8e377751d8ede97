//! All-to-all exchanges.

use super::direct::{self, Empty};
use crate::collective::algorithms::{Alltoall, Alltoallv};
use crate::collective::cheapest;
use crate::collective::plan::{Blocks, Cut, Plan};
use crate::collective::schedule::Region;
use crate::collective::shapes::Circle;

pub fn build(plan: &mut Plan, circle: Circle, algorithm: Alltoall, bytes: u64) -> Region {
    let cut = Cut::Equal(bytes);
    let outgoing = plan.input_blocks(cut, circle.size);
    let direct = match algorithm {
        Alltoall::Bruck => return bruck(plan, circle, 2, outgoing),
        Alltoall::WideBruck => {
            return bruck(
                plan,
                circle,
                cheapest::bruck_radix(circle.size, bytes),
                outgoing,
            );
        }
        Alltoall::Linear => Alltoallv::Linear,
        Alltoall::Pairwise => Alltoallv::Pairwise,
        Alltoall::Ring => Alltoallv::Ring,
    };
    build_direct(plan, circle, direct, outgoing, cut, Empty::Sent)
}

/// Every block is a message. All at once: α + (P − 1) sβ. Else (P − 1) (α + sβ).
pub fn build_direct(
    plan: &mut Plan,
    circle: Circle,
    algorithm: Alltoallv,
    outgoing: Blocks,
    incoming: Cut,
    empty: Empty,
) -> Region {
    let incoming = plan.blocks(incoming, circle.size);
    plan.copy(outgoing.one(circle.me), incoming.one(circle.me));
    let send = |to| (circle.rank(to), outgoing.one(to));
    let receive = |from| (circle.rank(from), incoming.one(from));
    let pairs = pairings(circle, algorithm == Alltoallv::Pairwise);
    if algorithm == Alltoallv::Linear {
        let sends = pairs.clone().map(|(to, _)| send(to));
        direct::exchange(plan, sends, pairs.map(|(_, from)| receive(from)), empty);
    } else {
        pairs.for_each(|(to, from)| direct::exchange(plan, [send(to)], [receive(from)], empty));
    }
    incoming.all
}

/// For each of P − 1 rounds, the position to send to and the one to receive from. They are the
/// same if `mutual` and P is a power of two.
pub fn pairings(circle: Circle, mutual: bool) -> impl Iterator<Item = (usize, usize)> + Clone {
    (1..circle.size).map(move |step| {
        if mutual && circle.size.is_power_of_two() {
            (circle.me ^ step, circle.me ^ step)
        } else {
            (circle.ahead(step), circle.behind(step))
        }
    })
}

/// A block covers its distance one digit at a time, together with all others that have that
/// digit. With radix 2: ⌈log P⌉ (α + P sβ / 2).
fn bruck(plan: &mut Plan, circle: Circle, radix: usize, outgoing: Blocks) -> Region {
    let (size, cut) = (circle.size, outgoing.cut);
    let by_distance = [cut.range(circle.me..size), cut.range(0..circle.me)];
    let travelling = plan.rearrange(outgoing.all, by_distance);
    for stride in circle.strides(radix) {
        let hops = || (stride..size.min(stride * radix)).step_by(stride);
        let taking = |hop: usize| {
            let runs = (hop..size).step_by(stride * radix);
            runs.map(move |first| cut.range(first..size.min(first + stride)))
        };
        for hop in hops() {
            plan.send_pieces(circle.rank(circle.ahead(hop)), travelling, taking(hop));
        }
        for hop in hops() {
            plan.receive_pieces(circle.rank(circle.behind(hop)), travelling, taking(hop));
        }
        plan.wait();
    }
    let by_source = (0..size).map(|source| circle.behind(source));
    plan.rearrange(travelling, by_source.map(|at| cut.range(at..at + 1)))
}
