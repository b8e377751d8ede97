//! The fixed rules of the `tuned` component in Open MPI 4.1 and 5.0. They ignore nodes.
//!
//! The tables name what really runs. These rules ask for no segments, no limit on open requests and
//! a single chain. So a segmented ring is a plain one, `linear_sync` for alltoall is `Linear`, and
//! a chain is a `Pipeline`. What Open MPI calls pairwise is our `Ring`, and its linear gather,
//! scatter and reduce are `Sequential`.

use super::{KIB as K, Rules};
use crate::collective::Operands;
use crate::collective::algorithms::{
    Allgather, Allreduce, Alltoall, Alltoallv, Barrier, Bcast, Gather, Reduce, ReduceScatter,
    Scatter,
};
use crate::collective::segments::{Segmented, WHOLE};

/// Each row is for fewer ranks than its number, and each entry for fewer bytes than its number.
/// The first that fits applies.
type Table<A> = &'static [(usize, &'static [(A, u64)])];

const M: u64 = K * K;
const MORE: usize = usize::MAX;
const REST: u64 = u64::MAX;

fn look_up<A: Copy>(table: Table<A>, ranks: usize, bytes: u64) -> A {
    let (_, row) = table[table.partition_point(|&(limit, _)| limit <= ranks)];
    row[row[..row.len() - 1].partition_point(|&(_, limit)| limit <= bytes)].0
}

pub fn barrier(ranks: usize) -> Barrier {
    match ranks {
        ..4 | 8..64 => Barrier::RecursiveDoubling,
        4..8 => Barrier::Linear,
        256..512 | 1024..4096 => Barrier::Binomial,
        _ => Barrier::Dissemination,
    }
}

pub fn bcast(ranks: usize, bytes: u64) -> Segmented<Bcast> {
    Segmented(look_up(BCAST, ranks, bytes), WHOLE)
}

pub fn gather(ranks: usize, block: u64) -> Segmented<Gather> {
    Segmented(look_up(GATHER, ranks, block), WHOLE)
}

pub fn scatter(ranks: usize, block: u64) -> Scatter {
    look_up(SCATTER, ranks, block)
}

pub fn allgather(ranks: usize, block: u64) -> Allgather {
    look_up(ALLGATHER, ranks, block)
}

pub fn allgatherv(ranks: usize, mean_block: u64) -> Allgather {
    look_up(ALLGATHERV, ranks, mean_block)
}

pub fn alltoall(ranks: usize, block: u64) -> Alltoall {
    look_up(ALLTOALL, ranks, block)
}

pub fn alltoallv(ranks: usize) -> Alltoallv {
    match ranks {
        ..4 | 64..128 | 256..1024 => Alltoallv::Ring,
        _ => Alltoallv::Linear,
    }
}

pub fn reduce(rules: Rules, operands: Operands) -> Segmented<Reduce> {
    let table = if operands.commutative {
        REDUCE
    } else {
        ORDERED_REDUCE
    };
    match look_up(table, rules.ranks, operands.bytes()) {
        Reduce::Rabenseifner if !rules.can_halve(operands) => Reduce::Sequential.into(),
        algorithm => Segmented(algorithm, WHOLE),
    }
}

pub fn allreduce(rules: Rules, operands: Operands) -> Allreduce {
    let table = if operands.commutative {
        ALLREDUCE
    } else {
        ORDERED_ALLREDUCE
    };
    match look_up(table, rules.ranks, operands.bytes()) {
        Allreduce::Ring if operands.count < rules.ranks as u64 => Allreduce::RecursiveDoubling,
        Allreduce::Rabenseifner if !rules.can_halve(operands) => Allreduce::Sequential,
        algorithm => algorithm,
    }
}

pub fn reduce_scatter(ranks: usize, total: u64) -> ReduceScatter {
    look_up(REDUCE_SCATTER, ranks, total)
}

pub fn reduce_scatter_block(ranks: usize, block: u64) -> ReduceScatter {
    look_up(REDUCE_SCATTER_BLOCK, ranks, block)
}

#[rustfmt::skip]
const BCAST: Table<Bcast> = {
    use Bcast::*;
    &[
        (4, &[(Pipeline, 32), (Binary, 256), (Pipeline, 512), (Knomial, K), (Linear, 32 * K),
            (Binary, 128 * K), (Pipeline, 256 * K), (Linear, 512 * K), (BinomialNearFirst, M),
            (Binary, REST)]),
        (8, &[(Binary, 64), (BinomialNearFirst, 128), (Binary, 2 * K), (BinomialNearFirst, 8 * K),
            (Linear, M), (Pipeline, REST)]),
        (16, &[(Knomial, 8), (Binary, 64), (Knomial, 4 * K), (Binary, 16 * K),
            (BinomialNearFirst, 32 * K), (Linear, REST)]),
        (32, &[(Knomial, 4 * K), (BinomialNearFirst, M), (ScatterDoubling, REST)]),
        (64, &[(BinomialNearFirst, 2 * K), (Knomial, REST)]),
        (128, &[(Knomial, REST)]),
        (256, &[(BinomialNearFirst, 2), (Binary, 16 * K), (Linear, 32 * K), (Binary, 64 * K),
            (Knomial, REST)]),
        (1024, &[(Knomial, 16 * K), (SplitBinary, 32 * K), (Knomial, REST)]),
        (2048, &[(Knomial, 512 * K), (ScatterDoubling, REST)]),
        (4096, &[(Knomial, 256 * K), (ScatterDoubling, REST)]),
        (MORE, &[(Knomial, 8 * K), (Binary, 16 * K), (Knomial, 256 * K), (ScatterDoubling, REST)]),
    ]
};

#[rustfmt::skip]
const GATHER: Table<Gather> = {
    use Gather::*;
    &[
        (4, &[(LinearSync, 2), (Sequential, 4), (Binomial, 32 * K), (Sequential, 64 * K),
            (Binomial, 128 * K), (LinearSync, REST)]),
        (8, &[(Binomial, K), (Sequential, 8 * K), (Binomial, 32 * K), (Sequential, 256 * K),
            (LinearSync, REST)]),
        (256, &[(Binomial, REST)]),
        (512, &[(Binomial, 2 * K), (Sequential, 8 * K), (Binomial, REST)]),
        (MORE, &[(Binomial, REST)]),
    ]
};

#[rustfmt::skip]
const SCATTER: Table<Scatter> = {
    use Scatter::*;
    &[
        (4, &[(Linear, 2), (Sequential, 128 * K), (Linear, 256 * K), (Sequential, REST)]),
        (8, &[(Binomial, 2 * K), (Sequential, 4 * K), (Binomial, 8 * K), (Sequential, 32 * K),
            (Linear, M), (Sequential, REST)]),
        (16, &[(Binomial, 16 * K), (Linear, M), (Sequential, REST)]),
        (32, &[(Binomial, 16 * K), (Sequential, 32 * K), (Linear, REST)]),
        (64, &[(Binomial, 512), (Linear, 8 * K), (Binomial, 16 * K), (Linear, REST)]),
        (MORE, &[(Binomial, 512), (Linear, REST)]),
    ]
};

#[rustfmt::skip]
const ALLGATHER: Table<Allgather> = {
    use Allgather::*;
    &[
        (32, &[(RecursiveDoubling, REST)]),
        (64, &[(RecursiveDoubling, K), (NeighborExchange, 64 * K), (Ring, REST)]),
        (128, &[(RecursiveDoubling, 512), (NeighborExchange, 64 * K), (Ring, REST)]),
        (256, &[(RecursiveDoubling, 512), (NeighborExchange, 128 * K), (Ring, 512 * K),
            (NeighborExchange, M), (Ring, REST)]),
        (512, &[(RecursiveDoubling, 32), (Bruck, 128), (RecursiveDoubling, K),
            (NeighborExchange, 128 * K), (Ring, 512 * K), (NeighborExchange, M), (Ring, REST)]),
        (1024, &[(RecursiveDoubling, 64), (Bruck, 256), (RecursiveDoubling, 2 * K),
            (NeighborExchange, REST)]),
        (2048, &[(RecursiveDoubling, 4), (Bruck, 8), (RecursiveDoubling, 16), (Bruck, 32),
            (RecursiveDoubling, 256), (Bruck, 512), (RecursiveDoubling, 4 * K),
            (NeighborExchange, REST)]),
        (4096, &[(Bruck, 32), (RecursiveDoubling, 128), (Bruck, 512), (RecursiveDoubling, 4 * K),
            (NeighborExchange, REST)]),
        (MORE, &[(RecursiveDoubling, 2), (Bruck, 8), (RecursiveDoubling, 16), (Bruck, 512),
            (RecursiveDoubling, 4 * K), (NeighborExchange, REST)]),
    ]
};

#[rustfmt::skip]
const ALLGATHERV: Table<Allgather> = {
    use Allgather::*;
    &[
        (3, &[(Ring, REST)]),
        (8, &[(GatherBcast, 256), (NeighborExchange, 4 * K), (Ring, 8 * K),
            (NeighborExchange, 16 * K), (Bruck, 256 * K), (NeighborExchange, REST)]),
        (16, &[(GatherBcast, K), (Bruck, REST)]),
        (32, &[(GatherBcast, 128), (Bruck, 256 * K), (Ring, REST)]),
        (64, &[(GatherBcast, 256), (Bruck, 8 * K), (Ring, REST)]),
        (128, &[(GatherBcast, 256), (Bruck, 4 * K), (Ring, REST)]),
        (256, &[(Bruck, K), (NeighborExchange, 64 * K), (Ring, REST)]),
        (512, &[(Bruck, K), (Ring, REST)]),
        (1024, &[(Bruck, 512), (GatherBcast, K), (Bruck, 4 * K), (NeighborExchange, M),
            (Ring, REST)]),
        (MORE, &[(Bruck, 4 * K), (NeighborExchange, REST)]),
    ]
};

#[rustfmt::skip]
const ALLTOALL: Table<Alltoall> = {
    use Alltoall::*;
    &[
        (3, &[(Linear, REST)]),
        (8, &[(Linear, 512 * K), (Ring, M), (Linear, REST)]),
        (16, &[(Linear, REST)]),
        (32, &[(Linear, 4), (Bruck, 512), (Linear, REST)]),
        (64, &[(Bruck, 512), (Linear, REST)]),
        (256, &[(Bruck, K), (Linear, 256 * K), (Ring, REST)]),
        (512, &[(Bruck, K), (Linear, 32 * K), (Ring, REST)]),
        (1024, &[(Bruck, 512), (Linear, 256 * K), (Ring, REST)]),
        (2048, &[(Bruck, 512), (Linear, REST)]),
        (4096, &[(Bruck, K), (Linear, REST)]),
        (MORE, &[(Bruck, 2 * K), (Linear, REST)]),
    ]
};

#[rustfmt::skip]
const REDUCE: Table<Reduce> = {
    use Reduce::*;
    &[
        (4, &[(Rabenseifner, 8), (Binary, 16), (Pipeline, 32), (Sequential, 256 * K),
            (Pipeline, REST)]),
        (8, &[(Binary, 4 * K), (Pipeline, 64 * K), (SegmentedBinomial, 256 * K),
            (Sequential, 512 * K), (SegmentedBinomial, M), (Sequential, REST)]),
        (16, &[(Binary, 8 * K), (SegmentedBinomial, REST)]),
        (32, &[(Binary, 4 * K), (SegmentedBinomial, REST)]),
        (256, &[(SegmentedBinomial, REST)]),
        (512, &[(SegmentedBinomial, 8 * K), (InOrderBinary, 16 * K), (SegmentedBinomial, REST)]),
        (2048, &[(SegmentedBinomial, REST)]),
        (4096, &[(SegmentedBinomial, 512), (InOrderBinary, K), (SegmentedBinomial, 8 * K),
            (InOrderBinary, 16 * K), (SegmentedBinomial, REST)]),
        (MORE, &[(SegmentedBinomial, 16), (InOrderBinary, 32), (SegmentedBinomial, K),
            (InOrderBinary, 2 * K), (SegmentedBinomial, 8 * K), (InOrderBinary, 16 * K),
            (SegmentedBinomial, REST)]),
    ]
};

/// For a non-commutative operator.
#[rustfmt::skip]
const ORDERED_REDUCE: Table<Reduce> = {
    use Reduce::*;
    &[
        (4, &[(InOrderBinary, 8), (Sequential, REST)]),
        (8, &[(Sequential, REST)]),
        (16, &[(InOrderBinary, K), (Sequential, 8 * K), (InOrderBinary, 16 * K),
            (Sequential, 256 * K), (InOrderBinary, REST)]),
        (128, &[(InOrderBinary, REST)]),
        (256, &[(InOrderBinary, 512), (Sequential, K), (InOrderBinary, REST)]),
        (MORE, &[(InOrderBinary, REST)]),
    ]
};

#[rustfmt::skip]
const ALLREDUCE: Table<Allreduce> = {
    use Allreduce::*;
    &[
        (4, &[(Ring, 8), (RecursiveDoubling, 4 * K), (Ring, 8 * K), (RecursiveDoubling, 16 * K),
            (Ring, 256 * K), (Rabenseifner, REST)]),
        (8, &[(Ring, 16), (RecursiveDoubling, 8 * K), (Rabenseifner, REST)]),
        (16, &[(RecursiveDoubling, 8 * K), (Rabenseifner, REST)]),
        (32, &[(Ring, 64), (RecursiveDoubling, 4 * K), (Rabenseifner, REST)]),
        (64, &[(Ring, 128), (Rabenseifner, REST)]),
        (128, &[(RecursiveDoubling, 256 * K), (Rabenseifner, REST)]),
        (256, &[(ReduceBcast, 128 * K), (RecursiveDoubling, 256 * K), (Rabenseifner, REST)]),
        (512, &[(ReduceBcast, 4 * K), (Rabenseifner, REST)]),
        (2048, &[(ReduceBcast, 2 * K), (RecursiveDoubling, 16 * K), (Rabenseifner, REST)]),
        (4096, &[(ReduceBcast, 2 * K), (Ring, 4 * K), (RecursiveDoubling, 16 * K),
            (Rabenseifner, REST)]),
        (MORE, &[(ReduceBcast, 2 * K), (Ring, 16 * K), (RecursiveDoubling, 32 * K),
            (Rabenseifner, REST)]),
    ]
};

/// For a non-commutative operator.
#[rustfmt::skip]
const ORDERED_ALLREDUCE: Table<Allreduce> = {
    use Allreduce::*;
    &[
        (4, &[(RecursiveDoubling, 128 * K), (Sequential, REST)]),
        (8, &[(RecursiveDoubling, REST)]),
        (16, &[(RecursiveDoubling, M), (ReduceBcast, REST)]),
        (128, &[(RecursiveDoubling, REST)]),
        (256, &[(ReduceBcast, 128 * K), (RecursiveDoubling, 512 * K), (ReduceBcast, REST)]),
        (512, &[(ReduceBcast, 4 * K), (RecursiveDoubling, 512 * K), (ReduceBcast, REST)]),
        (MORE, &[(ReduceBcast, 2 * K), (RecursiveDoubling, REST)]),
    ]
};

/// `RecursiveHalving` stands for Open MPI's butterfly, which ends with one more exchange of a block.
#[rustfmt::skip]
const REDUCE_SCATTER: Table<ReduceScatter> = {
    use ReduceScatter::*;
    &[
        (4, &[(Ring, 64 * K), (RecursiveHalving, 128 * K), (Ring, REST)]),
        (8, &[(Nonoverlapping, 8), (HalvingFarFirst, 256 * K), (Ring, REST)]),
        (32, &[(HalvingFarFirst, 256 * K), (Ring, REST)]),
        (64, &[(Nonoverlapping, 64), (HalvingFarFirst, 2 * K), (RecursiveHalving, 512 * K),
            (Ring, REST)]),
        (128, &[(Nonoverlapping, 256), (HalvingFarFirst, 512), (RecursiveHalving, 2 * K),
            (HalvingFarFirst, 4 * K), (RecursiveHalving, REST)]),
        (256, &[(Nonoverlapping, 256), (HalvingFarFirst, 512), (RecursiveHalving, REST)]),
        (512, &[(Nonoverlapping, 256), (HalvingFarFirst, K), (RecursiveHalving, REST)]),
        (1024, &[(Nonoverlapping, 512), (HalvingFarFirst, 2 * K), (RecursiveHalving, 8 * K),
            (HalvingFarFirst, 16 * K), (RecursiveHalving, REST)]),
        (2048, &[(Nonoverlapping, 512), (HalvingFarFirst, 4 * K), (RecursiveHalving, 16 * K),
            (HalvingFarFirst, 32 * K), (RecursiveHalving, REST)]),
        (4096, &[(Nonoverlapping, 512), (HalvingFarFirst, 4 * K), (RecursiveHalving, REST)]),
        (MORE, &[(Nonoverlapping, K), (HalvingFarFirst, 8 * K), (RecursiveHalving, REST)]),
    ]
};

#[rustfmt::skip]
const REDUCE_SCATTER_BLOCK: Table<ReduceScatter> = {
    use ReduceScatter::*;
    &[
        (4, &[(RecursiveDoubling, 4), (RecursiveHalving, 8), (HalvingFarFirst, 16),
            (RecursiveHalving, 128), (HalvingFarFirst, 256), (RecursiveHalving, 4 * K),
            (HalvingFarFirst, 8 * K), (RecursiveHalving, 128 * K), (Nonoverlapping, REST)]),
        (8, &[(HalvingFarFirst, 8), (RecursiveDoubling, 32), (RecursiveHalving, 256),
            (HalvingFarFirst, 8 * K), (RecursiveHalving, 16 * K), (HalvingFarFirst, M),
            (Nonoverlapping, REST)]),
        (16, &[(Nonoverlapping, 4), (HalvingFarFirst, 32), (RecursiveHalving, 128),
            (HalvingFarFirst, 512 * K), (Nonoverlapping, 4 * M), (RecursiveHalving, REST)]),
        (32, &[(Nonoverlapping, 32), (HalvingFarFirst, 512 * K), (Nonoverlapping, 2 * M),
            (HalvingFarFirst, 4 * M), (RecursiveHalving, REST)]),
        (MORE, &[(HalvingFarFirst, 4), (Nonoverlapping, 16), (RecursiveHalving, 64 * K),
            (Nonoverlapping, 256 * K), (RecursiveHalving, REST)]),
    ]
};
