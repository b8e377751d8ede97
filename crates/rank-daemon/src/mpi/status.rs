//! What a completed operation reports.

use super::{Datatype, ErrorClass, Result};

/// The special ranks and tags are numbered as in the standard ABI. A generalized request may put
/// any numbers here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
    pub cancelled: bool,
    /// An error code, or 0. Only the calls that complete several requests set it.
    pub error: i32,
}

impl Status {
    /// Any source, any tag and no data.
    pub const EMPTY: Self = Self {
        source: -1,
        tag: -2,
        bytes: 0,
        cancelled: false,
        error: 0,
    };

    /// What a receive from `MPI_PROC_NULL` gives.
    pub const PROC_NULL: Self = Self {
        source: -3,
        ..Self::EMPTY
    };

    /// The source of a message whose sender is not in the communicator.
    pub(super) const UNDEFINED_SOURCE: i32 = -32766;

    /// The items that arrived, or `None` if the data ends inside one.
    #[inline]
    pub fn count(&self, datatype: &Datatype) -> Option<usize> {
        datatype.items_in(self.bytes).map(|count| count as usize)
    }

    /// The scalars that arrived, or `None` if the data ends inside one.
    pub fn elements(&self, datatype: &Datatype) -> Option<usize> {
        datatype.elements_in(self.bytes).map(|count| count as usize)
    }

    pub fn set_elements(&mut self, datatype: &Datatype, count: u64) -> Result<()> {
        self.bytes = datatype.bytes_of_elements(count).ok_or_else(|| {
            ErrorClass::Count.because(format!("no message holds {count} of these elements"))
        })?;
        Ok(())
    }
}
