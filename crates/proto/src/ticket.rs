//! What a process needs to join its job.

use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use smpi_mpi_core::ProcessId;

use crate::shm::SegmentName;
use crate::{Credentials, Error, PROTOCOL_VERSION, codec};

/// It holds the job's secret, so it travels in the environment, which other users cannot read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub credentials: Credentials,
    pub coordinator: SocketAddr,
    pub bind: IpAddr,
    pub ports: Option<RangeInclusive<u16>>,
    pub process: ProcessId,
    pub segment: SegmentName,
    pub transport: MessageTransport,
    pub pass: Option<Pass>,
}

/// One of the runs that `--precise` makes of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pass {
    /// An ordinary run, in which the rank logs up to so many bytes of what it receives.
    Logging { limit: u64 },
    /// The rank runs alone from its log, and times its stretches of computing.
    Rehearsal,
    /// An ordinary run, with those times in place of the measured ones.
    Last,
}

impl Pass {
    /// Names the folder in which the ranks of a machine keep their files between passes.
    pub const FOLDER_VARIABLE: &str = "SMPI_PASS_FOLDER";
    /// The exit status of a rehearsal whose times have not settled yet.
    pub const UNSETTLED: i32 = 97;
}

/// What carries messages between the ranks of one machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum MessageTransport {
    #[default]
    Quic,
    SharedMemory,
}

impl Ticket {
    pub const VARIABLE: &str = "SMPI_TICKET";

    pub fn encode(&self) -> String {
        let mut bytes = Vec::new();
        codec::encode(&(PROTOCOL_VERSION, self), &mut bytes);
        STANDARD.encode(bytes)
    }

    pub fn decode(text: &[u8]) -> Result<Self, Error> {
        let bytes = STANDARD.decode(text)?;
        match codec::decode(&bytes)? {
            (PROTOCOL_VERSION, used) => codec::decode_exactly(&bytes[used..]),
            (version, _) => Err(Error::Version(version)),
        }
    }
}
