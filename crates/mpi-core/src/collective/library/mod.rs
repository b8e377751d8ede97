//! Real MPI libraries, and the rules by which each chooses its algorithms.

use std::fmt;
use std::str::FromStr;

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
    pub node: u64,
    pub tcp: u64,
    pub rdma: u64,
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

    /// Over RDMA, UCX or libfabric works out the limit for the card, so that one is only typical.
    pub fn eager_limits(self) -> EagerLimits {
        match self {
            // The limit over TCP is that of libfabric's rxm layer.
            Self::Mpich => EagerLimits {
                node: 16 * KIB,
                tcp: 16 * KIB + 1,
                rdma: 16 * KIB + 1,
            },
            // Open MPI's limits of 4 and 64 KiB include a header of 56 bytes.
            Self::OpenMpi40 | Self::OpenMpi41 | Self::OpenMpi5 => EagerLimits {
                node: 4 * KIB - 55,
                tcp: 64 * KIB - 55,
                rdma: 16 * KIB,
            },
        }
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
