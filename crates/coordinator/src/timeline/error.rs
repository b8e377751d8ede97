//! Why a simulation cannot go on.

use smpi_mpi_core::ProcessId;
use smpi_mpi_core::time::Moment;
use thiserror::Error;

use crate::network::NetworkError;

#[derive(Clone, Debug, Error, PartialEq)]
pub enum TimelineError {
    #[error("rank {process}: {cause}")]
    Entry {
        process: ProcessId,
        cause: EntryError,
    },
    /// A flow that is under way can never end.
    #[error(transparent)]
    Network(NetworkError),
    #[error(
        "the simulated clock has run out, at {}: does a rank poll for ever?",
        Moment::END
    )]
    EndOfTime,
}

/// Why an entry of a rank's journal cannot be played.
#[derive(Clone, Debug, Error, PartialEq)]
pub enum EntryError {
    #[error("it sends to rank {0}, which does not exist")]
    UnknownReceiver(ProcessId),
    #[error("its journal receives a message that it has not claimed")]
    UnclaimedMessage,
    #[error("its journal has a collective on an unknown communicator")]
    UnknownCommunicator,
    #[error(transparent)]
    Collective(smpi_mpi_core::Error),
    #[error(transparent)]
    Network(NetworkError),
}
