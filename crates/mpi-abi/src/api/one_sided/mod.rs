//! One-sided communication.

mod active;
mod operations;
mod passive;
mod traffic;

use smpi_rank_daemon::{Patience, Quorum};

pub use self::active::*;
pub use self::operations::*;
pub use self::passive::*;
pub use self::traffic::{Reach, Traffic};
use crate::prelude::*;

/// The `assert` argument.
#[derive(Clone, Copy)]
pub struct Assertions(i32);

impl Assertions {
    fn has(self, mode: i32) -> bool {
        self.0 & mode != 0
    }
}

impl Param for Assertions {
    fn from_args(args: Args) -> Result<Self> {
        use constants::{MODE_NOCHECK, MODE_NOPRECEDE, MODE_NOPUT, MODE_NOSTORE, MODE_NOSUCCEED};
        let known = MODE_NOCHECK | MODE_NOPRECEDE | MODE_NOPUT | MODE_NOSTORE | MODE_NOSUCCEED;
        let modes: i32 = args.get(0)?;
        ensure!(
            modes & !known == 0,
            Assert,
            "assert is {modes}, but must be 0 or a combination of the MPI_MODE_NO constants"
        );
        Ok(Self(modes))
    }
}

/// Costs what a failed poll costs, so that a loop which waits for another rank ends.
pub fn poll_in_vain(daemon: &Daemon) {
    daemon.wait(&[], Quorum::Some, Patience::Poll);
}
