//! Finds the part of a library that serves a call, and asks it for the algorithm.

use super::{Library, libnbc, mpich, open_mpi_40, open_mpi_41};
use crate::collective::algorithms::{
    Allgather, Allreduce, Alltoall, Alltoallv, Barrier, Bcast, Gather, Reduce, ReduceScatter, Scan,
    Scatter,
};
use crate::collective::segments::Segmented;
use crate::collective::{Hierarchy, Operands};

/// A library's rules for one communicator.
#[derive(Clone, Copy)]
pub struct Rules {
    component: Component,
    pub(super) library: Library,
    pub(super) blocking: bool,
    pub(super) ranks: usize,
    pub(super) nodes: usize,
    /// Whether all nodes hold the same number of ranks.
    balanced: bool,
    /// Whether ranks of one node may pass data through shared memory, and not as messages.
    pub(super) shares_memory: bool,
}

#[derive(Clone, Copy)]
enum Component {
    Mpich,
    /// Open MPI's nonblocking collectives.
    Libnbc,
    Tuned40,
    /// Unchanged in Open MPI 5.
    Tuned41,
}

use Component::{Libnbc, Mpich, Tuned40, Tuned41};

impl Rules {
    /// For ranks that each have a node, or within one level of an algorithm that has two.
    pub fn flat(library: Library, blocking: bool, ranks: usize) -> Self {
        Self {
            component: match library {
                Library::Mpich => Mpich,
                _ if !blocking => Libnbc,
                Library::OpenMpi40 => Tuned40,
                Library::OpenMpi41 | Library::OpenMpi5 => Tuned41,
            },
            library,
            blocking,
            ranks,
            nodes: ranks,
            balanced: true,
            shares_memory: false,
        }
    }

    pub fn on_nodes(self, hierarchy: &Hierarchy, shares_memory: bool) -> Self {
        Self {
            nodes: hierarchy.leaders().len(),
            balanced: hierarchy.is_balanced(),
            shares_memory,
            ..self
        }
    }

    /// Whether a vector has an element for each rank of the largest hypercube.
    pub(super) fn can_halve(self, operands: Operands) -> bool {
        operands.count >= 1 << self.ranks.ilog2()
    }

    fn has_han(self) -> bool {
        self.library == Library::OpenMpi5 && 1 < self.nodes && self.nodes < self.ranks
    }

    fn has_balanced_han(self) -> bool {
        self.has_han() && self.balanced
    }

    pub fn barrier(self) -> Barrier {
        match self.component {
            Mpich => mpich::barrier(self),
            Libnbc => Barrier::Dissemination,
            Tuned40 => open_mpi_40::barrier(self.ranks),
            Tuned41 if self.has_han() => Barrier::Han,
            Tuned41 => open_mpi_41::barrier(self.ranks),
        }
    }

    pub fn bcast(self, bytes: u64) -> Segmented<Bcast> {
        match self.component {
            Mpich => mpich::bcast(self, bytes).into(),
            Libnbc => libnbc::bcast(self.ranks).into(),
            Tuned40 => open_mpi_40::bcast(self.ranks, bytes),
            Tuned41 if self.has_balanced_han() => Bcast::Han.into(),
            Tuned41 => open_mpi_41::bcast(self.ranks, bytes),
        }
    }

    pub fn gather(self, block: u64) -> Segmented<Gather> {
        match self.component {
            Mpich => Gather::Binomial.into(),
            Libnbc => Gather::Linear.into(),
            Tuned40 => open_mpi_40::gather(self.ranks, block),
            Tuned41 if self.has_balanced_han() => Gather::Han.into(),
            Tuned41 => open_mpi_41::gather(self.ranks, block),
        }
    }

    pub fn scatter(self, block: u64) -> Scatter {
        match self.component {
            Mpich => Scatter::Binomial,
            Libnbc => Scatter::Linear,
            Tuned40 => open_mpi_40::scatter(self.ranks, block),
            Tuned41 if self.has_balanced_han() => Scatter::Han,
            Tuned41 => open_mpi_41::scatter(self.ranks, block),
        }
    }

    pub fn allgather(self, total: u64) -> Allgather {
        match self.component {
            Mpich => mpich::allgather(self.ranks, total),
            Libnbc => Allgather::Linear,
            Tuned40 => open_mpi_40::allgather(total, Allgather::RecursiveDoubling),
            Tuned41 if self.has_balanced_han() => Allgather::Han,
            Tuned41 => open_mpi_41::allgather(self.ranks, total / self.ranks as u64),
        }
    }

    pub fn allgatherv(self, total: u64) -> Allgather {
        match self.component {
            Mpich | Libnbc => self.allgather(total),
            Tuned40 if self.ranks == 2 => Allgather::Pairwise,
            Tuned40 => open_mpi_40::allgather(total, Allgather::Bruck),
            Tuned41 => open_mpi_41::allgatherv(self.ranks, total / self.ranks as u64),
        }
    }

    pub fn alltoall(self, block: u64) -> Alltoall {
        match self.component {
            Mpich => mpich::alltoall(self, block),
            Libnbc => Alltoall::Linear,
            Tuned40 => open_mpi_40::alltoall(self.ranks, block),
            Tuned41 => open_mpi_41::alltoall(self.ranks, block),
        }
    }

    pub fn alltoallv(self) -> Alltoallv {
        match self.component {
            Mpich => Alltoallv::Scattered,
            Libnbc => Alltoallv::Linear,
            Tuned40 => Alltoallv::Ring,
            Tuned41 => open_mpi_41::alltoallv(self.ranks),
        }
    }

    pub fn reduce(self, operands: Operands) -> Segmented<Reduce> {
        match self.component {
            Mpich => mpich::reduce(self, operands).into(),
            Libnbc => libnbc::reduce(self, operands).into(),
            Tuned40 => open_mpi_40::reduce(self.ranks, operands),
            Tuned41 if self.has_balanced_han() && operands.commutative => Reduce::Han.into(),
            Tuned41 => open_mpi_41::reduce(self, operands),
        }
    }

    pub fn allreduce(self, operands: Operands) -> Allreduce {
        match self.component {
            Mpich => mpich::allreduce(self, operands),
            Libnbc => libnbc::allreduce(self, operands),
            Tuned40 => open_mpi_40::allreduce(self.ranks, operands),
            Tuned41 if self.has_han() && operands.commutative => Allreduce::Han,
            Tuned41 => open_mpi_41::allreduce(self, operands),
        }
    }

    pub fn reduce_scatter(self, operands: Operands, equal_blocks: bool) -> ReduceScatter {
        match self.component {
            Mpich => mpich::reduce_scatter(self.ranks, operands, equal_blocks),
            Libnbc => ReduceScatter::BinomialLinear,
            _ if !operands.commutative => ReduceScatter::Nonoverlapping,
            Tuned40 => open_mpi_40::reduce_scatter(self.ranks, operands.bytes()),
            Tuned41 => open_mpi_41::reduce_scatter(self.ranks, operands.bytes()),
        }
    }

    pub fn reduce_scatter_block(self, operands: Operands) -> ReduceScatter {
        match self.component {
            Tuned40 => ReduceScatter::Nonoverlapping,
            Tuned41 if operands.commutative => {
                open_mpi_41::reduce_scatter_block(self.ranks, operands.bytes() / self.ranks as u64)
            }
            _ => self.reduce_scatter(operands, true),
        }
    }

    pub fn scan(self) -> Scan {
        match self.component {
            Mpich => Scan::RecursiveDoubling,
            Libnbc | Tuned40 | Tuned41 => Scan::Chain,
        }
    }
}
