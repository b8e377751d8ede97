//! Our own choice of algorithm: few rounds for small data, few bytes for large.

use super::Operands;
use super::algorithms::{Allgather, Allreduce, Alltoall, Bcast, Reduce, ReduceScatter};

const KIB: u64 = 1024;

pub fn bcast(ranks: usize, bytes: u64) -> Bcast {
    match bytes / KIB {
        _ if ranks < 8 => Bcast::Binomial,
        ..64 => Bcast::Binomial,
        _ if bytes / (ranks as u64) < 64 * KIB => Bcast::ScatterDoubling,
        _ => Bcast::ScatterRing,
    }
}

/// Whether a gather or a scatter of blocks of `bytes` takes the binomial tree.
pub fn through_tree(bytes: u64) -> bool {
    bytes < 8 * KIB
}

pub fn allgather(ranks: usize, total: u64) -> Allgather {
    if total / (ranks as u64) < 64 * KIB {
        Allgather::RecursiveDoubling
    } else {
        Allgather::Ring
    }
}

pub fn alltoall(ranks: usize, bytes: u64) -> Alltoall {
    match bytes {
        ..=KIB if ranks >= 64 => Alltoall::Bruck,
        ..=256 if ranks >= 8 => Alltoall::Bruck,
        _ if bytes <= 32 * KIB => Alltoall::Linear,
        _ => Alltoall::Pairwise,
    }
}

fn is_worth_halving(ranks: usize, operands: Operands) -> bool {
    ranks > 2 && operands.bytes() >= 64 * KIB && operands.count >= ranks as u64
}

pub fn reduce(ranks: usize, operands: Operands) -> Reduce {
    if is_worth_halving(ranks, operands) {
        Reduce::Rabenseifner
    } else {
        Reduce::Binomial
    }
}

pub fn allreduce(ranks: usize, operands: Operands) -> Allreduce {
    if !is_worth_halving(ranks, operands) {
        Allreduce::RecursiveDoubling
    } else if ranks.is_power_of_two() || operands.bytes() / (ranks as u64) < 64 * KIB {
        Allreduce::Rabenseifner
    } else {
        Allreduce::Ring
    }
}

pub fn reduce_scatter(ranks: usize, operands: Operands) -> ReduceScatter {
    if operands.bytes() / (ranks as u64) < 64 * KIB {
        ReduceScatter::RecursiveHalving
    } else {
        ReduceScatter::Pairwise
    }
}
