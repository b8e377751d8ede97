//! Ranks and tags as calls take them: a number, or one of the standard's special values.

use std::fmt;

use smpi_mpi_core::{ErrorClass, Result, ensure, message};

/// Not yet checked against a communicator's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    Of(usize),
    Any,
    ProcNull,
    /// The caller is the root of a collective on an intercommunicator.
    Root,
}

impl From<usize> for Rank {
    fn from(rank: usize) -> Self {
        Self::Of(rank)
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Of(rank) => rank.fmt(f),
            Self::Any => f.write_str("MPI_ANY_SOURCE"),
            Self::ProcNull => f.write_str("MPI_PROC_NULL"),
            Self::Root => f.write_str("MPI_ROOT"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Of(i32),
    Any,
}

impl From<i32> for Tag {
    fn from(tag: i32) -> Self {
        Self::Of(tag)
    }
}

impl Tag {
    /// `MPI_TAG_UB`.
    pub const UPPER_BOUND: i32 = i32::MAX;

    /// For a call that receives. `None` accepts any tag.
    #[inline]
    pub(super) fn wanted(self) -> Result<Option<message::Tag>> {
        let Self::Of(tag) = self else { return Ok(None) };
        ensure!(
            tag >= 0,
            Tag,
            "tag is {tag}, but must be from 0 to MPI_TAG_UB"
        );
        Ok(Some(tag.into()))
    }

    /// For any other call.
    #[inline]
    pub(super) fn exact(self) -> Result<message::Tag> {
        let refusal = || ErrorClass::Tag.because("MPI_ANY_TAG is only for receiving");
        self.wanted()?.ok_or_else(refusal)
    }
}
