//! How far each rank has got, and whether the way it ended fails the job.

use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Signal;
use smpi_mpi_core::group::ProcessId;

use crate::process_tree::{describe_end, shell_status};

/// Ranks often fail together, and the one that explains why need not be the first.
pub const TIME_FOR_LAST_WORDS: Duration = Duration::from_millis(300);

/// Why a job ends badly, and how its remaining processes are to be ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub status: u8,
    pub message: String,
    /// The rank that the message is about, which it does not name itself.
    pub rank: Option<ProcessId>,
    pub patience: Duration,
    pub signal: Signal,
}

impl Failure {
    pub fn new(status: u8, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            rank: None,
            patience: Duration::ZERO,
            signal: Signal::TERM,
        }
    }

    pub fn of_rank(rank: ProcessId, status: u8, message: impl Into<String>) -> Self {
        Self {
            rank: Some(rank),
            patience: TIME_FOR_LAST_WORDS,
            ..Self::new(status, message)
        }
    }

    /// A status has eight bits, and a code such as 256 must not pass for success.
    pub fn aborted(rank: ProcessId, code: i32, cause: &str) -> Self {
        let status = if code != 0 && code as u8 == 0 {
            1
        } else {
            code as u8
        };
        Self::of_rank(rank, status, format!("aborted with code {code}: {cause}"))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::new(1, format!("{error:#}"))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Started,
    Joined,
    Finalized,
}

#[derive(Default)]
pub struct Roster {
    stages: std::collections::HashMap<ProcessId, Stage>,
    anyone_joined: bool,
    left_without_joining: Option<ProcessId>,
    /// A bad status after `MPI_Finalize` holds nobody up, so the others may finish their work.
    late_failure: Option<Failure>,
}

impl Roster {
    pub fn started(&mut self, rank: ProcessId) {
        self.stages.insert(rank, Stage::Started);
    }

    pub fn joined(&mut self, rank: ProcessId) -> Result<(), Failure> {
        self.stages
            .entry(rank)
            .and_modify(|stage| *stage = Stage::Joined);
        self.anyone_joined = true;
        self.check_all_can_join()
    }

    pub fn finalized(&mut self, rank: ProcessId) {
        self.stages
            .entry(rank)
            .and_modify(|stage| *stage = Stage::Finalized);
    }

    pub fn exited(&mut self, rank: ProcessId, status: ExitStatus) -> Result<(), Failure> {
        let failure = Failure::of_rank(rank, shell_status(status), describe_end(status));
        match (self.stages.remove(&rank), status.code()) {
            (None, _) | (Some(Stage::Finalized), Some(0)) => Ok(()),
            (Some(Stage::Finalized), Some(_)) => {
                self.late_failure.get_or_insert(failure);
                Ok(())
            }
            (Some(Stage::Started), Some(0)) => {
                self.left_without_joining.get_or_insert(rank);
                self.check_all_can_join()
            }
            (Some(Stage::Joined), Some(_)) => Err(Failure {
                status: failure.status.max(1),
                message: format!("{} without calling MPI_Finalize", failure.message),
                ..failure
            }),
            _ => Err(self.late_failure.take().unwrap_or(failure)),
        }
    }

    /// Once every rank has exited.
    pub fn outcome(&mut self) -> Option<Result<(), Failure>> {
        self.stages
            .is_empty()
            .then(|| self.late_failure.take().map_or(Ok(()), Err))
    }

    fn check_all_can_join(&self) -> Result<(), Failure> {
        match self.left_without_joining {
            Some(rank) if self.anyone_joined => Err(Failure::of_rank(
                rank,
                1,
                "exited without calling MPI_Init, which other ranks wait in",
            )),
            _ => Ok(()),
        }
    }
}
