//! Real MPI libraries, and the rules by which each chooses its algorithms.

mod libnbc;
mod mpich;
mod open_mpi_40;
mod open_mpi_41;
mod rules;

use std::fmt;
use std::str::FromStr;

pub(super) use rules::Rules;
use serde::{Deserialize, Serialize};
use thiserror::Error;

const KIB: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Library {
    /// MPICH 4.1 to 5.0, with the ch4 device.
    Mpich,
    OpenMpi40,
    OpenMpi41,
    OpenMpi5,
}

/// The smallest message, in bytes, that a library sends with a handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EagerLimits {
    pub network: u64,
    pub node: u64,
}

#[derive(Clone, Debug, Error, PartialEq)]
#[error("there are no rules for the library `{0}`, only for {known}", known = Library::ALL.map(Library::name).join(", "))]
pub struct UnknownLibrary(pub String);

impl Library {
    pub const ALL: [Self; 4] = [
        Self::Mpich,
        Self::OpenMpi40,
        Self::OpenMpi41,
        Self::OpenMpi5,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mpich => "mpich",
            Self::OpenMpi40 => "openmpi-4.0",
            Self::OpenMpi41 => "openmpi-4.1",
            Self::OpenMpi5 => "openmpi-5",
        }
    }

    /// Over RDMA, UCX or libfabric works out the limit for the card, so those are only typical.
    pub fn eager_limits(self, has_rdma: bool) -> EagerLimits {
        let (network, node) = match self {
            // The limit over TCP is that of libfabric's rxm layer.
            Self::Mpich => (16 * KIB + 1, 16 * KIB),
            // Where Open MPI uses UCX for the network, it does so within a node too.
            _ if has_rdma => (16 * KIB, 8 * KIB + 1),
            // Its own limits of 64 and 4 KiB include a header of 56 bytes.
            _ => (64 * KIB - 55, 4 * KIB - 55),
        };
        EagerLimits { network, node }
    }
}

impl fmt::Display for Library {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// Letter case, spaces, `-` and `_` make no difference, and a longer version such as 4.1.6 will do.
impl FromStr for Library {
    type Err = UnknownLibrary;

    fn from_str(typed: &str) -> Result<Self, UnknownLibrary> {
        let plain = |name: &str| {
            name.to_lowercase()
                .replace(['-', '_', ' ', '\t', '\r', '\n'], "")
        };
        let wanted = plain(typed);
        let fits = |library: &Self| {
            wanted
                .strip_prefix(&plain(library.name()))
                .is_some_and(|rest| {
                    let is_version = rest.chars().all(|c| c == '.' || c.is_ascii_digit());
                    is_version
                        && (rest.is_empty() || rest.starts_with('.') || *library == Self::Mpich)
                })
        };
        (Self::ALL.into_iter().find(fits)).ok_or_else(|| UnknownLibrary(typed.into()))
    }
}
