//! How far each rank has got, and whether the way it ended fails the job.

use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Signal;
use smpi_mpi_core::group::ProcessId;
use smpi_mpi_core::journal::Site;

use crate::process_tree::{describe_end, shell_status};

/// How long the other ranks may run on after one has failed. Ranks often fail together, and the
/// one that prints the cause need not be the first to exit.
pub const GRACE_PERIOD: Duration = Duration::from_millis(300);

/// Why a job ends badly, and how its remaining processes are to be ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub status: u8,
    pub message: String,
    /// The rank that the message is about. The message leaves it out: "exited with status 3".
    pub rank: Option<ProcessId>,
    /// The call that has aborted, and the code with which it has.
    pub abort: Option<Box<(Site, i32)>>,
    /// How long the remaining processes may run before they get `signal`.
    pub grace_period: Duration,
    pub signal: Signal,
}

impl Failure {
    pub fn new(status: u8, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            rank: None,
            abort: None,
            grace_period: Duration::ZERO,
            signal: Signal::TERM,
        }
    }

    pub fn of_rank(rank: ProcessId, status: u8, message: impl Into<String>) -> Self {
        Self {
            rank: Some(rank),
            grace_period: GRACE_PERIOD,
            ..Self::new(status, message)
        }
    }

    /// An exit status has eight bits, so a code such as 256 would become 0. It becomes 1 instead.
    pub fn aborted(rank: ProcessId, code: i32, cause: &str, site: Option<Site>) -> Self {
        let status = if code != 0 && code as u8 == 0 {
            1
        } else {
            code as u8
        };
        Self {
            abort: site.map(|site| Box::new((site, code))),
            ..Self::of_rank(rank, status, format!("aborted with code {code}: {cause}"))
        }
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
    /// A bad exit status after `MPI_Finalize`. No other rank waits for that one any more, so it is
    /// reported only when all have finished.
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

    /// `None` until every rank has exited.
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
