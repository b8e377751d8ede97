//! The modes in which a file can be opened.

use std::ops::BitOr;

use smpi_mpi_core::{Result, ensure};

/// A set of flags, numbered as in the standard ABI. Opening a file checks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amode(pub i32);

impl Amode {
    pub const APPEND: Self = Self(1);
    pub const CREATE: Self = Self(2);
    pub const DELETE_ON_CLOSE: Self = Self(4);
    pub const EXCL: Self = Self(8);
    pub const RDONLY: Self = Self(16);
    pub const RDWR: Self = Self(32);
    pub const SEQUENTIAL: Self = Self(64);
    pub const UNIQUE_OPEN: Self = Self(128);
    pub const WRONLY: Self = Self(256);
    const KNOWN_BITS: i32 = 511;

    pub fn has(self, any_of: Self) -> bool {
        self.0 & any_of.0 != 0
    }

    pub fn can_write(self) -> bool {
        !self.has(Self::RDONLY)
    }

    pub fn can_read(self) -> bool {
        !self.has(Self::WRONLY)
    }

    pub(super) fn check(self) -> Result<()> {
        let bits = self.0;
        ensure!(
            bits & !Self::KNOWN_BITS == 0,
            Amode,
            "amode {bits:#x} has unknown bits"
        );
        ensure!(
            (bits & (Self::RDONLY | Self::WRONLY | Self::RDWR).0).count_ones() == 1,
            Amode,
            "amode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
        );
        ensure!(
            !(self.has(Self::RDONLY) && self.has(Self::CREATE | Self::EXCL)),
            Amode,
            "MPI_MODE_RDONLY excludes MPI_MODE_CREATE and MPI_MODE_EXCL"
        );
        ensure!(
            !(self.has(Self::RDWR) && self.has(Self::SEQUENTIAL)),
            Amode,
            "MPI_MODE_RDWR excludes MPI_MODE_SEQUENTIAL"
        );
        Ok(())
    }
}

impl BitOr for Amode {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
