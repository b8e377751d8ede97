//! Ordered sets of processes.

mod algebra;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::algebra::Comparison;

/// The most processes in one job, spawned ones included.
pub const MAX_PROCESSES: usize = 1 << 20;

/// A process of the job. The first are numbered by their rank in `MPI_COMM_WORLD`, and spawned
/// ones continue the count.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct ProcessId(pub u32);

impl ProcessId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for ProcessId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Cheap to clone. Equal groups have the same members in the same order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Vec<Run>", try_from = "Vec<Run>")]
pub struct Group(Members);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Members {
    Consecutive(Run),
    Listed(Arc<Listed>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Run {
    first: u32,
    len: u32,
}

#[derive(Debug, PartialEq, Eq)]
struct Listed {
    processes: Vec<ProcessId>,
    ranks: FxHashMap<ProcessId, u32>,
}

impl Group {
    pub const EMPTY: Self = Self(Members::Consecutive(Run { first: 0, len: 0 }));

    pub fn consecutive(first: ProcessId, size: usize) -> Self {
        match size {
            0 => Self::EMPTY,
            _ => Self(Members::Consecutive(Run {
                first: first.0,
                len: size as u32,
            })),
        }
    }

    #[inline]
    pub fn size(&self) -> usize {
        match &self.0 {
            Members::Consecutive(run) => run.len as usize,
            Members::Listed(listed) => listed.processes.len(),
        }
    }

    /// # Panics
    /// If `rank` is not below the size.
    pub fn process(&self, rank: usize) -> ProcessId {
        assert!(
            rank < self.size(),
            "no rank {rank} in a group of {}",
            self.size()
        );
        match &self.0 {
            Members::Consecutive(run) => ProcessId(run.first + rank as u32),
            Members::Listed(listed) => listed.processes[rank],
        }
    }

    pub fn rank_of(&self, process: ProcessId) -> Option<usize> {
        let rank = match &self.0 {
            Members::Consecutive(run) => process
                .0
                .checked_sub(run.first)
                .filter(|&rank| rank < run.len),
            Members::Listed(listed) => listed.ranks.get(&process).copied(),
        };
        rank.map(|rank| rank as usize)
    }

    pub fn contains(&self, process: ProcessId) -> bool {
        self.rank_of(process).is_some()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = ProcessId> + Clone + '_ {
        (0..self.size()).map(|rank| self.process(rank))
    }
}

/// The processes must be distinct.
impl FromIterator<ProcessId> for Group {
    fn from_iter<I: IntoIterator<Item = ProcessId>>(processes: I) -> Self {
        let processes: Vec<ProcessId> = processes.into_iter().collect();
        if processes.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0) {
            return Self::consecutive(
                processes.first().copied().unwrap_or_default(),
                processes.len(),
            );
        }
        let ranks = processes.iter().copied().zip(0..).collect();
        Self(Members::Listed(Arc::new(Listed { processes, ranks })))
    }
}

impl From<Group> for Vec<Run> {
    fn from(group: Group) -> Self {
        match &group.0 {
            Members::Consecutive(run) => vec![*run],
            Members::Listed(listed) => listed
                .processes
                .chunk_by(|a, b| a.0 + 1 == b.0)
                .map(|run| Run {
                    first: run[0].0,
                    len: run.len() as u32,
                })
                .collect(),
        }
    }
}

impl TryFrom<Vec<Run>> for Group {
    type Error = String;

    fn try_from(runs: Vec<Run>) -> Result<Self, String> {
        let size: usize = runs.iter().map(|run| run.len as usize).sum();
        let ends = runs.iter().map(|run| run.first as usize + run.len as usize);
        if ends.chain([size]).any(|count| count > MAX_PROCESSES) {
            return Err(format!("a group reaches past {MAX_PROCESSES} processes"));
        }
        Ok(match runs[..] {
            [run] => Self::consecutive(ProcessId(run.first), size),
            _ => runs
                .iter()
                .flat_map(|run| run.first..run.first + run.len)
                .map(ProcessId)
                .collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_survives_its_wire_form() {
        for members in [&[][..], &[3, 4, 5], &[7, 8, 2, 3, 4, 0]] {
            let group: Group = members.iter().copied().map(ProcessId).collect();
            let copy = Group::try_from(Vec::<Run>::from(group.clone())).unwrap();
            assert_eq!(copy, group);
            for (rank, &member) in members.iter().enumerate() {
                assert_eq!(copy.rank_of(ProcessId(member)), Some(rank));
            }
            assert_eq!(copy.rank_of(ProcessId(6)), None);
        }
    }

    #[test]
    fn an_oversized_wire_form_is_refused() {
        assert!(
            Group::try_from(vec![Run {
                first: 1,
                len: u32::MAX
            }])
            .is_err()
        );
    }
}
