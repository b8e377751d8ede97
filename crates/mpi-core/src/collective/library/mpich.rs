//! MPICH's choices. Its ch4 device decides whether to work node by node, and the rules that ignore
//! nodes then apply between the nodes' leaders, or to all ranks.

use super::{KIB, Rules};
use crate::collective::Operands;
use crate::collective::algorithms::{
    Allgather, Allreduce, Alltoall, Barrier, Bcast, Reduce, ReduceScatter,
};

fn splits_by_node(rules: Rules) -> bool {
    rules.nodes < rules.ranks
}

/// Only blocking calls use the trees in shared memory.
fn by_node<A>(rules: Rules, shared_memory: A, messages: A) -> A {
    if rules.blocking && rules.shares_memory {
        shared_memory
    } else {
        messages
    }
}

/// MPICH never halves a vector under a user's operator. A call does not say whose its operator is,
/// but only a user's can be non-commutative or take a derived datatype.
fn may_halve(rules: Rules, operands: Operands) -> bool {
    operands.commutative && !operands.derived && rules.can_halve(operands)
}

pub fn barrier(rules: Rules) -> Barrier {
    if rules.blocking && splits_by_node(rules) {
        by_node(rules, Barrier::SharedMemory, Barrier::TwoLevel)
    } else {
        Barrier::Dissemination
    }
}

pub fn bcast(rules: Rules, bytes: u64) -> Bcast {
    // The flat rules of the blocking call include their limits, and the other rules do not.
    let flat = |is_within: fn(&u64, &u64) -> bool| match rules.ranks {
        ..8 => Bcast::Binomial,
        _ if is_within(&bytes, &(12 * KIB)) => Bcast::Binomial,
        ranks if ranks.is_power_of_two() && is_within(&bytes, &(512 * KIB)) => {
            Bcast::ScatterDoubling
        }
        _ => Bcast::ScatterRing,
    };
    if splits_by_node(rules) && (!rules.blocking || flat(u64::lt) != Bcast::ScatterRing) {
        by_node(rules, Bcast::SharedMemory, Bcast::Smp)
    } else {
        flat(if rules.blocking { u64::le } else { u64::lt })
    }
}

pub fn allgather(ranks: usize, total: u64) -> Allgather {
    match (ranks.is_power_of_two(), total / KIB) {
        (true, ..512) => Allgather::RecursiveDoubling,
        (false, ..80) => Allgather::Bruck,
        _ => Allgather::Ring,
    }
}

pub fn alltoall(rules: Rules, block: u64) -> Alltoall {
    let short = if rules.blocking { 256 } else { 2 * KIB };
    if rules.ranks >= 8 && block <= short {
        Alltoall::Bruck
    } else if block <= 32 * KIB {
        Alltoall::Scattered
    } else {
        Alltoall::Pairwise
    }
}

pub fn reduce(rules: Rules, operands: Operands) -> Reduce {
    if splits_by_node(rules) && operands.commutative {
        by_node(rules, Reduce::SharedMemory, Reduce::Smp)
    } else if operands.bytes() > 2 * KIB && may_halve(rules, operands) {
        Reduce::Rabenseifner
    } else {
        Reduce::Binomial
    }
}

pub fn allreduce(rules: Rules, operands: Operands) -> Allreduce {
    let short = if rules.blocking { 8 } else { 2 * KIB };
    // Without shared memory, a single node has nothing to gain from two levels.
    let has_levels = splits_by_node(rules) && (rules.shares_memory || rules.nodes > 1);
    if rules.blocking && has_levels && operands.commutative {
        by_node(rules, Allreduce::SharedMemory, Allreduce::Smp)
    } else if operands.bytes() > short && may_halve(rules, operands) {
        Allreduce::Rabenseifner
    } else {
        Allreduce::RecursiveDoubling
    }
}

pub fn reduce_scatter(ranks: usize, operands: Operands, equal_blocks: bool) -> ReduceScatter {
    match operands.commutative {
        true if operands.bytes() < 512 * KIB => ReduceScatter::HalvingFarFirst,
        true => ReduceScatter::Pairwise,
        false if equal_blocks && ranks.is_power_of_two() => ReduceScatter::RecursiveHalving,
        false => ReduceScatter::RecursiveDoubling,
    }
}
