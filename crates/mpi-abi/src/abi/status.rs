//! Where each ABI keeps the fields of an `MPI_Status`.

use smpi_rank_daemon::mpi::Status;

use super::Abi;
use crate::table::Kind;

/// Room for a status of any ABI.
pub type RawStatus = [i32; 8];

/// Positions in a status, counted in ints.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StatusLayout {
    pub len: usize,
    pub source: usize,
    pub tag: usize,
    pub error: usize,
    /// Two ints that only we read, which hold the bytes and whether it was cancelled.
    pub private: usize,
}

impl StatusLayout {
    pub const STANDARD: Self = Self {
        len: 8,
        source: 0,
        tag: 1,
        error: 2,
        private: 3,
    };
}

const CANCELLED_BIT: u32 = 63;

impl Abi {
    pub fn encode_status(&self, status: &Status) -> RawStatus {
        let mut raw = RawStatus::default();
        let layout = &self.status;
        let export = |kind, value: i32| self.export(kind, value.into()) as i32;
        let private = status.bytes | u64::from(status.cancelled) << CANCELLED_BIT;
        raw[layout.source] = export(Kind::Rank, status.source);
        raw[layout.tag] = export(Kind::Tag, status.tag);
        raw[layout.error] = export(Kind::ErrorCode, status.error);
        raw[layout.private] = private as i32;
        raw[layout.private + 1] = (private >> 32) as i32;
        raw
    }

    pub fn decode_status(&self, raw: &RawStatus) -> Status {
        let layout = &self.status;
        let import = |kind, index: usize| self.import(kind, raw[index].into()) as i32;
        let half = |index: usize| u64::from(raw[layout.private + index] as u32);
        let private = half(0) | half(1) << 32;
        Status {
            source: import(Kind::Rank, layout.source),
            tag: import(Kind::Tag, layout.tag),
            bytes: private & !(1 << CANCELLED_BIT),
            cancelled: private >> CANCELLED_BIT == 1,
            error: import(Kind::ErrorCode, layout.error),
        }
    }
}
