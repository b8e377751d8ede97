//! Which algorithm a call takes.

use super::algorithms::{
    Allgather, Allreduce, Alltoall, Alltoallv, Barrier, Bcast, Choice, Gather, Reduce,
    ReduceScatter, Scan, Scatter,
};
use super::family::direct::Empty;
use super::library::Rules;
use super::segments::Segmented;
use super::{Algorithms, Operands, Place, Plane, by_size, data_plane, simgrid};

pub struct Selector<'a> {
    pub algorithms: &'a Algorithms,
    pub place: &'a Place<'a>,
    pub blocking: bool,
    pub plane: Plane,
}

impl Selector<'_> {
    fn pick<A, T: From<A>>(
        &self,
        choice: Choice<A>,
        linear: A,
        simgrid: A,
        by_size: impl Fn() -> A,
        by_rules: impl Fn(Rules) -> T,
    ) -> T {
        let follows_simgrid = self.algorithms.follows_simgrid;
        match choice {
            _ if follows_simgrid && !self.blocking => linear.into(),
            Choice::BySize => by_size().into(),
            Choice::SimGrid => simgrid.into(),
            Choice::Fixed(algorithm) => algorithm.into(),
            Choice::Library(library) | Choice::Selector(library) => {
                let rules = Rules::flat(library, self.blocking, self.place.size);
                by_rules(rules.on_nodes(&(self.place.hierarchy)(), self.algorithms.shares_memory))
            }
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
                Rules::barrier,
            ),
        }
    }

    pub fn bcast(&self, bytes: u64) -> Segmented<Bcast> {
        self.pick(
            self.algorithms.bcast,
            Bcast::Linear,
            Bcast::Binomial,
            || self.by_hosts(Bcast::TwoLevel, by_size::bcast(self.place.size, bytes)),
            |rules| rules.bcast(bytes),
        )
    }

    pub fn gather(&self, bytes: u64) -> Segmented<Gather> {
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
            |rules| rules.gather(bytes),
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
            |rules| rules.scatter(bytes),
        )
    }

    pub fn allgather(&self, total: u64) -> Allgather {
        self.any_allgather(self.algorithms.allgather, total, Rules::allgather)
    }

    pub fn allgatherv(&self, total: u64) -> Allgather {
        self.any_allgather(self.algorithms.allgatherv, total, Rules::allgatherv)
    }

    fn any_allgather(
        &self,
        choice: Choice<Allgather>,
        total: u64,
        by_rules: fn(Rules, u64) -> Allgather,
    ) -> Allgather {
        let ranks = self.place.size;
        match self.plane {
            Plane::Data => data_plane::allgather(ranks, total),
            Plane::Time => self.pick(
                choice,
                Allgather::Linear,
                Allgather::Linear,
                || self.by_hosts(Allgather::TwoLevel, by_size::allgather(ranks, total)),
                |rules| by_rules(rules, total),
            ),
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
                |rules| rules.alltoall(bytes),
            ),
        }
    }

    pub fn alltoallv(&self) -> (Alltoallv, Empty) {
        let linear = Alltoallv::Linear;
        match self.plane {
            Plane::Data => (linear, Empty::Skipped),
            Plane::Time => (
                self.pick(
                    self.algorithms.alltoallv,
                    linear,
                    linear,
                    || linear,
                    Rules::alltoallv,
                ),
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

    pub fn reduce(&self, operands: Operands) -> Segmented<Reduce> {
        self.pick(
            self.algorithms.reduce,
            Reduce::Linear,
            simgrid::reduce(operands),
            || self.by_hosts(Reduce::TwoLevel, by_size::reduce(self.place.size, operands)),
            |rules| rules.reduce(operands),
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
                |rules| rules.allreduce(operands),
            ),
        }
    }

    pub fn reduce_scatter(&self, operands: Operands, equal_blocks: bool) -> ReduceScatter {
        self.any_reduce_scatter(operands, equal_blocks, |rules| {
            rules.reduce_scatter(operands, equal_blocks)
        })
    }

    pub fn reduce_scatter_block(&self, operands: Operands) -> ReduceScatter {
        self.any_reduce_scatter(operands, true, |rules| rules.reduce_scatter_block(operands))
    }

    fn any_reduce_scatter(
        &self,
        operands: Operands,
        equal_blocks: bool,
        by_rules: impl Fn(Rules) -> ReduceScatter,
    ) -> ReduceScatter {
        match self.plane {
            Plane::Data => ReduceScatter::RecursiveHalving,
            Plane::Time => self.pick(
                self.algorithms.reduce_scatter,
                ReduceScatter::Linear,
                simgrid::reduce_scatter(operands, equal_blocks),
                || by_size::reduce_scatter(self.place.size, operands),
                by_rules,
            ),
        }
    }

    pub fn scan(&self) -> Scan {
        let doubling = Scan::RecursiveDoubling;
        match self.plane {
            Plane::Data => doubling,
            Plane::Time => self.pick(
                self.algorithms.scan,
                Scan::Linear,
                Scan::Linear,
                || doubling,
                Rules::scan,
            ),
        }
    }
}
