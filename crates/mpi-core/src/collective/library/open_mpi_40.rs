//! The fixed rules of Open MPI 4.0's `tuned` component. They ignore nodes.
//!
//! What it calls pairwise is our `Ring`, and its linear gather, scatter and reduce are `Sequential`.

use super::KIB;
use crate::collective::Operands;
use crate::collective::algorithms::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, Gather, Reduce, ReduceScatter, Scatter,
};
use crate::collective::segments::{Segmented, WHOLE};

pub fn barrier(ranks: usize) -> Barrier {
    if ranks.is_power_of_two() {
        Barrier::RecursiveDoubling
    } else {
        Barrier::Dissemination
    }
}

pub fn bcast(ranks: usize, bytes: u64) -> Segmented<Bcast> {
    let is_under = |per_byte: f64, base: f64| (ranks as f64) < per_byte * bytes as f64 + base;
    match bytes {
        ..2048 => Segmented(Bcast::BinomialNearFirst, WHOLE),
        2048..370_728 => Segmented(Bcast::SplitBinary, KIB),
        _ if is_under(1.6134e-6, 2.1102) => Segmented(Bcast::Pipeline, 128 * KIB),
        _ if ranks < 13 => Segmented(Bcast::SplitBinary, 8 * KIB),
        _ if is_under(2.3679e-6, 1.1787) => Segmented(Bcast::Pipeline, 64 * KIB),
        _ if is_under(3.2118e-6, 8.7936) => Segmented(Bcast::Pipeline, 16 * KIB),
        _ => Segmented(Bcast::Pipeline, 8 * KIB),
    }
}

pub fn gather(ranks: usize, block: u64) -> Segmented<Gather> {
    match (ranks, block) {
        (_, 92_161..) => Segmented(Gather::LinearSync, 32 * KIB),
        (_, 6001..) => Segmented(Gather::LinearSync, KIB),
        (61.., _) | (11.., ..KIB) => Gather::Binomial.into(),
        _ => Gather::Sequential.into(),
    }
}

pub fn scatter(ranks: usize, block: u64) -> Scatter {
    if ranks > 10 && block < 300 {
        Scatter::Binomial
    } else {
        Scatter::Sequential
    }
}

pub fn allgather(total: u64, short: Allgather) -> Allgather {
    if total < 50_000 {
        short
    } else {
        Allgather::NeighborExchange
    }
}

pub fn alltoall(ranks: usize, block: u64) -> Alltoall {
    match (ranks, block) {
        (13.., ..200) => Alltoall::Bruck,
        (_, ..3000) => Alltoall::Linear,
        _ => Alltoall::Ring,
    }
}

pub fn reduce(ranks: usize, operands: Operands) -> Segmented<Reduce> {
    let bytes = operands.bytes();
    let is_over = |per_kib: f64, base: f64| ranks as f64 > per_kib * bytes as f64 / 1024.0 + base;
    match (operands.commutative, ranks, bytes) {
        (false, ..12, ..2048) | (true, ..8, ..512) => Reduce::Sequential.into(),
        (false, ..) => Reduce::InOrderBinary.into(),
        (_, ..8, ..20_480) | (_, _, ..2048) => Segmented(Reduce::SegmentedBinomial, WHOLE),
        _ if operands.count <= 1 => Segmented(Reduce::SegmentedBinomial, WHOLE),
        _ if is_over(0.6016, 1.3496) => Segmented(Reduce::SegmentedBinomial, KIB),
        _ if is_over(0.0410, 9.7128) => Segmented(Reduce::Pipeline, KIB),
        _ if is_over(0.0422, 1.1614) => Segmented(Reduce::Binary, 32 * KIB),
        _ if is_over(0.0033, 1.6761) => Segmented(Reduce::Pipeline, 32 * KIB),
        _ => Segmented(Reduce::Pipeline, 64 * KIB),
    }
}

pub fn allreduce(ranks: usize, operands: Operands) -> Allreduce {
    if operands.bytes() < 10_000 {
        Allreduce::RecursiveDoubling
    } else if operands.commutative && operands.count > ranks as u64 {
        // Up to a segment for each rank, this is the plain ring.
        Allreduce::SegmentedRing
    } else {
        Allreduce::ReduceBcast
    }
}

pub fn reduce_scatter(ranks: usize, total: u64) -> ReduceScatter {
    let short = if ranks.is_power_of_two() {
        256 * KIB
    } else {
        12 * KIB
    };
    if total <= short || ranks as f64 >= 0.0012 * total as f64 + 8.0 {
        ReduceScatter::HalvingFarFirst
    } else {
        ReduceScatter::Ring
    }
}
