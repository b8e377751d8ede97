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
    #[error("{collective} has no algorithm `{name}`; it has {}, auto and simgrid", known.join(", "))]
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
                }
            }

            /// The rules of a real library.
            pub fn of_library(library: Library) -> Self {
                Self {
                    $($($collective: Choice::Library(library),)+)*
                    follows_simgrid: false,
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
    }
    bcast: Bcast {
        Binomial = "binomial" | "binomial_tree",
        Linear = "linear" | "flattree",
        ScatterDoubling = "scatter_doubling" | "scatter_rdb_allgather",
        ScatterRing = "scatter_ring" | "scatter_LR_allgather",
        TwoLevel = "two_level" | "SMP_binomial",
    }
    gather: Gather {
        Binomial = "binomial" | "ompi_binomial",
        Linear = "linear",
    }
    scatter: Scatter {
        Binomial = "binomial" | "ompi_binomial",
        Linear = "linear" | "ompi_basic_linear" | "ompi_linear_nb",
    }
    allgather, allgatherv: Allgather {
        RecursiveDoubling = "recursive_doubling" | "rdb" | "mpich_rdb",
        Bruck = "bruck" | "ompi_bruck",
        Ring = "ring" | "NTSLR" | "mpich_ring",
        Pairwise = "pairwise" | "pair",
        Linear = "linear" | "spreading_simple",
        WideTree = "wide_tree",
        TwoLevel = "two_level" | "smp_simple" | "mvapich2_smp",
    }
    alltoall: Alltoall {
        Bruck = "bruck",
        WideBruck = "wide_bruck",
        Linear = "linear" | "basic_linear",
        Pairwise = "pairwise" | "pair",
        Ring = "ring",
    }
    alltoallv: Alltoallv {
        Linear = "linear" | "ompi_basic_linear",
        Pairwise = "pairwise" | "pair",
        Ring = "ring",
    }
    reduce: Reduce {
        Binomial = "binomial",
        Rabenseifner = "rabenseifner" | "scatter_gather" | "rab",
        Linear = "linear",
        Sequential = "sequential" | "ompi_basic_linear" | "flat_tree",
        TwoLevel = "two_level" | "mvapich2_two_level",
    }
    allreduce: Allreduce {
        RecursiveDoubling = "recursive_doubling" | "rdb",
        Rabenseifner = "rabenseifner" | "rab_rdb" | "rab" | "mvapich2_rs",
        Ring = "ring",
        RingAndRest = "ring_and_rest" | "lr" | "ompi_ring_segmented",
        ReduceBcast = "reduce_bcast" | "redbcast",
        LinearBinomial = "linear_binomial",
        Linear = "linear",
        WideTree = "wide_tree",
        TwoLevel = "two_level" | "smp_rdb" | "mvapich2_two_level",
    }
    reduce_scatter: ReduceScatter {
        RecursiveHalving = "recursive_halving" | "ompi_basic_recursivehalving" | "mpich_noncomm",
        RecursiveDoubling = "recursive_doubling" | "mpich_rdb",
        Pairwise = "pairwise" | "mpich_pair",
        Ring = "ring" | "ompi_ring",
        Linear = "linear",
        ThroughRoot = "through_root",
    }
    scan: Scan {
        RecursiveDoubling = "recursive_doubling",
        Linear = "linear",
    }
}

impl Algorithms {
    /// Whether `name` stands for some MPI library's rules, in place of which we take our own.
    pub fn is_vendor_selector(name: &str) -> bool {
        ["mpich", "ompi", "mvapich2", "impi", "automatic"]
            .iter()
            .any(|vendor| same_name(vendor, name))
    }

    /// Besides an algorithm's name, `auto` is our choice by size and `simgrid` is SimGrid's.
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

    /// Makes every collective choose by size, as a vendor's selector does.
    pub fn choose_all_by_size(&mut self) {
        *self = Self {
            follows_simgrid: self.follows_simgrid,
            ..Self::default()
        };
    }
}
