//! The algorithms, a file for each family.
//!
//! Costs are for P ranks, a latency α and a time β per byte. `n` is the size of the whole vector,
//! and `s` that of one rank's block.

pub mod allgather;
pub mod allreduce;
pub mod alltoall;
pub mod barrier;
pub mod bcast;
pub mod by_node;
pub mod direct;
pub mod gather;
pub mod reduce;
pub mod reduce_scatter;
pub mod scan;
pub mod scatter;
