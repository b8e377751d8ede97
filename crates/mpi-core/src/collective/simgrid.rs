//! The choices that SimGrid 3.32 makes by default, where they depend on the arguments.

use super::Operands;
use super::algorithms::{Allreduce, Alltoall, Reduce, ReduceScatter};

const KIB: u64 = 1024;
const MIB: u64 = KIB * KIB;

pub fn reduce(operands: Operands) -> Reduce {
    if operands.derived || !operands.commutative {
        Reduce::Sequential
    } else {
        Reduce::Linear
    }
}

pub fn allreduce(ranks: usize, operands: Operands) -> Allreduce {
    use Allreduce::{Rabenseifner, RecursiveDoubling, ReduceBcast, RingAndRest};
    if !operands.derived {
        return Allreduce::LinearBinomial;
    }
    let bytes = operands.bytes();
    if !operands.commutative {
        return match (ranks, bytes / KIB) {
            (..4, 128..) | (8..16, 1024..) | (128..512, 512..) => ReduceBcast,
            (128..256, ..128) | (256..512, ..4) | (512.., ..2) => ReduceBcast,
            _ => RecursiveDoubling,
        };
    }
    match (ranks, bytes, bytes / KIB) {
        (..4, ..8, _) | (4..8, ..16, _) | (16..32, ..64, _) | (32..64, ..128, _) => RingAndRest,
        (..4, _, 4..8 | 16..256) | (2048..4096, _, 2..4) | (4096.., _, 2..16) => RingAndRest,
        (128..256, _, ..128) | (256..512, _, ..4) | (512.., _, ..2) => ReduceBcast,
        (..4 | 512..4096, _, ..16) | (4..16, _, ..8) | (16..32, _, ..4) => RecursiveDoubling,
        (64..256, _, ..256) | (4096.., _, ..32) => RecursiveDoubling,
        _ => Rabenseifner,
    }
}

pub fn alltoall(ranks: usize, bytes: u64) -> Alltoall {
    match (ranks, bytes, bytes / KIB) {
        (16..32, 4..512, _) | (32..64 | 512..2048, ..512, _) => Alltoall::Bruck,
        (64..512 | 2048..4096, ..KIB, _) | (4096.., _, ..2) => Alltoall::Bruck,
        (3..8, ..MIB, 512..) | (64..1024, _, 256..) | (256..512, _, 32..) => Alltoall::Pairwise,
        _ => Alltoall::Linear,
    }
}

pub fn reduce_scatter(operands: Operands, equal_blocks: bool) -> ReduceScatter {
    if equal_blocks {
        ReduceScatter::ThroughRoot
    } else if operands.commutative && operands.count > 512 * KIB {
        ReduceScatter::Pairwise
    } else {
        ReduceScatter::RecursiveDoubling
    }
}
