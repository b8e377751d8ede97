//! Which algorithm a call takes.

use super::algorithms::{
    Allgather, Allreduce, Alltoall, Alltoallv, Barrier, Bcast, Choice, Gather, Reduce,
    ReduceScatter, Scan, Scatter,
};
use super::family::direct::Empty;
use super::{Algorithms, Operands, Place, Plane, by_size, data_plane, simgrid};

pub struct Selector<'a> {
    pub algorithms: &'a Algorithms,
    pub place: &'a Place<'a>,
    pub blocking: bool,
    pub plane: Plane,
}

impl Selector<'_> {
    fn pick<A>(&self, choice: Choice<A>, linear: A, simgrid: A, by_size: impl Fn() -> A) -> A {
        match choice {
            _ if self.algorithms.follows_simgrid && !self.blocking => linear,
            Choice::BySize | Choice::Library(_) | Choice::Selector(_) => by_size(),
            Choice::SimGrid => simgrid,
            Choice::Fixed(algorithm) => algorithm,
        }
    }

    /// `two_level` if there are several hosts and some hold several ranks, else `flat`.
    fn by_hosts<A>(&self, two_level: A, flat: A) -> A {
        let hosts = (self.place.hierarchy)().leaders().len();
        if 1 < hosts && hosts < self.place.size {
            two_level
        } else {
            flat
        }
    }

    /// SimGrid's nonblocking barrier releases the ranks as soon as rank 0 enters. Ours waits for
    /// all ranks, as the standard requires.
    pub fn barrier(&self) -> Barrier {
        match self.plane {
            Plane::Data if self.place.size == 2 => Barrier::Dissemination,
            Plane::Data => Barrier::WideTree,
            Plane::Time => self.pick(
                self.algorithms.barrier,
                Barrier::Linear,
                Barrier::Linear,
                || self.by_hosts(Barrier::TwoLevel, Barrier::Dissemination),
            ),
        }
    }

    pub fn bcast(&self, bytes: u64) -> Bcast {
        self.pick(
            self.algorithms.bcast,
            Bcast::Linear,
            Bcast::Binomial,
            || self.by_hosts(Bcast::TwoLevel, by_size::bcast(self.place.size, bytes)),
        )
    }

    pub fn gather(&self, bytes: u64) -> Gather {
        self.pick(
            self.algorithms.gather,
            Gather::Linear,
            Gather::Linear,
            || {
                if by_size::through_tree(bytes) {
                    Gather::Binomial
                } else {
                    Gather::Linear
                }
            },
        )
    }

    pub fn scatter(&self, bytes: u64) -> Scatter {
        self.pick(
            self.algorithms.scatter,
            Scatter::Linear,
            Scatter::Linear,
            || {
                if by_size::through_tree(bytes) {
                    Scatter::Binomial
                } else {
                    Scatter::Linear
                }
            },
        )
    }

    pub fn allgather(&self, choice: Choice<Allgather>, total: u64) -> Allgather {
        let ranks = self.place.size;
        match self.plane {
            Plane::Data => data_plane::allgather(ranks, total),
            Plane::Time => self.pick(choice, Allgather::Linear, Allgather::Linear, || {
                self.by_hosts(Allgather::TwoLevel, by_size::allgather(ranks, total))
            }),
        }
    }

    pub fn alltoall(&self, bytes: u64) -> Alltoall {
        let (choice, ranks) = (self.algorithms.alltoall, self.place.size);
        match self.plane {
            Plane::Data if data_plane::bruck_radix(ranks, bytes) >= ranks => Alltoall::Linear,
            Plane::Data => Alltoall::WideBruck,
            Plane::Time => self.pick(
                choice,
                Alltoall::Linear,
                simgrid::alltoall(ranks, bytes),
                || by_size::alltoall(ranks, bytes),
            ),
        }
    }

    pub fn alltoallv(&self) -> (Alltoallv, Empty) {
        let linear = Alltoallv::Linear;
        match self.plane {
            Plane::Data => (linear, Empty::Skipped),
            Plane::Time => (
                self.pick(self.algorithms.alltoallv, linear, linear, || linear),
                self.empty(),
            ),
        }
    }

    /// Whether gatherv, scatterv and alltoallv send their empty blocks.
    pub fn empty(&self) -> Empty {
        if self.algorithms.follows_simgrid {
            Empty::Sent
        } else {
            Empty::Skipped
        }
    }

    pub fn reduce(&self, operands: Operands) -> Reduce {
        self.pick(
            self.algorithms.reduce,
            Reduce::Linear,
            simgrid::reduce(operands),
            || self.by_hosts(Reduce::TwoLevel, by_size::reduce(self.place.size, operands)),
        )
    }

    pub fn allreduce(&self, operands: Operands) -> Allreduce {
        let (choice, ranks) = (self.algorithms.allreduce, self.place.size);
        match self.plane {
            Plane::Data => data_plane::allreduce(ranks, operands),
            Plane::Time => self.pick(
                choice,
                Allreduce::Linear,
                simgrid::allreduce(ranks, operands),
                || self.by_hosts(Allreduce::TwoLevel, by_size::allreduce(ranks, operands)),
            ),
        }
    }

    pub fn reduce_scatter(&self, operands: Operands, equal_blocks: bool) -> ReduceScatter {
        match self.plane {
            Plane::Data => ReduceScatter::RecursiveHalving,
            Plane::Time => self.pick(
                self.algorithms.reduce_scatter,
                ReduceScatter::Linear,
                simgrid::reduce_scatter(operands, equal_blocks),
                || by_size::reduce_scatter(self.place.size, operands),
            ),
        }
    }

    pub fn scan(&self) -> Scan {
        let doubling = Scan::RecursiveDoubling;
        match self.plane {
            Plane::Data => doubling,
            Plane::Time => self.pick(self.algorithms.scan, Scan::Linear, Scan::Linear, || {
                doubling
            }),
        }
    }
}
