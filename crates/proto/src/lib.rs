//! Frames, their codec, and the transports that carry them between the processes of a job.
#![deny(unsafe_code)]

pub mod clock;
pub mod codec;
mod directory;
pub mod frames;
pub mod observation;
mod quic;
pub mod shm;
mod spinner;
pub mod stream;
mod ticket;
mod transport;

pub use quic::{Credentials, OnDemand, QuicTransport, Role, SERVER_NAME, TIMER_HORIZON, bind_udp};
pub use spinner::Spinner;
pub use ticket::{MessageTransport, Pass, Ticket};
pub use transport::{Event, Transport};

/// Changes whenever a frame does. Processes with different versions refuse each other.
pub const PROTOCOL_VERSION: u32 = 7;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a frame does not decode: {0}")]
    Decode(#[from] bincode::error::DecodeError),
    #[error("a frame has {0} bytes left over")]
    TrailingBytes(usize),
    #[error("a frame of {size} bytes is over the limit of {limit}")]
    TooLarge { size: u64, limit: u64 },
    #[error("there is no memory for a message of {0} bytes")]
    NoMemory(u64),
    #[error("the peer does not speak smpi's protocol")]
    Foreign,
    #[error(
        "the peer speaks version {0} of the protocol, and this build version {PROTOCOL_VERSION}"
    )]
    Version(u32),
    #[error("another process has joined the job as rank {0} already")]
    Joined(smpi_mpi_core::ProcessId),
    #[error("the ticket is damaged: {0}")]
    Ticket(#[from] base64::DecodeError),
    #[error("the job's identity is unusable: {0}")]
    Identity(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
