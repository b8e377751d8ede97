//! The algorithms on offer, their names, and the user's choice among them.

use serde::{Deserialize, Serialize};
use thiserror::Error;

use super::Library;

#[derive(Clone, Debug, Error, PartialEq)]
pub enum ChoiceError {
    #[error("there is no choice of algorithm for `{name}`, only for {}", known.join(", "))]
    UnknownCollective {
        name: String,
        known: Vec<&'static str>,
    },
    #[error("{collective} has no algorithm `{name}`; it has {}, auto, simgrid and the names of libraries", known.join(", "))]
    UnknownAlgorithm {
        collective: &'static str,
        name: String,
        known: &'static [&'static str],
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Choice<A> {
    #[default]
    BySize,
    SimGrid,
    Fixed(A),
    Library(Library),
    /// A library, named as SimGrid's selector for it.
    Selector(Library),
}

impl<A: Copy> Choice<A> {
    /// Each algorithm has its own name first, and then those that SimGrid has for it.
    fn parse(name: &str, table: &[(A, &[&str])]) -> Option<Self> {
        let is_among = |names: &[&str]| names.iter().any(|known| same_name(known, name));
        if is_among(&["auto"]) || Algorithms::is_vendor_selector(name) {
            Some(Self::BySize)
        } else if is_among(&["simgrid", "default"]) {
            Some(Self::SimGrid)
        } else if is_among(&["mpich"]) {
            Some(Self::Selector(Library::Mpich))
        } else if is_among(&["ompi"]) {
            Some(Self::Selector(Library::OpenMpi41))
        } else if let Ok(library) = name.parse() {
            Some(Self::Library(library))
        } else {
            let (algorithm, _) = table.iter().find(|(_, names)| is_among(names))?;
            Some(Self::Fixed(*algorithm))
        }
    }
}

/// Letter case, outer spaces, and `-` for `_` make no difference.
fn same_name(known: &str, typed: &str) -> bool {
    known.eq_ignore_ascii_case(&typed.trim().replace('-', "_"))
}

macro_rules! algorithms {
    ($($($collective:ident),+: $Family:ident {
        $($Algorithm:ident = $name:literal $(| $alias:literal)*,)*
    })*) => {
        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
            pub(super) enum $Family {
                $($Algorithm,)*
            }

            impl $Family {
                const NAMES: &[&str] = &[$($name,)*];
                const TABLE: &[(Self, &[&str])] = &[$((Self::$Algorithm, &[$name $(, $alias)*]),)*];
            }
        )*

        /// Which algorithm each collective takes. The default is our own choice by size.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Algorithms {
            $($(pub(super) $collective: Choice<$Family>,)+)*
            /// As in SimGrid, nonblocking forms are linear, and empty blocks are sent too.
            pub(super) follows_simgrid: bool,
            /// Whether a library may pass data through shared memory. Only where copying takes
            /// time does that cost anything.
            pub shares_memory: bool,
        }

        impl Algorithms {
            /// Each collective that offers a choice, with the names of its algorithms.
            pub const CATALOGUE: &[(&str, &[&str])] =
                &[$($((stringify!($collective), $Family::NAMES),)+)*];

            /// The defaults of SimGrid 3.32.
            pub fn simgrid() -> Self {
                Self {
                    $($($collective: Choice::SimGrid,)+)*
                    follows_simgrid: true,
                    shares_memory: false,
                }
            }

            /// What SimGrid's setting `smpi/coll-selector` selects by this name.
            pub fn simgrid_selector(name: &str) -> Option<Self> {
                Some(Self {
                    $($($collective: Choice::parse(name, &[])?,)+)*
                    follows_simgrid: true,
                    shares_memory: false,
                })
            }

            /// The rules of a real library.
            pub fn of_library(library: Library) -> Self {
                Self {
                    $($($collective: Choice::Library(library),)+)*
                    follows_simgrid: false,
                    shares_memory: true,
                }
            }

            /// Gives the selectors `mpich` and `ompi` the meaning that they have in recordings of
            /// version 1, which is our own choice by size. Other choices stay.
            pub fn use_version_1_selectors(&mut self) {
                $($(if let Choice::Selector(_) = self.$collective {
                    self.$collective = Choice::BySize;
                })+)*
            }

            fn set(&mut self, collective: &str, algorithm: &str) -> Option<()> {
                $($(if collective == stringify!($collective) {
                    self.$collective = Choice::parse(algorithm, $Family::TABLE)?;
                })+)*
                Some(())
            }
        }
    };
}

algorithms! {
    barrier: Barrier {
        Dissemination = "dissemination" | "ompi_bruck",
        RecursiveDoubling = "recursive_doubling" | "ompi_recursivedoubling" | "mvapich2_pair",
        Linear = "linear" | "ompi_basic_linear",
        Binomial = "binomial" | "ompi_tree",
        WideTree = "wide_tree",
        TwoLevel = "two_level" | "mpich_smp",
        SharedMemory = "shared_memory",
        Han = "han",
    }
    bcast: Bcast {
        Binomial = "binomial" | "binomial_tree",
        Linear = "linear" | "flattree",
        ScatterDoubling = "scatter_doubling" | "scatter_rdb_allgather",
        ScatterRing = "scatter_ring" | "scatter_LR_allgather",
        TwoLevel = "two_level" | "SMP_binomial",
        BinomialNearFirst = "binomial_near_first",
        Knomial = "knomial",
        Binary = "binary" | "binary_tree",
        SplitBinary = "split_binary" | "split_binary_tree",
        Chain = "chain",
        Pipeline = "pipeline",
        Smp = "smp",
        SharedMemory = "shared_memory",
        Han = "han",
    }
    gather: Gather {
        Binomial = "binomial" | "ompi_binomial",
        Linear = "linear",
        Sequential = "sequential",
        LinearSync = "linear_sync",
        Han = "han",
    }
    scatter: Scatter {
        Binomial = "binomial" | "ompi_binomial",
        Linear = "linear" | "ompi_basic_linear" | "ompi_linear_nb",
        Sequential = "sequential",
        Han = "han",
    }
    allgather, allgatherv: Allgather {
        RecursiveDoubling = "recursive_doubling" | "rdb" | "mpich_rdb",
        Bruck = "bruck" | "ompi_bruck",
        Ring = "ring" | "NTSLR" | "mpich_ring",
        Pairwise = "pairwise" | "pair" | "two_proc",
        Linear = "linear" | "spreading_simple",
        WideTree = "wide_tree",
        TwoLevel = "two_level" | "smp_simple" | "mvapich2_smp",
        NeighborExchange = "neighbor_exchange" | "neighbor",
        GatherBcast = "gather_bcast",
        Han = "han",
    }
    alltoall: Alltoall {
        Bruck = "bruck",
        WideBruck = "wide_bruck",
        Linear = "linear" | "basic_linear" | "linear_sync",
        Pairwise = "pairwise" | "pair" | "two_proc",
        Ring = "ring",
        Scattered = "scattered",
    }
    alltoallv: Alltoallv {
        Linear = "linear" | "ompi_basic_linear",
        Pairwise = "pairwise" | "pair",
        Ring = "ring",
        Scattered = "scattered",
    }
    reduce: Reduce {
        Binomial = "binomial",
        Rabenseifner = "rabenseifner" | "scatter_gather" | "rab",
        Linear = "linear",
        Sequential = "sequential" | "ompi_basic_linear" | "flat_tree",
        TwoLevel = "two_level" | "mvapich2_two_level",
        SegmentedBinomial = "segmented_binomial",
        Binary = "binary",
        InOrderBinary = "in_order_binary",
        Chain = "chain",
        Pipeline = "pipeline",
        Smp = "smp",
        SharedMemory = "shared_memory",
        Han = "han",
    }
    allreduce: Allreduce {
        RecursiveDoubling = "recursive_doubling" | "rdb",
        Rabenseifner = "rabenseifner" | "rab_rdb" | "rab" | "mvapich2_rs",
        Ring = "ring",
        RingAndRest = "ring_and_rest" | "lr" | "ompi_ring_segmented",
        ReduceBcast = "reduce_bcast" | "redbcast" | "nonoverlapping",
        LinearBinomial = "linear_binomial",
        Linear = "linear",
        WideTree = "wide_tree",
        TwoLevel = "two_level" | "smp_rdb" | "mvapich2_two_level",
        SegmentedRing = "segmented_ring",
        Binomial = "binomial",
        Sequential = "sequential",
        Smp = "smp",
        SharedMemory = "shared_memory",
        Han = "han",
    }
    reduce_scatter: ReduceScatter {
        RecursiveHalving = "recursive_halving" | "ompi_basic_recursivehalving" | "mpich_noncomm",
        RecursiveDoubling = "recursive_doubling" | "mpich_rdb",
        Pairwise = "pairwise" | "mpich_pair",
        Ring = "ring" | "ompi_ring",
        Linear = "linear",
        ThroughRoot = "through_root",
        HalvingFarFirst = "halving_far_first",
        Nonoverlapping = "nonoverlapping",
        BinomialLinear = "binomial_linear",
    }
    scan: Scan {
        RecursiveDoubling = "recursive_doubling",
        Linear = "linear",
        Chain = "chain",
    }
}

impl Algorithms {
    /// Whether `name` is a selector of SimGrid's whose rules we lack. Our choice by size stands in.
    pub fn is_vendor_selector(name: &str) -> bool {
        ["mvapich2", "impi", "automatic"]
            .iter()
            .any(|vendor| same_name(vendor, name))
    }

    /// Besides an algorithm's name, `auto` is our choice by size, `simgrid` is SimGrid's, and a
    /// library's name is its rules.
    pub fn choose(&mut self, collective: &str, algorithm: &str) -> Result<(), ChoiceError> {
        let mut catalogue = Self::CATALOGUE.iter();
        let Some(&(collective, known)) = catalogue.find(|(name, _)| same_name(name, collective))
        else {
            return Err(ChoiceError::UnknownCollective {
                name: collective.into(),
                known: Self::CATALOGUE.iter().map(|(name, _)| *name).collect(),
            });
        };
        self.set(collective, algorithm)
            .ok_or_else(|| ChoiceError::UnknownAlgorithm {
                collective,
                name: algorithm.into(),
                known,
            })
    }
}
