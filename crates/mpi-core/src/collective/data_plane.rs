//! Chooses the algorithms that move the real data with the least total work, whichever algorithm
//! is being timed.
//!
//! In these, a rank may wait only for ranks that it also waits for in every timed algorithm.
//! Otherwise a program could block in real time where it would not in simulated time.

use super::algorithms::{Allgather, Allreduce};
use super::schedule::DataPath;
use super::{Collective, Operands};

/// Processor time over QUIC, in nanoseconds. A handshake of 1 ms is shared by two ranks and,
/// we suppose, by ten calls.
const MESSAGE_COST: u64 = 10_000;
const PEER_COST: u64 = 50_000;
const BYTE_COST: u64 = 2;

/// From this size of block on, the fixed cost of a message is negligible. Algorithms that carry no
/// more bytes than a tree, but in which all ranks work at once, are then faster.
const LARGE_BLOCK: u64 = 32 * 1024;

/// For an intracommunicator.
pub fn data_path(call: &Collective, ranks: usize) -> DataPath {
    DataPath::Chosen(match *call {
        Collective::Allreduce { operands } => allreduce(ranks, operands) as u16,
        Collective::Allgather { bytes } => allgather(ranks, bytes * ranks as u64) as u16,
        Collective::Allgatherv { ref receive, .. } => allgather(ranks, receive.iter().sum()) as u16,
        Collective::Alltoall { bytes } => bruck_radix(ranks, bytes) as u16,
        Collective::Alltoallv { .. } => return DataPath::WithoutEmpty,
        _ => return DataPath::Fixed,
    })
}

pub fn allreduce(ranks: usize, operands: Operands) -> Allreduce {
    if ranks == 2 {
        Allreduce::RecursiveDoubling
    } else if operands.bytes() / (ranks as u64) < LARGE_BLOCK || operands.count < ranks as u64 {
        Allreduce::WideTree
    } else {
        Allreduce::Rabenseifner
    }
}

pub fn allgather(ranks: usize, total: u64) -> Allgather {
    if ranks == 2 || total / (ranks as u64) >= LARGE_BLOCK {
        Allgather::Ring
    } else {
        Allgather::WideTree
    }
}

/// More digits mean fewer peers and messages, but each block is carried more often. With one
/// digit, every block goes straight to its destination.
pub fn bruck_radix(ranks: usize, bytes: u64) -> usize {
    let ranks = ranks.max(2) as u64;
    let (radix, _) = (1..=ranks.next_power_of_two().ilog2())
        .map(|digits| {
            let radix = (2..=ranks.isqrt() + 1).find(|radix| radix.saturating_pow(digits) >= ranks);
            (radix.unwrap_or(ranks), u64::from(digits))
        })
        .min_by_key(|&(radix, digits)| {
            let message = MESSAGE_COST + PEER_COST + ranks * bytes * BYTE_COST / radix;
            digits * (radix - 1) * message
        })
        .expect("there is at least one digit");
    radix as usize
}
